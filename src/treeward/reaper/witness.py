"""The witness: it keeps a proof's lock for a process that cannot, such as a shell or an agent.

Its own death must not pass for that process's. So it runs under a shell that shares the lock, and if either
ends early, the other withdraws the proof. The end of their container takes all three at once.
"""

import os
import shlex
import signal
import sys

from treeward.process import detached, table, terminate
from treeward.process.entry import Process
from treeward.process.watch import Watch
from treeward.reaper import helper, marks

_LOCK = 1  # as standard output, where a shell can write to it
_INTERVAL = 0.5
_SHUTDOWN = 1.0  # seconds by which the process may outlast a signal that was sent to everything


def start(pid: int, stamp: int, lock: int) -> None:
    """Raises OSError if it does not start."""
    # Without the caller's variables it has no tag, and so does not end with a lease.
    needed = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    needed["WITNESS"] = shlex.join(helper.command(helper.WITNESS, pid, stamp))
    detached.start_by_shell(helper.WITNESS_SHELL, environment=needed, stdout=lock)


def main(pid: str, stamp: str) -> int:
    """Exits 0 only once the process has ended."""
    process, shell, size = Process.named(int(pid), int(stamp)), os.getppid(), os.fstat(_LOCK).st_size

    def leave(*_: object) -> None:
        os.write(_LOCK, b"withdrawn\n")  # at once, since a KILL may follow
        if terminate.wait_for([process], _SHUTDOWN):
            os.ftruncate(_LOCK, size)
            sys.exit(0)
        sys.exit(1)

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
    os.setsid()  # or one signal to the group would end the shell too
    table.place()  # refuses a /proc that shows another namespace's numbers
    watch, guarded = Watch(process), helper.is_witness(table.arguments(shell))
    if guarded:  # or a test suite's reaper could kill both at once
        marks.put(os.getpid(), marks.NONE)
        marks.put(shell, marks.NONE)
    while not watch.wait(_INTERVAL):
        if not guarded or os.getppid() != shell or not os.fstat(_LOCK).st_nlink:
            leave()
    return 0
