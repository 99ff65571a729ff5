"""The process table. Each platform's module supplies:

place()                 (machine, boot, namespace): where pids and start stamps mean something; "" if denied
pids()                  every pid; raises ProcessUnknown if the table is unreadable
read(pid)               the Process, or None if it is gone or a zombie; raises ProcessUnknown
age(process)            seconds since it started
is_stopped(pid)         whether a signal has stopped it
directory(pid)          its working directory, or None if that cannot be read
variable(pid, name)     a variable that it started with, or None if unset or unreadable
variables(pid)          all of those, or {} if they cannot be read
arguments(pid)          its command line, or [] if that cannot be read
executable(pid)         the path of its program, or None if that cannot be read
listening(pid)          for each TCP or unix socket that it listens on, the socket's path or ""
ports(pid)              the TCP ports that it listens on
open_files(pid)         the paths that it has open, less deleted ones, or [] if that cannot be read
written_files(pid)      those open for writing; all of them, where the platform does not tell
pipe(pid, descriptor)   a name for the pipe on that descriptor; raises ProcessUnknown if the platform has none
send(process, signal)   signal it only if it is still that very process; true if delivered
TICKS_PER_SECOND        the unit of Process.start
"""

from __future__ import annotations

import os
import sys
import time

from treeward.errors import ProcessUnknown
from treeward.process.entry import Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

PORTABLE = sys.platform != "linux" or os.environ.get("TREEWARD_PROCESS_BACKEND") == "portable"

# Elsewhere a start stamp is the time of day, so a later process has an earlier one if the clock is set back.
STAMPS_ARE_ORDERED = sys.platform == "linux"

if PORTABLE:
    from treeward.process.platform import portable as _platform
else:
    from treeward.process.platform import linux as _platform  # type: ignore[no-redef]

TICKS_PER_SECOND = _platform.TICKS_PER_SECOND
place = _platform.place
pids = _platform.pids
read = _platform.read
age = _platform.age
is_stopped = _platform.is_stopped
directory = _platform.directory
variable = _platform.variable
variables = _platform.variables
arguments = _platform.arguments
executable = _platform.executable
listening = _platform.listening
ports = _platform.ports
open_files = _platform.open_files
written_files = _platform.written_files
pipe = _platform.pipe
send = _platform.send


def read_if_possible(pid: int) -> Process | None:
    """For scans, where an entry that cannot be read is simply never selected."""
    try:
        return read(pid)
    except ProcessUnknown:
        return None


def snapshot() -> list[Process]:
    return [process for pid in pids() if (process := read_if_possible(pid))]


def lineage(pid: int) -> list[Process]:
    """The process and its ancestors, nearest first, as far as they can be read."""
    line: list[Process] = []
    while pid and (process := read_if_possible(pid)):
        if line and (process in line or not _is_parent(process, line[-1])):
            break  # the parent died during the walk, and its number was reused
        line.append(process)
        pid = process.parent
    return line


def with_descendants(roots: Iterable[Process], everyone: Iterable[Process]) -> list[Process]:
    """The roots that are among `everyone`, then their descendants."""
    wanted = set(roots)
    family: list[Process] = []
    children: dict[int, list[Process]] = {}
    for process in everyone:
        (family if process in wanted else children.setdefault(process.parent, [])).append(process)
    for parent in family:
        family.extend(child for child in children.pop(parent.pid, ()) if _is_parent(parent, child))
    return family


def may_be_later(process: Process, than: Process) -> bool:
    """Never a reason by itself to end a process. Pids count upwards, so they are a second witness."""
    return process.start >= than.start or (not STAMPS_ARE_ORDERED and process.pid > than.pid)


def is_surely_earlier(process: Process, than: Process) -> bool:
    if process.start == than.start:  # a tick is long enough to start several
        return process.pid < than.pid
    return not may_be_later(process, than)


def _is_parent(parent: Process, child: Process) -> bool:
    """`child` names this pid as its parent's, but may have had an earlier parent with the same pid."""
    if child.start >= parent.start:
        return True
    if STAMPS_ARE_ORDERED:
        return False
    # An orphan gets another parent at once, so the link is real if it holds while both live.
    again = read_if_possible(child.pid)
    return bool(
        again and again == child and again.parent == parent.pid and read_if_possible(parent.pid) == parent
    )


def booted() -> float:
    """When this boot began, by the clock. No sandbox denies it."""
    if sys.platform == "linux":
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    else:  # noqa: RET505 - mypy skips other platforms' branches only in this form
        return time.time() - time.clock_gettime(time.CLOCK_MONOTONIC)  # on macOS it runs on during sleep
