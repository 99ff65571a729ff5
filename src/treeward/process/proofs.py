"""Proof of a process's death that holds in any PID namespace: a kernel lock that lasted as long as it did.

Each process has a file, which is locked before it appears. The file holds its own inode number, since a copy
of it would be unlocked from the start. Any other content withdraws the proof.
"""

import fcntl
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from treeward import files, locks

_LONGEST = 64


class _State(NamedTuple):
    stands: bool  # the proof has not been withdrawn
    held: bool  # its lock is held, or may be


def name(identity: Sequence[Any]) -> str:
    *place, pid, start = identity
    return f"{pid}-{start}-{zlib.crc32(ascii(place).encode()):08x}"


def is_kept(directory: str, identity: Sequence[Any]) -> bool:
    return _look(f"{directory}/{name(identity)}") == _State(stands=True, held=True)


def shows_death(directory: str, identity: Sequence[Any]) -> bool:
    return _look(f"{directory}/{name(identity)}") == _State(stands=True, held=False)


def _look(path: str) -> _State:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            held = not locks.try_share(file.fileno())
            # Read last, because a proof is withdrawn before its lock is let go.
            return _State(file.read(_LONGEST) == _content(file.fileno()), held)
    except OSError:
        return _State(stands=False, held=True)


def _content(descriptor: int) -> bytes:
    return b"%d\n" % os.fstat(descriptor).st_ino


def begin(directory: str, identity: Sequence[Any], hand_over: Callable[[int], object]) -> None:
    """`hand_over` gets the locked descriptor, and must make a duplicate last as long as the process."""
    with suppress(FileExistsError):
        os.mkdir(directory)
    # In this order, our descriptor is closed only once the file has its name.
    with ExitStack() as closing, files.Draft(f"{directory}/{name(identity)}") as draft:
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644)
        closing.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.write(descriptor, _content(descriptor))
        hand_over(descriptor)


def ended(directory: str) -> list[str]:
    """The files whose locks have been let go."""
    return [each for each in files.names_in(directory) if not _look(f"{directory}/{each}").held]


def forget(directory: str, names: Iterable[str]) -> None:
    for each in names:
        files.remove_file(f"{directory}/{each}")
