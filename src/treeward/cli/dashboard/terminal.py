"""Sharing the terminal between the screen, the programs that a look starts, and a task that is entered."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from treeward import threads


@contextmanager
def errors_to(note: Callable[[str], object]) -> Iterator[None]:
    """A look may end a merged task, whose hooks write to stderr. So the screen is drawn on stdout."""
    reader, writer = os.pipe()
    real, stream = os.dup(2), sys.__stderr__

    def pass_on() -> None:
        while said := os.read(reader, 1 << 16):
            note(os.fsdecode(said))

    os.dup2(writer, 2)
    os.close(writer)
    sys.__stderr__ = sys.__stdout__  # type: ignore[misc]
    passing = threads.Job(pass_on)
    try:
        yield
    finally:
        sys.__stderr__ = stream  # type: ignore[misc]
        os.dup2(real, 2)
        os.close(real)
        passing.join(0.2)  # a hook may have left something running that keeps the pipe open


def hand_over(command: Sequence[str], place: str, *, shows_errors: bool) -> str:
    """Run it on the terminal, and return what the screen should say of that."""
    wanted = {signal.SIGINT: lambda *_: None, signal.SIGQUIT: lambda *_: None, signal.SIGTSTP: signal.SIG_DFL}
    earlier = {number: signal.signal(number, handler) for number, handler in wanted.items()}  # type: ignore[arg-type]
    try:
        done = subprocess.run(command, cwd=place, stderr=1 if shows_errors else subprocess.PIPE, check=False)
        if done.returncode and shows_errors:
            os.write(1, b"Press Enter to go back to the list. ")
            os.read(0, 4096)
    except OSError as error:
        return str(error)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return os.fsdecode(done.stderr or b"") if done.returncode else ""
