"""Naming a process so that it can be recognised later, and proving that it is gone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from treeward.errors import ProcessUnknown
from treeward.process import table

ALIVE, GONE, UNKNOWN = "alive", "gone", "unknown"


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


def liveness(identity: Sequence[Any]) -> str:
    """ALIVE, GONE or UNKNOWN. Only GONE is proof of death."""
    machine, boot, namespace, pid, start = identity
    try:
        our_machine, our_boot, our_namespace = table.place()
        if boot != our_boot:
            return GONE if machine == our_machine else UNKNOWN
        if namespace != our_namespace or (not boot and machine != our_machine):
            return UNKNOWN
        process = table.read(pid)
    except (ProcessUnknown, OSError):
        return UNKNOWN
    return ALIVE if process and process.start == start else GONE
