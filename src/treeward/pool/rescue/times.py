"""File times for what is written back into a checkout.

A build compares times. Each file that we write must be newer than the slot's caches, which may have been
built from other content. And an output that was older than its source must still be so.
"""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress

from treeward.vcs import trees

_APART = 10**6  # nanoseconds; TypeScript compares whole milliseconds


def of_files(root: str, paths: Iterable[str]) -> dict[str, int]:
    """The times of all that is at or below `paths` and can be read, less the directories."""
    return {path: found.st_mtime_ns for path, found in trees.walk(root, paths, files_only=True)}


def newer_than(root: str, outputs: Iterable[str], ignored: Iterable[str]) -> dict[str, int]:
    """The times of the files that are not ignored, and were written after the first of `outputs`."""
    # By its ctime, since an archive may have given it a time of years ago.
    first = min((found.st_ctime_ns for _, found in trees.walk(root, outputs, files_only=True)), default=None)
    return {} if first is None else since(root, first, ignored)


def since(root: str, moment: int, ignored: Iterable[str]) -> dict[str, int]:
    found = trees.walk_checkout(root, {path.rstrip("/") for path in ignored})
    later = ((path, each) for path, each in found if each.st_mtime_ns >= moment)
    return {path: each.st_mtime_ns for path, each in later if not stat.S_ISDIR(each.st_mode)}


def renew(root: str, times: dict[str, int], ignored: Iterable[str]) -> None:
    """Give the files new times, in the order of the old ones."""
    outputs = set(trees.among(times, (path.rstrip("/") for path in ignored)))
    moment, last = time.time_ns(), None
    for path in sorted(times, key=lambda path: (times[path], path not in outputs)):
        if last is not None and times[path] != times[last]:
            moment += _APART if last in outputs and path not in outputs else 1000
        last = path
        with suppress(OSError):  # a hook may have removed it, or it is another user's
            if trees.exists(root, path):
                os.utime(f"{root}/{path}", ns=(moment, moment), follow_symlinks=False)
    # The clock that stamps files lags ours by a tick, and the holder's next write must be later than these.
    time.sleep(max(0, moment - time.time_ns()) / 10**9 + 0.01 if times else 0)
