"""A whole terminal to draw on, which is put back as it was however the program ends."""

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

# The alternate screen, with no cursor and no wrapping.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"


class Screen:
    def __init__(self) -> None:
        self._keyboard = os.isatty(0)
        self._modes: list[Any] = []
        self._shown: Sequence[str] | None = None
        self._woken, self._waker = os.pipe()

    def __enter__(self) -> Self:
        handlers: dict[int, Callable[[int, Any], None]] = {
            signal.SIGWINCH: lambda *_: self.wake(),
            signal.SIGTSTP: self._suspend,
            signal.SIGTERM: lambda number, _: sys.exit(128 + number),
            signal.SIGQUIT: lambda number, _: sys.exit(128 + number),
        }
        self._handlers = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        self._take()
        return self

    def __exit__(self, *_: object) -> None:
        self._give_back()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def draw(self, lines: Sequence[str]) -> None:
        """Each line is replaced where it stands, in one write, so that nothing flickers."""
        if lines != self._shown:
            self._shown = lines
            _write("".join(f"\x1b[{row};1H\x1b[2K{line}" for row, line in enumerate(lines, 1)))

    def ring(self) -> None:
        _write("\a")

    def wake(self) -> None:
        """End the wait in `keys`, and have the next `draw` draw all. Any thread may call this."""
        os.write(self._waker, b".")

    def keys(self, seconds: float) -> bytes:
        ready = select.select([self._woken, *([0] if self._keyboard else [])], [], [], seconds)[0]
        if self._woken in ready:
            os.read(self._woken, 4096)
            self._shown = None
        if 0 not in ready:
            return b""
        if typed := os.read(0, 64):
            return typed
        raise EOFError

    def _take(self) -> None:
        if self._keyboard:
            self._modes = termios.tcgetattr(0)
            tty.setcbreak(0, termios.TCSANOW)
        _write(_ENTER)

    def _give_back(self) -> None:
        with suppress(OSError, termios.error):  # the terminal may have gone
            _write(_LEAVE)
            if self._modes:
                termios.tcsetattr(0, termios.TCSANOW, self._modes)

    def _suspend(self, *_: object) -> None:
        self._give_back()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, self._suspend)
        self._take()
        self.wake()


def _write(sequence: str) -> None:
    data = sequence.encode(sys.stdout.encoding, "replace")
    while data:
        data = data[os.write(1, data) :]
