"""Questions put to a jj workspace: about the operation log, other workspaces' commits, and aliases."""

from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from treeward import files
from treeward.errors import TreewardError
from treeward.vcs import layout, markers
from treeward.vcs.jj import workspace
from treeward.vcs.jj.command import row, rows
from treeward.vcs.jj.store import Store
from treeward.vcs.sharing import TIMEOUT

_MOST_OPERATIONS = 500
_JUMPS = ("undo: restore to operation ", "redo: restore to operation ")


class Operation(NamedTuple):
    id: str
    workspace: str  # "" if it was made in none
    time: float
    description: str
    is_merge: bool

    @property
    def restored(self) -> str:
        """For an undo or a redo, the id of the operation that it went back to."""
        return self.description.rpartition(" ")[2] if self.description.startswith(_JUMPS) else ""


class Workspace:
    def __init__(self, root: str) -> None:
        self._root = root
        self._jj = Store(markers.read_path(f"{root}/.jj/repo") or f"{root}/.jj/repo").jj(root)

    @cached_property
    def name(self) -> str:
        return workspace.name_of(self._root)

    def setting(self, key: str) -> str:
        return self._jj.run("config", "get", key, ok=(0, 1), timeout=TIMEOUT).decode()

    def ask(self, *question: str, fields: tuple[str, ...]) -> list[Any]:
        """A row of `fields` for each answer. There are none if jj rejects the question."""
        return rows(self._jj.run(*question, "-T", row(*fields), ok=(0, 1), timeout=TIMEOUT))

    def operations(self, at: str = "", count: int = _MOST_OPERATIONS) -> list[Operation]:
        """Newest first, from the operation `at` or else from the latest."""
        question = ("op", "log", "--no-graph", f"--limit={count}", *([f"--at-op={at}"] if at else []))
        return [
            Operation(
                each["id"],
                each.get("workspace_name") or "",
                datetime.fromisoformat(each["time"]["end"]).timestamp(),
                each["description"],
                len(each["parents"]) > 1,
            )
            for (each,) in self.ask(*question, fields=("self",))
        ]

    def others_built_on(self, revisions: list[str]) -> list[str]:
        """The other workspaces that have work of their own among these revisions."""
        chosen = " | ".join(f"({each})" for each in revisions)
        revset = f"working_copies() & (({chosen}) ~ ::@):: ~ @"
        names = ("self.working_copies().map(|each| each.name())",)
        return [
            name for (each,) in self.ask("log", "--no-graph", "-r", revset, fields=names) for name in each
        ]


def alias(directory: str, name: str) -> list[str]:
    """The arguments that one of jj's aliases stands for, or none."""
    import tomllib  # `hook` needs it only for an alias

    with suppress(TreewardError, OSError, ValueError):
        if root := layout.root_of(files.real_path(directory)):
            value = Workspace(root).setting(f"aliases.{name}")
            meaning = tomllib.loads(f"words = {value}")["words"]
            return list(map(str, meaning)) if isinstance(meaning, list) else []
    return []
