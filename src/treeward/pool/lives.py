"""A pool's proofs of death, by which a container that has restarted knows that its old processes are gone."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from treeward.errors import TreewardError
from treeward.process import proofs, table


def directory(slot: str) -> str:
    return directory_in(os.path.dirname(slot))


def directory_in(pool_directory: str) -> str:
    return f"{pool_directory}/lives"


def keep(slot: str, process: Sequence[Any], *, by_itself: bool = False) -> None:
    """Make the death of a live process provable. If that fails, it is only unknown in other namespaces.

    `by_itself` says that it is this process, and will not become another program, which might drop the lock.
    """
    place, (pid, start) = directory(slot), process[3:]
    with suppress(TreewardError, OSError):
        if proofs.is_kept(place, process) or tuple(process[:3]) != table.place():
            return
        if by_itself:
            proofs.begin(place, process, os.dup)
        elif (found := table.read(pid)) and found.start == start:
            from treeward.reaper import witness

            proofs.begin(place, process, lambda lock: witness.start(pid, start, lock))
