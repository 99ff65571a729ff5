"""The processes that a shell suite has registered, kept in a file of `pid start` lines."""

from __future__ import annotations

import os

from treeward.errors import ProcessUnknown, TreewardError
from treeward.process import table, terminate
from treeward.process.entry import Process
from treeward.process.table import with_descendants
from treeward.reaper import marks, signals

_FREEZE_ROUNDS = 20


def new_mark() -> int:
    return int.from_bytes(os.urandom(8)) >> (64 - marks.BITS) | 1 << (marks.BITS - 1)


class Registry:
    """Holds its file open, so that a suite which deletes its temporary directory is still cleared."""

    def __init__(self, path: str, mark: int, shell: Process | None = None) -> None:
        self._mark = mark
        self._seen: set[Process] = set()
        flags = os.O_RDWR | os.O_APPEND | (os.O_CREAT | os.O_EXCL if shell else 0)
        self._descriptor = os.open(path, flags, 0o600)
        if shell:
            self._append(shell)

    def add(self, pid: int) -> None:
        """A process that has already gone is no error."""
        process = table.read(pid)
        if process is None:
            return
        shell = self._entries()[0]
        if process.start < shell.start or process in table.lineage(shell.pid):
            raise TreewardError(f"{process} was not started by this shell, so it is left alone")
        self._append(process)
        self.follow()

    def follow(self) -> bool:
        """Note and mark today's descendants. True if marks will reveal the later ones, orphaned or not."""
        family = self._family()
        marked = [marks.put(process.pid, self._mark) for process in family if _is_proved(process)]
        return all(marked) and marks.read(os.getpid()) is not None

    def end(self) -> terminate.Outcome:
        """KILL is the only fatal signal sent, since a gentler one invites a replacement."""
        return terminate.end_all(self._frozen_family, grace=0)

    def _frozen_family(self) -> list[Process]:
        """A stopped process cannot fork between our last look and its death."""
        frozen: dict[Process, None] = {}
        for _ in range(_FREEZE_ROUNDS):
            running = [process for process in self._family() if process not in frozen]
            if not running:
                break
            for process in running:
                table.send(process, signals.STOP)
                frozen[process] = None
        return list(frozen)

    def _family(self) -> list[Process]:
        shell, *registered = self._entries()
        known = self._seen.union(registered)
        try:
            everyone = table.snapshot()
        except ProcessUnknown:
            return list(filter(_is_proved, known))
        recent = (process for process in everyone if process.start >= shell.start)
        roots = [process for process in recent if process in known or marks.read(process.pid) == self._mark]
        family = [process for process in with_descendants(roots, everyone) if process.pid != os.getpid()]
        self._seen.update(family)
        return family

    def _append(self, process: Process) -> None:
        os.write(self._descriptor, f"{process.pid} {process.start}\n".encode())

    def _entries(self) -> list[Process]:
        """The shell, then what it registered."""
        lines = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0).split(b"\n")[:-1]
        return [Process.named(*map(int, line.split())) for line in lines]


def _is_proved(process: Process) -> bool:
    return table.read_if_possible(process.pid) == process
