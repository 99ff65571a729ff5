"""Marks: numbers that a process passes to all its descendants. They identify leaks where no guardian runs.

A mark is the soft RLIMIT_LOCKS, which Linux inherits and shows but has not enforced since 2.4. Unlike a tag
it outlasts `env -i` and a rewritten title, shows in a fork that never execs, and can be put on a running
process. A process has only one, and other systems have none, so marks add to tags and descent.
"""

import resource
import sys

from treeward.process import table

BITS = 62
NONE = resource.RLIM_INFINITY
_RLIMIT_LOCKS = 10


def read(pid: int) -> int | None:
    if sys.platform == "linux" and not table.PORTABLE:
        try:
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
        except OSError:
            pass
    return None


def put(pid: int, mark: int) -> bool:
    """False where marks do not work, such as under a hard limit."""
    if sys.platform == "linux" and not table.PORTABLE:
        try:
            resource.prlimit(pid, _RLIMIT_LOCKS, (mark, resource.prlimit(pid, _RLIMIT_LOCKS)[1]))
        except (OSError, ValueError):
            return False
    return read(pid) == mark
