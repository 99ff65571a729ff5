"""Going through installed packages on several cores. The result is in the order of `trees.walk`."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from treeward import forks, threads

# A path, then "" if it is a folder and other text if it is not, then any other plain data.
Row = TypeVar("Row", bound=tuple[str, str] | tuple[str, str, str, int])
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ENOUGH = 100  # with fewer folders to share out, one large package would leave the other cores idle
_CORES = min(os.cpu_count() or 2, 4)


def through(
    top: list[Row],
    visit: Callable[[str], list[Row]],
    *,
    is_slow: bool = False,
    shorten: Callable[[list[Row]], list[Row]] = list,
) -> list[Row]:
    """`top`, and the rows that `visit` gives for each folder. A folder is visited before those in it.

    Threads are used only if it `is_slow`: if it spends most of its time in the kernel. `shorten` may
    replace any run of finished rows, so that fewer are kept and passed between processes.
    """
    found: dict[str, list[Row]] = {}
    count, level = _CORES if is_slow else 1, _folders(top)
    while 0 < len(level) < _ENOUGH:
        found |= zip(level, threads.each(visit, level, count), strict=True)
        level = _folders(row for folder in level for row in found[folder])

    def descend(folder: str) -> list[Row]:
        return shorten(_in_order(visit(folder), visit, {}))

    return _in_order(top, found.__getitem__, dict(zip(level, spread(descend, level, count), strict=True)))


def spread(work: Callable[[_Item], _Result], items: Sequence[_Item], thread_count: int = 1) -> list[_Result]:
    """In forks where that is possible, and so with results that are plain data."""
    if forks.is_possible():
        return forks.each(work, items, _CORES)
    return threads.each(work, items, thread_count)


def _in_order(top: list[Row], visit: Callable[[str], list[Row]], whole: dict[str, list[Row]]) -> list[Row]:
    """`whole` has the folders that are done already, each with all that is below it."""
    rows, pending = list(top), _folders(top)
    while pending:
        if (folder := pending.pop()) in whole:
            rows += whole[folder]
        else:
            rows += (inner := visit(folder))
            pending += _folders(inner)
    return rows


def _folders(rows: Iterable[Row]) -> list[str]:
    return [row[0] for row in rows if not row[1]]
