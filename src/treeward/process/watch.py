"""Learning that a process which is not our child has ended.

A pipe would not do: the process's forks would hold it open, and those are the leaks that we wait to end.
"""

import os
import select
import sys
from contextlib import suppress

from treeward.process import table, terminate
from treeward.process.entry import Process

_POLL_INTERVAL = 0.1


class Watch:
    """Select on `descriptors` for at most `interval`, then ask `has_ended`."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.descriptors: list[int] = []
        with suppress(OSError, AttributeError):  # an old kernel or Python build, or it has gone already
            if sys.platform == "linux":
                self.descriptors.append(os.pidfd_open(process.pid))
            else:
                self._queue = select.kqueue()
                event = select.kevent(process.pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
                self._queue.control([event], 0)
                self.descriptors.append(self._queue.fileno())
        # If the process still lives, the descriptor refers to it and not to a later one with the same pid.
        if table.read_if_possible(process.pid) != process:
            self.descriptors.clear()
        self.interval = None if self.descriptors else _POLL_INTERVAL

    def has_ended(self) -> bool:
        if self.descriptors:
            return bool(select.select(self.descriptors, [], [], 0)[0])
        return not terminate.may_live(self._process)

    def close(self) -> None:
        if sys.platform == "linux":
            for descriptor in self.descriptors:
                os.close(descriptor)
        self.descriptors = []  # a kqueue closes itself

    def wait(self, seconds: float | None = None) -> bool:
        """Wait a while, or for good if `seconds` is None, and say whether it has ended."""
        while not self.has_ended():
            select.select(self.descriptors, [], [], self.interval or seconds)
            if seconds is not None:
                return self.has_ended()
        return True
