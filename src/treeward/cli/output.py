"""Data goes to stdout and all else to stderr. Text for people never carries control characters."""

import os
import sys

from treeward import text


def say(message: str) -> None:
    """A message for people, on stderr."""
    try:  # noqa: SIM105 - `reap` and `hook` load this module, and contextlib would slow them
        _write(2, _for_people(message))
    except OSError:
        pass  # a closed terminal must not stop a clean-up half way


def report(message: str) -> None:
    """A report for people, on stdout."""
    _write(1, _for_people(message))


def emit_path(path: str) -> None:
    """A path for a program to read: its exact bytes, unless stdout is a terminal."""
    _write(1, text.printable(path) if os.isatty(1) else path)


def emit_json(value: object) -> None:
    import json

    _write(1, json.dumps(value, separators=(",", ":")))


def interactive() -> bool:
    """Whether there is a person to ask."""
    return os.isatty(0) and os.isatty(2)


def confirm(question: str, *, default: bool = False) -> bool:
    """Ask on the terminal. With no terminal, or at the end of input, the answer is no."""
    if not interactive():
        return False
    _write(2, f"{_for_people(question)} [{'Y/n' if default else 'y/N'}] ", end="")
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        say("")
        return False
    return line.strip().lower() in ((b"y", b"yes", b"") if default else (b"y", b"yes"))


def confirm_by_default(question: str) -> bool:
    return confirm(question, default=True)


def _for_people(message: str) -> str:
    return "\n".join(text.printable(line.expandtabs(4)) for line in message.split("\n"))


def _write(descriptor: int, line: str, end: str = "\n") -> None:
    data = (line + end).encode(sys.getfilesystemencoding(), "surrogateescape")
    while data:
        data = data[os.write(descriptor, data) :]
