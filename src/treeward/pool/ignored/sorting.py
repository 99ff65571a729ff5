"""Sorting a slot's ignored files by kind: what stays for the next holder, and what leaves with this one."""

import json
import os
import stat
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from treeward import files, mounts
from treeward.pool.ignored import seeding
from treeward.pool.ignored.caches import Caches, is_stamp, stamps_within
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import RECORD, Slot
from treeward.vcs import litter, markers, trees
from treeward.vcs.protocol import Checkout, Inspection

COMPANIONS = ("-wal", "-shm", "-journal")  # SQLite's, which make sense only with their own database
Inventory = dict[str, list[int]]  # files, with their signatures


class Ignored(NamedTuple):
    work: list[str]  # the holder's, so it goes to the rescue
    output: list[str]  # probably what the holder built, so it is set aside
    caches: list[str]
    prepared: list[str]  # files that a hook made and nobody has changed
    disposable: list[str]  # litter, and seeds as they were copied
    undone: bool  # something that a hook made is changed or gone, so the hook has to make it again
    installed: Sequence[str] = ()  # the part of `output` that lies in steps' outputs
    uninstalled: Sequence[str] = ()  # and what the holder has deleted there
    untrusted: Sequence[
        str
    ] = ()  # the stamps in `output` that may vouch for a cache, which others will change

    @property
    def holders(self) -> list[str]:
        return trees.outermost([*self.work, *self.output])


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
    root, paths = checkout.path, [path.rstrip("/") for path in inspection.ignored]
    paths += checkout.unlisted_paths(inspection) if deep else []
    inventory = _read_inventory(slot)
    intact, edited = seeding.sort_out(record, checkout)
    outputs = (f"/{pattern}" for step in pool.config.steps for pattern in step.outputs or ())
    sorter = _Sorter(root, Caches(root, [*pool.config.caches, *outputs], paths), inventory or {}, intact)
    sorter.fixed = set(mounts.inside(root)) if paths else set()
    found = sorter.sort(paths)
    if (found[_Kind.WORK] or found[_Kind.OUTPUT]) and (needed := set(checkout.dependents()) - {""}):
        sorter.fixed |= needed
        found = sorter.sort(paths)
    rebuilt = seeding.in_copied_caches(record, edited)
    work = [*found[_Kind.WORK], *(path for path in edited if path not in rebuilt)]
    output = [*found[_Kind.OUTPUT], *rebuilt]
    changed = (inventory or {}).keys() - found[_Kind.PREPARED]
    # A slot from before inventories were kept cannot say what its hooks made.
    unknown = inventory is None and bool(work or output) and pool.config.has_hook("post_create")
    staying = {*found[_Kind.PREPARED], *intact}
    if staying and (changed or work or output):
        # A hook's folder, or a database, is of no use in halves, so it goes whole with whoever changed it.
        work += _databases(work, staying)
        output += _databases(output, staying)
        staying.difference_update(work, output)
        rest = staying.difference(intact)
        built = set(filter(sorter.is_built, rest))
        if changed or any(map(is_stamp, output)):
            output += built
        folders = {parent for path in changed for parent in trees.parents(path)}.intersection(paths)
        work += trees.among(rest - built, folders)
        if any(map(is_stamp, output)):
            output += rest.difference(work, built, paths)  # any folder may be what it vouches for
        staying.difference_update(work, output)
    prepared = [path for path in found[_Kind.PREPARED] if path in staying]
    disposable = [*(path for path in intact if path in staying), *found[_Kind.LITTER]]
    undone = unknown or len(prepared) < len(inventory or ())
    return Ignored(
        trees.outermost(work), trees.outermost(output), found[_Kind.CACHE], prepared, disposable, undone
    )


def _databases(leaving: list[str], among: Collection[str]) -> list[str]:
    """The files `among` those that are of one database with a file that is leaving."""
    names = {database_of(path) for path in leaving}
    return [path for name in names for each in ("", *COMPANIONS) if (path := name + each) in among]


def database_of(path: str) -> str:
    return next((path.removesuffix(each) for each in COMPANIONS if path.endswith(each)), path)


def sort_fully(
    pool: SlotPool,
    slot: Slot,
    record: Record,
    checkout: Checkout,
    inspection: Inspection,
    *,
    parks: bool = False,
) -> Ignored:
    """`sort`, which also looks through the steps' outputs for what the holder has changed."""
    root, found = record.path, sort(pool, slot, record, checkout, inspection)
    if pool.config.steps:
        from treeward.pool.steps import changes

        changed, deleted = changes.find(pool, slot, record, checkout, inspection, parks=parks)
        changed = trees.outermost([*changed, *_databases(found.holders, set(found.caches))])
        found = found._replace(
            work=trees.outermost([*found.work, *repositories_in(root, changed)]),
            output=trees.outermost([*found.output, *changed]),
            installed=changed,
            uninstalled=deleted,
        )
    if stamps := list(filter(is_stamp, found.output)):
        known = Caches(root, [], (path.rstrip("/") for path in inspection.ignored))
        if pool.config.caches or not all(known.includes(path) for path in found.caches):
            return found._replace(untrusted=stamps)
    return found


def holders_files(pool: SlotPool, slot: Slot, record: Record, checkout: Checkout) -> list[str]:
    """Each ignored file that is the holder's own."""
    paths = sort(pool, slot, record, checkout, checkout.inspect(exclusive=True)).holders
    return [leaf for path in paths for leaf in trees.leaves(record.path, path)]


def repositories_in(root: str, paths: Iterable[str]) -> list[str]:
    """Wherever a repository is, it may hold commits that exist nowhere else."""
    found = []
    for path in filter(lambda path: files.is_directory(f"{root}/{path}"), paths):
        for directory, inner, names in os.walk(f"{root}/{path}"):
            if markers.is_repository([*inner, *names]):
                found.append(os.path.relpath(directory, root))
                inner.clear()
    return found


def without_caches(root: str, sorted_: Ignored) -> Ignored:
    """For when the caches go too."""
    work = trees.outermost([*sorted_.work, *repositories_in(root, sorted_.caches)])
    return sorted_._replace(work=work, undone=True)


def remember_prepared(slot: Slot, root: str, after: Ignored, before: Iterable[str]) -> None:
    """Record what the hooks have just made: all that would be the holder's, less the files from `before`."""
    earlier, own = _read_inventory(slot), set(before)
    made = {leaf for path in after.holders for leaf in trees.leaves(root, path)} - own
    # A hook's file that the holder has changed stays listed, so that the hook is told to make it again.
    changed: Inventory = {path: [] for path in own.intersection(earlier or ())}
    inventory = changed | seeding.signatures(root, [*after.prepared, *made])
    if inventory != earlier:
        files.replace_file(_inventory_file(slot), json.dumps(inventory).encode())


def renew_signatures(slot: Slot, root: str, prepared: list[str]) -> None:
    """For hooks' files that treeward has put back as they were."""
    inventory = _read_inventory(slot) or {}
    if (renewed := inventory | seeding.signatures(root, prepared)) != inventory:
        files.replace_file(_inventory_file(slot), json.dumps(renewed).encode())


def _inventory_file(slot: Slot) -> str:
    return f"{slot.directory}/{RECORD}.prepared"  # apart from the record, which every command reads


def _read_inventory(slot: Slot) -> Inventory | None:
    try:
        inventory = json.loads(files.read_bytes(_inventory_file(slot)) or b"")
    except ValueError:
        return None
    return inventory if isinstance(inventory, dict) else None


class _Kind(Enum):
    WORK = auto()
    OUTPUT = auto()
    CACHE = auto()
    PREPARED = auto()
    LITTER = auto()
    FIXED = auto()


class _Sorter:
    def __init__(self, root: str, caches: Caches, inventory: Inventory, seeds: list[str]) -> None:
        self.fixed: set[str] = set()  # mount points, and what the clone's hooks or settings name
        self._root = root
        self._caches = caches
        self._inventory = inventory
        self._seeds = set(seeds)

    def sort(self, paths: list[str]) -> dict[_Kind, list[str]]:
        found: dict[_Kind, list[str]] = {kind: [] for kind in _Kind}
        for path in paths:
            if self._caches.is_inside_one(path) and not path.endswith("/.git"):
                found[_Kind.CACHE].append(path)
                continue
            in_output = self._caches.is_inside_output(path) and not path.endswith("/.git")
            for kind, part in self._parts(path, in_output):
                found[kind].append(part)
        for path in stamps_within(self._root, found[_Kind.CACHE]):
            if not self._is_fixed(path):
                found[_Kind.PREPARED if self._is_prepared(path) else _Kind.OUTPUT].append(path)
        return found

    def _parts(self, path: str, in_output: bool) -> list[tuple[_Kind, str]]:
        place = f"{self._root}/{path}"
        try:
            if kind := self._kind(path):
                return [(kind, path)]
            mode = os.lstat(place).st_mode
            names = os.listdir(place) if stat.S_ISDIR(mode) else []
        except FileNotFoundError:
            return []
        except PermissionError:  # another user's, such as a database's volume
            return [(_Kind.WORK, path)]
        is_repository = markers.is_repository(names)
        is_output = (in_output or self._caches.is_output(path)) and not is_repository
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):  # a socket or a pipe holds nothing
            return [(_Kind.OUTPUT if is_output else _Kind.WORK, path)]
        parts = [part for name in names for part in self._parts(f"{path}/{name}", is_output)]
        kinds = {kind for kind, _ in parts} - {_Kind.LITTER}
        # A folder moves whole, with its empty directories, unless something in it has another way to go.
        if kinds == {_Kind.OUTPUT}:
            return [(_Kind.OUTPUT, path)]
        carried = set(_Kind) - {_Kind.FIXED} if is_repository else {_Kind.WORK, _Kind.OUTPUT}
        return [(_Kind.WORK, path)] if _Kind.WORK in kinds and kinds <= carried and not is_output else parts

    def _kind(self, path: str) -> _Kind | None:
        if self._is_fixed(path):
            return _Kind.FIXED
        if self._caches.is_cache(path):
            return _Kind.CACHE
        if self._is_prepared(path):
            return _Kind.PREPARED
        return _Kind.LITTER if litter.is_litter(path) and os.path.isfile(f"{self._root}/{path}") else None

    def is_built(self, path: str) -> bool:
        return self._caches.is_inside_output(path) or self._caches.is_output(path)

    def _is_fixed(self, path: str) -> bool:
        return path in self._seeds or bool(
            self.fixed and self.fixed.intersection([path, *trees.parents(path)])
        )

    def _is_prepared(self, path: str) -> bool:
        return path in self._inventory and self._inventory[path] == seeding.signature(f"{self._root}/{path}")
