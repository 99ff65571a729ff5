"""What the reaper is asked to run, which processes belong to that run, and how it ended."""

from __future__ import annotations

import os

from treeward.process import table, tags, terminate
from treeward.process.entry import Process
from treeward.reaper import leaks, subreaper
from treeward.reaper.leaks import Leak

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# How a run ended.
EXITED = "exit"  # the command ended, by itself or by someone else's signal
UNSTARTED = "not-started"
TIMED_OUT = "timeout"
SIGNALLED = "signal"  # the reaper was told to stop
KILLED = "killed"  # the supervisor or the guardian died, and the other cleared up


class Job:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        directory: str | None = None,
        timeout: float | None = None,
        grace: float = terminate.GRACE,
        spare: Sequence[str] = (),
    ) -> None:
        self.command = command
        self.environment = _own_environment() if environment is None else environment
        self.directory = directory
        self.slot: str | None = None  # with one, shared services outside it are spared
        self.timeout = timeout
        self.grace = grace
        self.spare = spare
        self.tag = f"reap-{os.urandom(8).hex()}"

    def clear(
        self, command: Process | None, *, adopting: bool, group: int = 0, settle: bool = False
    ) -> list[Leak]:
        """End the run's leaks. The guardian calls this, or whichever process outlives the guardian."""
        find = _Tree(command, self.tag, adopting=adopting, group=group).members
        return leaks.clear(find, self.grace, self.spare, slot=self.slot, command=command, settle=settle)


def _own_environment() -> dict[str, str]:
    """The environment that we were started with. Under the C locale, Python adds an LC_CTYPE to it."""
    environment = dict(os.environ)
    if environment.pop("LC_CTYPE", None) is not None:
        given = table.variable(os.getpid(), "LC_CTYPE")
        environment.update({} if given is None else {"LC_CTYPE": given})
    return environment


class Result:
    def __init__(self, ending: str, status: int, leaks: list[Leak], error: OSError | None = None) -> None:
        self.ending = ending
        self.status = status
        self.leaks = leaks
        self.error = error  # why the command did not start


def shell_status(wait_status: int) -> int:
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


class _Tree:
    """Finds the processes of one run.

    If this process adopts orphans, they are all of its descendants. Otherwise they are the command, the
    processes that carry its tag or are in its group, and the descendants of those.
    """

    def __init__(self, command: Process | None, tag: str, *, adopting: bool, group: int) -> None:
        self._command = command
        self._tag = tag
        self._adopting = adopting
        self._group = group
        self._known = {command} if command else set()

    def members(self) -> list[Process]:
        if self._adopting:
            return subreaper.descendants()
        everyone = table.snapshot()
        family = table.with_descendants(filter(self._belongs, everyone), everyone)
        self._known.update(family)
        return family

    def _belongs(self, process: Process) -> bool:
        if process in self._known:
            return True
        if process.pid == os.getpid() or (self._command and not table.may_be_later(process, self._command)):
            return False
        return bool(self._group and process.group == self._group) or tags.carries(process.pid, self._tag)
