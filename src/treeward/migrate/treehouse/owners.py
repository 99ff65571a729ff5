"""Recognising the processes that treehouse's entries name. It records neither boot nor namespace."""

import sys
import time

from treeward.process import identity, table
from treeward.process.entry import Process
from treeward.process.identity import Identity

# Seconds by which two readings of one start time may differ: Linux gives its boot time in whole seconds.
_SLACK = 2.5


def owner(pid: int, started_ms: int) -> Identity | None:
    """The treehouse command that has reserved a slot, if it still runs. Raises ProcessUnknown."""
    process = table.read(pid) if pid > 0 else None
    # A step of the clock spoils the stamp, and taking a live owner for dead is the worse mistake.
    if process and (_started_near(process, started_ms) or process.name.startswith("treehouse")):
        return _identity(process)
    return None


def lease_holder(pid: int, stamp: int, lease_age: float) -> Identity | None:
    """A lease's declared holder, if it provably runs. One that is not found may be in another namespace."""
    process = table.read(pid) if pid > 0 else None
    if process is None or table.age(process) + _SLACK < lease_age:  # after a reboot, stamps come round again
        return None
    if sys.platform == "linux":
        from treeward.process.platform.linux import TICKS_PER_SECOND

        same = round(process.start * TICKS_PER_SECOND / table.TICKS_PER_SECOND) == stamp
    else:
        same = _started_near(process, stamp)
    return _identity(process) if same else None


def _started_near(process: Process, epoch_ms: int) -> bool:
    return abs(round((time.time() - table.age(process)) * 1000) - epoch_ms) < _SLACK * 1000


def _identity(process: Process) -> Identity | None:
    found = identity.identify(process.pid)
    return found if found and found[4] == process.start else None
