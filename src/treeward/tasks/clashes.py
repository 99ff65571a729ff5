"""Which tasks would conflict with each other."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

from treeward import threads
from treeward.errors import VcsError
from treeward.pool.pool import SlotPool
from treeward.tasks import forecasts
from treeward.vcs import trees
from treeward.vcs.history.commits import Commits


class Side(NamedTuple):
    snapshot: str
    paths: Sequence[str]
    behind: int


Pair = tuple[int, int]  # positions among the sides
_BATCH = 64  # merges for one call of git


def between(pool: SlotPool, commits: Commits, sides: Sequence[Side]) -> dict[Pair, tuple[str, ...]]:
    """The paths in conflict, for each pair of positions in `sides`."""
    if len(sides) < 2 or not (pairs := _overlapping(sides)):
        return {}
    keys, earlier = _keys(commits, sides, pairs), forecasts.read(pool)
    found = {pair: earlier[key] for pair, key in keys.items() if key in earlier}
    found |= _merge_all(commits, sides, [pair for pair in pairs if pair not in found])
    if (now := {key: found[pair] for pair, key in keys.items() if pair in found}) != earlier:
        forecasts.write(pool, now)
    reaches = [_Reach.of(each) for each in sides]
    return {pair: _theirs(found.get(pair, []), reaches[pair[0]], reaches[pair[1]]) for pair in pairs}


def _overlapping(seen: Sequence[Side]) -> list[Pair]:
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


def _keys(commits: Commits, sides: Sequence[Side], pairs: list[Pair]) -> dict[Pair, str]:
    """For each pair whose merge can be remembered, a digest of all that decides it."""
    involved = {number: sides[number] for pair in pairs for number in pair}
    try:
        known = commits.circumstances({path for each in involved.values() for path in each.paths})
    except (VcsError, OSError):
        return {}
    digests = {
        number: forecasts.digest(known.general, side.snapshot, [*map(known.attributes.get, side.paths)])
        for number, side in involved.items()
        if known.unknown.isdisjoint(side.paths)
    }
    known_pairs = (pair for pair in pairs if pair[0] in digests and pair[1] in digests)
    return {(one, other): forecasts.digest(digests[one], digests[other]) for one, other in known_pairs}


def _merge_all(commits: Commits, sides: Sequence[Side], pairs: list[Pair]) -> dict[Pair, list[str]]:
    """Less the pairs that git cannot merge, such as those with no commit in common."""

    def merge(batch: list[Pair]) -> list[tuple[Pair, list[str]]]:
        try:
            found = commits.conflicts([(sides[one].snapshot, sides[other].snapshot) for one, other in batch])
        except VcsError:  # git stops at the first such pair
            return [each for pair in batch for each in merge([pair])] if len(batch) > 1 else []
        return list(zip(batch, found, strict=True))

    count = min(os.cpu_count() or 2, 8) + 1
    size = min(len(pairs) // count + 1, _BATCH)
    batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
    return dict(itertools.chain.from_iterable(threads.each(merge, batches, count)))


class _Reach(NamedTuple):
    paths: set[str]
    with_folders: set[str]
    behind: int

    @classmethod
    def of(cls, side: Side) -> "_Reach":
        return cls(set(side.paths), trees.folders(side.paths).union(side.paths), side.behind)


def _theirs(conflicts: list[str], one: _Reach, other: _Reach) -> tuple[str, ...]:
    """Where their bases differ, the merge also has conflicts between one task and the newer base."""

    def is_theirs(path: str) -> bool:
        is_shared = path in one.with_folders and path in other.with_folders
        return (path in one.paths or path in other.paths) and (is_shared or one.behind == other.behind)

    return tuple(filter(is_theirs, conflicts))
