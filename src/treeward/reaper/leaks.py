"""Ending leaks, the processes that outlive their command, and recording what became of each."""

from __future__ import annotations

from treeward.process import table, terminate
from treeward.process.entry import Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

ENDED, SURVIVED, SPARED = "ended", "survived", "spared"

# A process that was just told to stop, or is flushing a pipe that just closed, is not yet a leak.
SETTLE = 0.1
_HELPER_SETTLE = 1.0  # our own helpers start to clean up only once the command has gone
_SHOWN_LENGTH = 200


class Leak:
    """A process that outlived what started it. `age` is in seconds; `fate` is ENDED, SURVIVED or SPARED."""

    __slots__ = ("age", "command", "fate", "name", "pid")

    def __init__(self, pid: int, name: str, command: list[str], age: float, fate: str) -> None:
        self.pid = pid
        self.name = name
        self.command = command
        self.age = age
        self.fate = fate

    def fields(self) -> tuple[int, str, list[str], float, str]:
        """The constructor's arguments, for sending a leak to another process."""
        return self.pid, self.name, self.command, self.age, self.fate

    def __str__(self) -> str:
        from treeward import text

        line = text.command(*self.command) if self.command else f"[{text.printable(self.name)}]"
        shown = line if len(line) <= _SHOWN_LENGTH else line[:_SHOWN_LENGTH] + "..."
        return f"pid {self.pid}, age {text.age(self.age)}: {shown}"

    def __repr__(self) -> str:
        return f"<Leak {self}, {self.fate}>"


def clear(
    find: Callable[[], list[Process]],
    grace: float,
    spare: Sequence[str] = (),
    *,
    slot: str | None = None,
    command: Process | None = None,
    settle: bool = False,
) -> list[Leak]:
    """End what `find` lists, except what is spared. The command is reported only if it cannot be ended."""
    seen: dict[Process, Leak] = {}
    spared: set[Process] = set()

    def targets(*, patient: bool = False) -> list[Process]:
        if found := find():
            from treeward.reaper import helper

            # A witness leaves with the process that it watches, which may be outside this run.
            found = [process for process in found if not helper.is_witness(table.arguments(process.pid))]
        for process in found:
            if process not in seen:  # described now, since the dead have no command line
                arguments, age = table.arguments(process.pid), table.age(process)
                seen[process] = Leak(process.pid, process.name, arguments, age, SPARED)
        if (spare or slot) and found:
            from treeward.process.spare import without_spared

            spared.update(set(found).difference(without_spared(found, spare, slot, command, patient=patient)))
        return [process for process in found if process not in spared]

    if settle and (remaining := targets()):
        from treeward.reaper import helper

        tidying = [process for process in remaining if helper.is_one(seen[process].command)]
        terminate.wait_for(tidying, _HELPER_SETTLE)
        terminate.wait_for(remaining, SETTLE)
        seen.clear()
    if slot:
        # Wait for new daemons only here. Waiting later would use up the grace, and let a process that keeps
        # forking stay ahead of us.
        targets(patient=True)
        seen.clear()
    outcome = terminate.end_all(targets, grace)
    for fate, processes in ((ENDED, outcome.ended), (SURVIVED, outcome.survivors)):
        for process in processes:
            seen[process].fate = fate
    return [leak for process, leak in seen.items() if process != command or leak.fate == SURVIVED]
