"""Naming a process so that it can be recognised later, and proving that it is gone."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from treeward.errors import ProcessUnknown
from treeward.process import table

_FIRST_NAMESPACE = "pid:[4026531836]"  # Linux gives it this fixed number


class Liveness(Enum):
    ALIVE = auto()
    GONE = auto()  # the only one that is proof of death
    UNKNOWN = auto()


ALIVE, GONE, UNKNOWN = Liveness.ALIVE, Liveness.GONE, Liveness.UNKNOWN


class Identity(NamedTuple):
    """Names one process, on any machine and for good. JSON stores it as a list of five."""

    machine: str
    boot: str
    namespace: str
    pid: int
    start: int


def identify(pid: int) -> Identity | None:
    """The identity of the live process `pid`, or None if there is none. Raises ProcessUnknown."""
    place = table.place()
    process = table.read(pid)
    return Identity(*place, pid, process.start) if process else None


def liveness(identity: Sequence[Any], proofs: str = "") -> Liveness:
    """`proofs` is a directory that may hold its lock."""
    machine, boot, namespace, pid, start = identity
    try:
        our_machine, our_boot, our_namespace = table.place()
        same_boot, same_machine = _equal(boot, our_boot), _equal(machine, our_machine)
        if same_boot is False:
            return GONE if same_machine else UNKNOWN
        if not same_boot and same_machine is False:
            return UNKNOWN
        if namespace != our_namespace:
            # Another machine may share the files and not the locks.
            return _by_lock(identity, proofs) if proofs and (same_boot or same_machine) else UNKNOWN
        process = table.read(pid)
    except (ProcessUnknown, OSError):
        return UNKNOWN
    if process and process.start == start:
        return ALIVE
    # On this machine it is gone, whether it ran in this boot or in another.
    return GONE if same_boot or same_machine else UNKNOWN


def _by_lock(identity: Sequence[Any], directory: str) -> Liveness:
    from treeward.process import proofs  # `hook` needs it only in a container

    return GONE if proofs.shows_death(directory, identity) else UNKNOWN


def is_in_container(identity: Sequence[Any]) -> bool:
    """Whether its PID namespace can end while the machine runs on."""
    namespace = Identity(*identity).namespace
    return "pid:" in namespace and _FIRST_NAMESPACE not in namespace


def _equal(theirs: str, ours: str) -> bool | None:
    """None if either was denied to its reader, as it is in some sandboxes."""
    return theirs == ours if theirs and ours else None
