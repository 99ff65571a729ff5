"""Running work side by side. Loading `concurrent.futures` would add a tenth to a small command's time."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Job(threading.Thread, Generic[_Result]):
    """Starts at once. If nobody asks for its result, it does not delay our exit."""

    def __init__(self, work: Callable[[], _Result]) -> None:
        super().__init__(daemon=True)
        self._work = work
        self._error: BaseException | None = None
        self.start()

    def run(self) -> None:
        try:
            self._result = self._work()
        except BaseException as error:
            self._error = error

    def result(self) -> _Result:
        self.join()
        if self._error:
            raise self._error
        return self._result


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], count: int) -> list[_Result]:
    """The results in order, from `count` threads. None is still at work when this returns or raises."""
    pending, results = list(enumerate(items))[::-1], {}

    def serve() -> None:
        while True:
            try:
                number, item = pending.pop()
            except IndexError:
                return
            results[number] = work(item)

    jobs = [Job(serve) for _ in range(min(count, len(items)) - 1)]
    try:
        serve()
    finally:
        pending.clear()
        for job in jobs:
            job.join()
    for job in jobs:
        job.result()
    return [results[number] for number in range(len(items))]
