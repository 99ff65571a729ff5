"""Saying that a slot would not commit as the main checkout does."""

import os
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.vcs.sharing import authorship


class Mismatch(NamedTuple):
    found: str
    command: str  # it gives every checkout of the clone the main one's settings


def of_slot(pool: SlotPool, path: str) -> Mismatch | None:
    """None if they agree, or if that cannot be told."""
    return _mismatch(pool, path, exists=True)


def of_future_slots(pool: SlotPool) -> Mismatch | None:
    """For a pool that has none to ask in."""
    place = pool.directory
    while not os.path.isdir(os.path.dirname(place)):  # git resolves a path that lacks only its last name
        place = os.path.dirname(place)
    if pool.config.worktree_path:
        return None
    return _mismatch(pool, place, exists=False)


def _mismatch(pool: SlotPool, path: str, *, exists: bool) -> Mismatch | None:
    if not (main := pool.repo):
        return None
    try:
        if not authorship.may_differ(pool.flavor, pool.repository.git_settings()):
            return None
        lacking = authorship.lacking(pool.flavor, main, path, exists=exists)
    except (TreewardError, OSError):
        return None
    if not lacking:
        return None
    setter = authorship.setter(pool.flavor, main)
    differences = "; ".join(
        f"{each.key} is {text.printable(each.instead) or 'unset'}, not {text.printable(each.value)}"
        for each in lacking
    )
    return Mismatch(
        f"a slot lacks settings that {text.short_path(main)} commits with: {differences}",
        " && ".join(text.command(*setter, each.key, each.value) for each in lacking),
    )
