"""The checks of `treeward doctor`. None of them repairs or records anything."""

from typing import NamedTuple

OK = "ok"
NOTE = "note"  # this machine lacks something that treeward can do without
WARNING = "warning"  # treeward works, but something waits for the user
BROKEN = "broken"


class Check(NamedTuple):
    name: str
    status: str
    detail: str
    next_step: str = ""
