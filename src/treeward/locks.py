"""Kernel locks. They end with their holder, so none is ever stale."""

import fcntl
import os
import time


class Lock:
    """An exclusive BSD lock, held until `release` or the end of a `with` block."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def release(self) -> None:
        if self.descriptor >= 0:
            # A child between fork and exec shares the descriptor, so closing alone may not unlock.
            fcntl.flock(self.descriptor, fcntl.LOCK_UN)
            os.close(self.descriptor)
            self.descriptor = -1

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def try_lock(path: str) -> Lock | None:
    """Take the lock at `path`, creating the file, or return None if somebody holds it."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        # The previous holder may have deleted the file, and a lock on that inode excludes nobody.
        if os.fstat(descriptor).st_nlink:
            return Lock(descriptor)
        os.close(descriptor)


def is_held(path: str) -> bool:
    """Whether somebody holds the lock. For an instant, asking stands in the way of taking it."""
    with Lock(os.open(path, os.O_RDONLY)) as lock:
        return not try_share(lock.descriptor)


def try_share(descriptor: int) -> bool:
    """Take a shared lock on the open file, unless somebody has it for themselves."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(path: str, timeout: float) -> Lock | None:
    """Like `try_lock`, but keep trying for `timeout` seconds."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while (lock := try_lock(path)) is None and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.02)
    return lock
