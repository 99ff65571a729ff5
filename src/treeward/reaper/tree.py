"""Which processes belong to one run of a command."""

import os

from treeward.process import table, tags
from treeward.process.entry import Process
from treeward.process.table import with_descendants
from treeward.reaper import subreaper


class Tree:
    """If this process adopts orphans and has no other children, the run is all that lies below it.

    Otherwise the run is pieced together: the command, its tag, its pinned group, and their descendants.
    """

    def __init__(self, command: Process | None, tag: str, *, adopting: bool, group: int = 0) -> None:
        self._command = command
        self._tag = tag
        self._adopting = adopting
        self._group = group
        self._known = {command} if command else set()

    def members(self) -> list[Process]:
        if self._adopting:
            return subreaper.descendants()
        everyone = table.snapshot()
        family = with_descendants(filter(self._belongs, everyone), everyone)
        self._known.update(family)
        return family

    def _belongs(self, process: Process) -> bool:
        if process in self._known:
            return True
        if process.pid == os.getpid() or (self._command and process.start < self._command.start):
            return False
        return bool(self._group and process.group == self._group) or tags.carries(process.pid, self._tag)
