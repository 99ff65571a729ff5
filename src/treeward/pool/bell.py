"""Wakes whoever waits for a change in a slot. A hook loads this, so it imports little.

Each listener has a FIFO in a folder beside the slot's record. To ring is to write a byte to each.
"""

import errno
import os
import stat

from treeward import files

_DRAFT = "."  # begins the name of a FIFO that its listener has yet to open


def directory(slot: str) -> str:
    return f"{slot}/treeward-bells"


def ring(slot: str) -> None:
    """Never waits, and never fails."""
    try:
        for name in files.names_in(directory(slot)):
            if not name.startswith(_DRAFT):
                _ring_one(f"{directory(slot)}/{name}")
    except OSError:
        return


def _ring_one(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.write(descriptor, b".")
        finally:
            os.close(descriptor)
    except OSError as error:  # a full FIFO will wake its listener anyway
        if error.errno == errno.ENXIO:  # the listener has died
            files.remove_file(path)


def forget(slot: str) -> None:
    """Wake the listeners, sweep away the dead, and remove the folder if none is left."""
    ring(slot)
    try:
        os.rmdir(directory(slot))
    except OSError:
        return


def readable(descriptors: list[int], timeout: float | None) -> bool:
    """Sleep until one of them can be read. False if the time ran out."""
    import selectors

    # macOS cannot poll a FIFO reliably, and Linux cannot select a high descriptor.
    kind = selectors.DefaultSelector if hasattr(selectors, "EpollSelector") else selectors.SelectSelector
    with kind() as selector:
        for each in descriptors:
            selector.register(each, selectors.EVENT_READ)
        return bool(selector.select(timeout))


class Listener:
    """Hears each ring from now on. So listen first, then look at the slot, and then wait."""

    def __init__(self, slot: str) -> None:
        self._slot, name = slot, os.urandom(8).hex()
        self._path, draft = f"{directory(slot)}/{name}", f"{directory(slot)}/{_DRAFT}{name}"
        while not os.path.exists(draft):
            try:
                os.mkfifo(draft, 0o600)
            except FileNotFoundError:  # the last listener to leave takes the folder away
                try:
                    os.mkdir(directory(slot))
                except FileExistsError:
                    continue
        self._reader = os.open(draft, os.O_RDONLY | os.O_NONBLOCK)
        self._writer = os.open(draft, os.O_WRONLY)  # with none, the FIFO would always be readable
        os.rename(draft, self._path)

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def fileno(self) -> int:
        return self._reader

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the bell has rung since the last `wait` or `clear`."""
        rung = readable([self._reader], timeout)
        self.clear()
        return rung

    def clear(self) -> None:
        try:
            os.read(self._reader, 1 << 16)
        except BlockingIOError:
            return

    def close(self) -> None:
        files.remove_file(self._path)
        os.close(self._reader)
        os.close(self._writer)
        try:
            os.rmdir(directory(self._slot))
        except OSError:
            return
