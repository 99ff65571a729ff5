"""Descent, within one reading of the process table."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from treeward.process.entry import Process


def with_descendants(roots: Iterable[Process], everyone: Iterable[Process]) -> list[Process]:
    """The roots that are among `everyone`, then their descendants."""
    wanted = set(roots)
    family: list[Process] = []
    children: dict[int, list[Process]] = {}
    for process in everyone:
        (family if process in wanted else children.setdefault(process.parent, [])).append(process)
    for parent in family:
        # A child older than its parent was read before that number passed to a new process.
        family.extend(child for child in children.pop(parent.pid, ()) if child.start >= parent.start)
    return family
