"""A pool's proofs of death, by which a container that has restarted knows that its old processes are gone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from treeward import files
from treeward.errors import TreewardError
from treeward.process import proofs, table

_MANY = 64


def directory(slot: str) -> str:
    return f"{os.path.dirname(slot)}/lives"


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
        if len(files.names_in(place)) > _MANY:
            ended = proofs.ended(place)  # first, since a process may be recorded and die during the search
            proofs.forget(place, set(ended).difference(map(proofs.name, _recorded(os.path.dirname(slot)))))


def _recorded(pool_directory: str) -> Iterator[Sequence[Any]]:
    """The processes that somebody may yet ask about. A parked task keeps its agents' reports."""
    from treeward.pool import activity
    from treeward.pool.pool import pools_home
    from treeward.pool.rescue import parked
    from treeward.pool.slot import numbered

    stores = (f"{home}/rescue" for home in {os.path.dirname(pool_directory), pools_home("", None)})
    places = [
        f"{each}/{name}" for each in stores for name in files.names_in(each) if name.endswith(parked.SUFFIX)
    ]
    for slot in numbered(pool_directory):
        places.append(slot.directory)
        if (record := slot.read()) and record.lease:
            yield from record.lease.processes
    for place in places:
        yield from (each.process for each in activity.read(place))
