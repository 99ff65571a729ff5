"""What the reaper is asked to run, and what came of it."""

from __future__ import annotations

import os

from treeward.process import terminate
from treeward.reaper import leaks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from treeward.process.entry import Process
    from treeward.reaper.leaks import Leak

# How a run ended.
EXITED = "exit"  # the command ended, by itself or by someone else's signal
UNSTARTED = "not-started"
TIMED_OUT = "timeout"
SIGNALLED = "signal"  # the reaper was told to stop
KILLED = "killed"  # the front or the guardian died, and the other cleared up

TIMEOUT_STATUS, CANNOT_RUN_STATUS, NOT_FOUND_STATUS = 124, 126, 127


class Job:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        directory: str | None = None,
        timeout: float | None = None,
        grace: float = terminate.GRACE,
        spare: Sequence[str] = (),
    ) -> None:
        self.command = command
        self.environment = environment
        self.directory = directory
        self.timeout = timeout
        self.grace = grace
        self.spare = spare
        self.tag = f"reap-{os.urandom(8).hex()}"

    def clear(
        self, find: Callable[[], list[Process]], command: Process | None, *, settle: bool = False
    ) -> list[Leak]:
        """End what the run left, on the same terms whichever process is alive to do it."""
        return leaks.clear(find, self.grace, self.spare, slot=self.directory, command=command, settle=settle)


class Result:
    def __init__(self, ending: str, status: int, leaks: list[Leak], error: OSError | None = None) -> None:
        self.ending = ending
        self.status = status
        self.leaks = leaks
        self.error = error  # why the command did not start


def shell_status(wait_status: int) -> int:
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code
