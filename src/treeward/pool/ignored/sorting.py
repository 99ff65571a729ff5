"""Sorting a slot's ignored files by kind: what stays for the next holder, and what goes to the rescue."""

import json
import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

from treeward import files, mounts
from treeward.pool.ignored import seeding
from treeward.pool.ignored.caches import Caches
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import RECORD, Slot
from treeward.vcs import litter, markers, trees
from treeward.vcs.protocol import Checkout, Inspection

Inventory = dict[str, list[int]]  # files, with their signatures


class Ignored(NamedTuple):
    work: list[str]  # the holder's, so it goes to the rescue
    caches: list[str]
    prepared: list[str]  # files that a hook made and nobody has changed
    disposable: list[str]  # litter, and seeds as they were copied
    undone: bool  # something that a hook made is changed or gone, so the hook has to make it again


def sort(
    pool: SlotPool,
    slot: Slot,
    record: Record,
    checkout: Checkout,
    inspection: Inspection,
    *,
    deep: bool = True,
) -> Ignored:
    """`deep` also looks where git does not, which is needless in a slot that nobody has held since."""
    paths = [path.rstrip("/") for path in inspection.ignored]
    paths += checkout.unlisted_paths(inspection) if deep else []
    inventory = _read_inventory(slot)
    intact, edited = seeding.sort_out(record, checkout)
    outputs = (f"/{pattern}" for step in pool.config.steps for pattern in step.outputs or ())
    caches = Caches(checkout.path, [*pool.config.caches, *outputs], paths)
    sorter = _Sorter(checkout.path, caches, inventory or {}, intact)
    sorter.fixed = set(mounts.inside(checkout.path)) if paths else set()
    work = sorter.work_among(paths)
    if work and (needed := set(checkout.dependents()) - {""}):
        sorter.fixed |= needed
        work = sorter.work_among(paths)
    work = trees.outermost([*work, *edited])
    prepared = sorter.found[_PREPARED]
    # A slot from before inventories were kept cannot say what its hooks made.
    unknown = inventory is None and bool(work) and pool.config.has_hook("post_create")
    undone = unknown or len(prepared) < len(inventory or ())
    return Ignored(work, sorter.found[_CACHE], prepared, [*intact, *sorter.found[_LITTER]], undone)


def ignored_work(pool: SlotPool, slot: Slot, record: Record, checkout: Checkout) -> list[str]:
    """Each ignored file that is the holder's own."""
    work = sort(pool, slot, record, checkout, checkout.inspect(exclusive=True)).work
    return [leaf for path in work for leaf in trees.leaves(record.path, path)]


def without_caches(root: str, sorted_: Ignored) -> Ignored:
    """For when the caches go too. A repository inside one may hold commits that exist nowhere else."""
    work = list(sorted_.work)
    for cache in filter(lambda path: files.is_directory(f"{root}/{path}"), sorted_.caches):
        for directory, inner, names in os.walk(f"{root}/{cache}"):
            if markers.is_repository([*inner, *names]):
                work.append(os.path.relpath(directory, root))
                inner.clear()
    return sorted_._replace(work=trees.outermost(work), undone=True)


def remember_prepared(slot: Slot, root: str, after: Ignored, before: Iterable[str]) -> None:
    """Record what the hooks have just made: all that would be work, less the files from `before`."""
    made = {leaf for path in after.work for leaf in trees.leaves(root, path)}.difference(before)
    inventory = seeding.signatures(root, [*after.prepared, *made])
    if inventory != _read_inventory(slot):
        files.replace_file(_inventory_file(slot), json.dumps(inventory).encode())


def _inventory_file(slot: Slot) -> str:
    return f"{slot.directory}/{RECORD}.prepared"  # apart from the record, which every command reads


def _read_inventory(slot: Slot) -> Inventory | None:
    try:
        inventory = json.loads(files.read_bytes(_inventory_file(slot)) or b"")
    except ValueError:
        return None
    return inventory if isinstance(inventory, dict) else None


_CACHE, _PREPARED, _LITTER, _FIXED = range(4)


class _Sorter:
    def __init__(self, root: str, caches: Caches, inventory: Inventory, seeds: list[str]) -> None:
        self.fixed: set[str] = set()  # mount points, and what the clone's hooks or settings name
        self.found: list[list[str]] = []  # the paths of each kind that is not work
        self._root = root
        self._caches = caches
        self._inventory = inventory
        self._seeds = set(seeds)

    def work_among(self, paths: list[str]) -> list[str]:
        self.found = [[], [], [], []]
        work = []
        for path in paths:
            if self._caches.is_inside_one(path) and not path.endswith("/.git"):
                self.found[_CACHE].append(path)
            else:
                work += self._work_in(path)
        return work

    def _work_in(self, path: str) -> list[str]:
        place = f"{self._root}/{path}"
        try:
            kind = self._kind(path)
            mode = os.lstat(place).st_mode if kind is None else 0
            names = os.listdir(place) if stat.S_ISDIR(mode) else []
        except FileNotFoundError:
            return []
        except PermissionError:  # another user's, such as a database's volume
            return [path]
        if kind is not None:
            self.found[kind].append(path)
        if not stat.S_ISDIR(mode):  # a socket or a pipe holds nothing
            return [path] if stat.S_ISREG(mode) or stat.S_ISLNK(mode) else []
        before = list(map(len, self.found))
        work = [each for name in names for each in self._work_in(f"{path}/{name}")]
        grew = [kind for kind, count in enumerate(before) if len(self.found[kind]) > count]
        staying = _FIXED in grew or (set(grew) - {_LITTER} and not markers.is_repository(names))
        if staying or not work:
            return work
        for kind, count in enumerate(before):  # it moves whole, with its empty directories
            del self.found[kind][count:]
        return [path]

    def _kind(self, path: str) -> int | None:
        if path in self._seeds or (self.fixed and not self.fixed.isdisjoint([path, *trees.parents(path)])):
            return _FIXED
        if self._caches.is_cache(path):
            return _CACHE
        if path in self._inventory and self._inventory[path] == seeding.signature(f"{self._root}/{path}"):
            return _PREPARED
        return _LITTER if litter.is_litter(path) and os.path.isfile(f"{self._root}/{path}") else None
