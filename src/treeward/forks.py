"""Sharing work out among forks of this process. Threads that make quick system calls only take turns."""

import marshal
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_BATCHES = 128  # each has a byte in a pipe, and any pipe holds this many
_is_allowed = False


def allow() -> None:
    """For treeward's own processes. A program that imports us may not survive being forked."""
    global _is_allowed
    _is_allowed = True


def is_possible() -> bool:
    """A lock that another thread holds would stay locked in the child."""
    return _is_allowed and threading.active_count() == 1


def each(work: Callable[[_Item], _Result], items: Sequence[_Item], count: int) -> list[_Result]:
    """As `threads.each`, if `is_possible`. Results must be plain data, and failures OSErrors."""
    queue, feed = os.pipe()
    os.write(feed, bytes(range(min(len(items), _BATCHES))))
    os.close(feed)
    parent = os.getpid()

    def serve() -> dict[int, _Result]:
        done: dict[int, _Result] = {}
        # A child that outlived a killed parent would keep that one's locks.
        while parent in (os.getpid(), os.getppid()) and (batch := os.read(queue, 1)):
            done |= {number: work(items[number]) for number in range(batch[0], len(items), _BATCHES)}
        return done

    with ExitStack() as ending:
        ending.callback(os.close, queue)
        answers = []
        for _ in range(min(count, len(items)) - 1):
            reading, writing = os.pipe()
            answers.append(ending.enter_context(open(reading, "rb")))
            # The child takes no signal, since an exception there would run its parent's clean-up.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                if not (child := os.fork()):
                    _answer(serve, writing, [each.fileno() for each in answers])
                ending.callback(_end, child)
            finally:
                os.close(writing)
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        results = serve()
        for answer in answers:
            try:
                found = marshal.loads(answer.read())
            except (EOFError, ValueError):
                raise OSError("a process that shared the work has been ended") from None
            if isinstance(found, tuple):
                raise OSError(*found)
            results |= found
    return [results[number] for number in range(len(items))]


def _answer(serve: Callable[[], object], descriptor: int, others: list[int]) -> NoReturn:
    try:
        for other in others:  # or the write would block for ever once the parent has gone
            os.close(other)
        try:
            found = serve()
        except OSError as error:
            found = (error.errno, error.strerror, error.filename) if error.errno else error.args
        with open(descriptor, "wb") as pipe:
            pipe.write(marshal.dumps(found))  # type: ignore[arg-type]
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with suppress(ChildProcessError):  # where SIGCHLD is ignored, the pid may be another's by now
        if not os.waitpid(child, os.WNOHANG)[0]:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
