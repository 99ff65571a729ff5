"""Finding the slots that a user has named."""

import os
from contextlib import suppress
from typing import NamedTuple

from treeward import config, files, text
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import holders
from treeward.pool import slot as slots
from treeward.pool.pool import Notify, SlotPool
from treeward.pool.recovery import recover
from treeward.pool.rescue import parked
from treeward.pool.slot import Slot, slot_at
from treeward.vcs import markers
from treeward.vcs.protocol import NoRepository


class IsParked(TreewardError):
    """The name is a parked task's."""


class Found(NamedTuple):
    pool: SlotPool
    slot: Slot


def find_all(target: str, root: str | None, notify: Notify) -> list[Found]:
    """Every slot of a pool, which `target` names by its directory, by a slot of it, or by its repository."""
    place = files.real_path(target)
    if inside := slots.recorded(place) or _imported_from(place):
        return [Found(SlotPool.of(slot, notify), slot) for slot in inside]
    if not os.path.isdir(place):
        raise TreewardError(f"{text.short_path(place)} is not a directory")
    pool = SlotPool.at(place, root, notify)
    return [*(Found(pool, slot) for slot, _ in pool.slots()), *_of_the_other_kind(pool)]


def _of_the_other_kind(pool: SlotPool) -> list[Found]:
    """Where git and jj share a repository, each has its own pool."""
    every = (slot for name in files.names_in(pool.home) for slot in slots.recorded(f"{pool.home}/{name}"))
    return [
        Found(SlotPool.of(slot, pool.notify), slot)
        for slot in every
        if (record := slot.peek()) and record.repo == pool.repo and record.flavor != pool.flavor
    ]


def _imported_from(directory: str) -> list[Slot]:
    """treehouse's clients go on naming their old pool, where the checkouts still are."""
    if not os.path.exists(f"{directory}/{treehouse.STATE_FILE}"):
        return []
    numbered = (each.directory for each in slots.numbered(directory))
    checkouts = (f"{place}/{name}" for place in numbered for name in files.names_in(place))
    return [slot for path in checkouts if markers.slot_of(path) and (slot := slot_at(path))]


def find_slot(word: str | None, root: str | None, notify: Notify, pool: SlotPool | None = None) -> Found:
    """The slot with that number, task or path. With no `word`, the one that the caller is in."""
    if word is None:
        inherited = config.variable("DIR")
        found = slot_at(os.getcwd())
        if found is None and not inherited:
            raise TreewardError(f"{_unmanaged(os.getcwd())}; name a slot, or run this inside one")
        return _with_pool(found, notify) if found else _by_path(inherited, root, notify)
    if word.isascii() and word.isdigit():
        if os.path.isdir(word) and (found := slot_at(word)) and found.directory == files.real_path(word):
            return _with_pool(found, notify)
        pool = pool or SlotPool.at(os.getcwd(), root, notify)
        recover.rebuild_lost_records(pool)
        return Found(pool, pool.slot_named(word))
    if not word:
        raise TreewardError("the slot's name is empty")
    if word.startswith(("/", ".", "~")):  # no branch starts so
        return _by_path(word, root, notify)
    with suppress(NoRepository, FileNotFoundError):
        pool = pool or SlotPool.at(os.getcwd(), root, notify)
    listed = pool.slots() if pool else []
    tasks = {holders.task_name(record.lease): slot for slot, record in listed if record and record.lease}
    if pool and word in tasks:
        return Found(pool, tasks[word])
    if pool and word in (resting := [each.name for each in parked.every(pool)]):
        advice = text.command("treeward", "resume", word)
        raise IsParked(f"{text.printable(word)} is parked, so it has no slot. To bring it back: {advice}")
    try:
        return _by_path(word, root, notify)
    except TreewardError as error:
        raise TreewardError(f"{error}{text.suggestion(word, [*tasks, *resting] if pool else [])}") from None


def _by_path(word: str, root: str | None, notify: Notify) -> Found:
    parent, name = os.path.split(os.path.abspath(os.path.expanduser(word)))
    # A link in a checkout's place must name that slot, and not whichever one it leads to.
    if (
        (beside := slot_at(parent))
        and (own := beside.peek())
        and files.same(own.path, f"{files.real_path(parent)}/{name}")
    ):
        return _with_pool(beside, notify)
    path = files.real_path(os.path.expanduser(word))
    found = slot_at(path)
    record = found and found.peek()
    # A mistyped name, typed inside a slot, must not come to mean that slot.
    if found and (os.path.lexists(path) or (record and record.path == path)):
        return _with_pool(found, notify)
    try:  # a checkout outside its pool, whose directory or marker is gone
        pool = SlotPool.at(os.getcwd(), root, notify)
    except (TreewardError, FileNotFoundError):
        raise TreewardError(_unmanaged(path)) from None
    for each, known in pool.slots():
        if known and known.path == path:
            return Found(pool, each)
    raise TreewardError(
        _unmanaged(path) if "/" in word else f"no worktree named {word!r}: {_unmanaged(path)}"
    )


def _with_pool(found: Slot, notify: Notify) -> Found:
    pool = SlotPool.of(found, notify)
    if found.peek() is None:
        recover.rebuild_lost_records(pool)
    return Found(pool, found)


def _unmanaged(path: str) -> str:
    advice = ". If treehouse made it, run `treeward import` in its clone" if "/.treehouse/" in path else ""
    return f"worktree {text.short_path(path)} is not managed by treehouse or treeward{advice}"
