"""Messages on a pipe, between processes that run the same interpreter."""

from __future__ import annotations

import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def send(descriptor: int, *message: Any) -> None:
    """Does nothing if the reader has died. Callers learn of that death in other ways."""
    body = marshal.dumps(message)
    data = len(body).to_bytes(4) + body
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except BrokenPipeError:
        pass


def receive(descriptor: int) -> tuple[Any, ...]:
    """The next message, or an empty one if the writer has gone."""
    length = int.from_bytes(_read(descriptor, 4))
    body = _read(descriptor, length)
    return tuple(marshal.loads(body)) if body else ()


def _read(descriptor: int, length: int) -> bytes:
    data = b""
    while len(data) < length:
        more = os.read(descriptor, length - len(data))
        if not more:
            return b""
        data += more
    return data
