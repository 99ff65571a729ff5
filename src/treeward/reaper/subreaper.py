"""Linux's subreaper: orphans below this process become its children, so none can leave its tree."""

import os

from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.process.entry import Process

_SET_CHILD_SUBREAPER = 36
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")
_HANDOVERS = 50  # how often one walk looks again for orphans that arrived during it


def begin() -> bool:
    """Start adopting. False where that is not possible."""
    return not table.PORTABLE and _prctl(_SET_CHILD_SUBREAPER, 1)


def end() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 0)


def has_children() -> bool:
    """Collect the dead, and say whether any child is left. If none is, the tree is provably empty."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def is_childless() -> bool:
    """Unlike `has_children`, this collects nothing, so it is safe beside other code's children."""
    return not table.PORTABLE and not _children(os.getpid())


def descendants() -> list[Process]:
    """Every live process below this one, parents first. Collects dead children."""
    found: dict[int, Process] = {}
    for _ in range(_HANDOVERS):
        if not has_children():
            return []
        arrivals = [pid for pid in _children(os.getpid()) if pid not in found]
        if not arrivals:
            break
        family = [process for pid in arrivals if (process := _read_child(pid))]
        found.update((process.pid, process) for process in _below(family))
    return list(found.values())


def _read_child(pid: int) -> Process | None:
    try:
        return table.read(pid)
    except ProcessUnknown:  # our child is hidden from us: we cannot signal it, but must report it
        return Process.named(pid, 0)


def _below(family: list[Process]) -> list[Process]:
    if not _KERNEL_LISTS_CHILDREN:
        return list(dict.fromkeys([*family, *table.with_descendants(family, table.snapshot())]))
    for parent in family:
        children = [child for pid in _children(parent.pid) if (child := table.read_if_possible(pid))]
        # The parent's pid or a child's may have been reused since it was listed.
        if children and table.read_if_possible(parent.pid) == parent:
            family.extend(child for child in children if child.parent == parent.pid)
    return family


def _children(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        return [process.pid for process in table.snapshot() if process.parent == pid]
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    children: list[int] = []
    for thread in threads:
        try:
            with open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as file:
                children.extend(map(int, file.readall().split()))
        except OSError:
            continue  # the thread has ended, and another has its children
    return children


def _prctl(option: int, value: int) -> bool:
    import ctypes

    arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
    return bool(ctypes.pythonapi.prctl(option, *arguments) == 0)
