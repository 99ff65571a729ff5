"""Ending a set of processes that may resist, fork or respawn meanwhile."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` imports enum, which would slow a bare `reap`
import os
import time

from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.process.entry import Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

GRACE = 2.0
KILL_DEADLINE = 5.0
POLITE_ROUNDS = 3  # if processes still appear after this many, TERM is making them respawn


class Outcome:
    __slots__ = ("ended", "survivors")

    def __init__(self, ended: list[Process], survivors: list[Process]) -> None:
        self.ended = ended
        self.survivors = survivors


def end_all(find: Callable[[], list[Process]], grace: float = GRACE) -> Outcome:
    """End what `find` lists: TERM and CONT, up to `grace` seconds, then KILL until it lists no more.

    A process once listed stays a target. With no grace, KILL is the only signal. If `find` fails, the
    targets so far are killed and its error is raised, because nobody knows what else is left.
    """
    targets: dict[Process, None] = {}

    def newcomers() -> list[Process]:
        found = [process for process in find() if process not in targets and process.pid != os.getpid()]
        targets.update(dict.fromkeys(found))
        return list(dict.fromkeys(found))

    try:
        if not (grace > 0 and _ask(newcomers, grace)):
            _kill(newcomers, targets)
    except ProcessUnknown:
        _kill(list, targets)
        raise
    survivors = dict.fromkeys(filter(may_live, targets))
    return Outcome([process for process in targets if process not in survivors], list(survivors))


def may_live(process: Process) -> bool:
    """False only with proof that it is gone."""
    try:
        return table.read(process.pid) == process
    except ProcessUnknown:
        return True


def wait_for(processes: Iterable[Process], seconds: float) -> bool:
    """Wait until all are gone, and say whether they went in time."""
    deadline = time.monotonic() + seconds
    pause = 0.001
    for process in processes:
        while may_live(process):
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            time.sleep(min(pause, left))
            pause = min(pause * 2, 0.025)
    return True


def _ask(newcomers: Callable[[], list[Process]], grace: float) -> bool:
    """Whether TERM was enough. We do not search while we wait, or we would end what TERM handlers start."""
    deadline = time.monotonic() + grace
    for _ in range(POLITE_ROUNDS):
        batch = newcomers()
        if not batch:
            return True
        for process in batch:
            if table.send(process, _signal.SIGTERM):
                table.send(process, _signal.SIGCONT)
        if not wait_for(batch, deadline - time.monotonic()):
            break
    return False


def _kill(newcomers: Callable[[], list[Process]], targets: Iterable[Process]) -> None:
    deadline = time.monotonic() + KILL_DEADLINE
    newcomers()
    while True:
        # What refuses the signal belongs to another user, and waiting for it would not help.
        dying = [process for process in targets if table.send(process, _signal.SIGKILL)]
        gone = wait_for(dying, 0.5)
        if (not newcomers() and gone) or time.monotonic() > deadline:
            return
