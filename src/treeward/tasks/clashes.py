"""Which tasks would conflict with each other."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

from treeward import threads
from treeward.errors import VcsError
from treeward.pool.pool import SlotPool
from treeward.vcs import trees
from treeward.vcs.history.commits import Commits


class Side(NamedTuple):
    snapshot: str
    paths: Sequence[str]
    behind: int


def between(
    pool: SlotPool, commits: Commits, sides: Sequence[Side]
) -> dict[tuple[int, int], tuple[str, ...]]:
    """The paths in conflict, for each pair of positions in `sides`."""
    pairs, count = _overlapping(sides), min(os.cpu_count() or 2, 8) + 1
    found = threads.each(lambda pair: _clash(commits, sides[pair[0]], sides[pair[1]]), pairs, count)
    return dict(zip(pairs, found, strict=True))


def _overlapping(seen: Sequence[Side]) -> list[tuple[int, int]]:
    """The pairs that are worth a merge: both change one path, or one makes a file of the other's folder."""
    changers: dict[str, list[int]] = {}
    for number, each in enumerate(seen):
        for path in each.paths:
            changers.setdefault(path, []).append(number)
    pairs = {
        pair for numbers in set(map(tuple, changers.values())) for pair in itertools.combinations(numbers, 2)
    }
    for path, numbers in changers.items():
        above = [other for parent in trees.parents(path) for other in changers.get(parent, ())]
        pairs.update((min(pair), max(pair)) for pair in itertools.product(numbers, above))
    return sorted(pair for pair in pairs if pair[0] != pair[1])


def _clash(commits: Commits, one: Side, other: Side) -> tuple[str, ...]:
    try:
        paths = commits.conflicts(one.snapshot, other.snapshot)
    except VcsError:  # they have no commit in common
        return ()
    # Where their bases differ, the merge also has conflicts between one task and the newer base.
    sides = [{step for path in each.paths for step in (path, *trees.parents(path))} for each in (one, other)]
    shared = sides[0] & sides[1] & {*one.paths, *other.paths}
    renamed = set(one.paths) ^ set(other.paths) if one.behind == other.behind else set()
    return tuple(path for path in paths if path in shared or path in renamed)
