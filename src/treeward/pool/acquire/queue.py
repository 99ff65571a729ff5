"""The queue for a full pool. A place in it is a locked file, so it ends with its waiter."""

import os

from treeward import files, locks
from treeward.pool.pool import SlotPool


class Queue:
    def __init__(self, pool: SlotPool) -> None:
        self._site = pool
        self._directory = f"{pool.directory}/queue"
        self._number: int | None = None
        self._lock: locks.Lock | None = None

    def ahead(self) -> int:
        """How many live waiters came first. For somebody who has not joined, that is all of them."""
        if not self._numbers():
            return 0
        with self._site.lock():
            earlier = (n for n in self._numbers() if self._number is None or n < self._number)
            return sum(map(self._is_waiting, earlier))

    def join(self) -> bool:
        """True the first time."""
        if self._lock:
            return False
        os.makedirs(self._directory, exist_ok=True)
        with self._site.lock():
            self._number = max(self._numbers(), default=0) + 1
            self._lock = locks.try_lock(f"{self._directory}/{self._number}")
        return True

    def leave(self) -> None:
        if self._lock:
            files.remove_file(f"{self._directory}/{self._number}")
            self._lock.release()
            self._lock = None

    def _numbers(self) -> list[int]:
        return [int(name) for name in files.names_in(self._directory) if name.isdecimal()]

    def _is_waiting(self, number: int) -> bool:
        lock = locks.try_lock(f"{self._directory}/{number}")
        if lock:
            with lock:
                files.remove_file(f"{self._directory}/{number}")
        return lock is None
