"""Keeping a holder's files through a hook, a step or a check, which may write anywhere."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool import trash
from treeward.pool.ignored import seeding, sorting
from treeward.pool.ignored.caches import is_stamp
from treeward.pool.record import Stage
from treeward.pool.rescue import store, times
from treeward.pool.rescue.save import Rescuer
from treeward.pool.rescue.store import Entry
from treeward.process import residents
from treeward.vcs import durable, trees
from treeward.vcs.protocol import Checkout, Inspection

_LARGEST_SETTINGS = 1 << 20


class Originals:
    """Notes files in a checkout, of which the directory `source` has copies, and later puts them back.

    `culprit` names what runs meanwhile, in messages. What it wrote in their place is set aside.
    """

    def __init__(self, rescuer: Rescuer, checkout: Checkout, source: str, culprit: str) -> None:
        self._rescuer, self._checkout, self._root = rescuer, checkout, checkout.path
        self._source = source
        self._culprit = culprit
        self._tops: set[str] = set()
        self._noted: dict[str, os.stat_result] = {}
        self._in_use: set[str] = set()
        self._mentioned: set[str] = set()
        self.quiet = False
        self.allows_additions = False  # at the end of a file, which loses nothing

    def note(self, paths: Iterable[str]) -> None:
        """A path that is missing is noted as missing."""
        new = trees.outermost(paths)
        self._tops = set(trees.outermost([*self._tops, *new]))
        self._noted |= (found := self._look(new))
        self._in_use |= self._units_in_use(found)
        seeding.wait_for_tick(self._root)

    def _look(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        present = trees.present(self._root, paths)
        found = trees.walk(self._root, present, lambda path: path.endswith("/__pycache__"))
        # An old process id that was put back could get a stranger killed.
        return {path: each for path, each in found if _is_copied(each) and not path.endswith(".pid")}

    def _unit(self, path: str) -> str:
        """Files that stand or fall together: a folder, or a database with its companions."""
        return sorting.database_of(next((each for each in trees.parents(path) if each in self._tops), path))

    def _units_in_use(self, found: dict[str, os.stat_result]) -> set[str]:
        """A container's server may be out of our sight, but then its files are another user's."""
        owner = os.stat(self._root).st_uid
        foreign = (path for path, each in found.items() if each.st_uid != owner)
        return {self._unit(path) for path in (*foreign, *residents.being_written(found))}

    def put_back(self) -> list[str]:
        """Returns what was written again."""
        watched = {*self._tops, *self._companions()}
        now = self._look(watched)
        damaged = [path for path, was in self._noted.items() if self._differs(path, was, now.get(path))]
        damaged += (top for top in watched if top in now and top not in self._noted)
        if not damaged:
            return []
        units = set(map(self._unit, damaged))
        # Changing a server's files under it would corrupt them.
        if busy := {each for each in units & (self._in_use | self._units_in_use(now)) if each in now}:
            self._leave(busy)
        if units := units - busy:
            intruders = (path for path in now if path not in self._noted)
            paths = trees.outermost(path for path in (*damaged, *intruders) if self._unit(path) in units)
            self._replace(paths, sorted(units))
        return sorted(units)

    def _companions(self) -> Iterator[str]:
        """The files that would make a database of a noted one. Listing is quicker than trying each name."""
        for folder in ("", *trees.folders(self._tops)):
            with suppress(OSError):
                names = (
                    name for name in os.listdir(f"{self._root}/{folder}") if name.endswith(sorting.COMPANIONS)
                )
                paths = [os.path.join(folder, name) for name in names]
                yield from (path for path in paths if sorting.database_of(path) in self._tops)

    def as_noted(self, paths: Iterable[str]) -> list[str]:
        """After `put_back`: less those that were left to a running program."""
        return [path for path in paths if path in self._noted]

    def _differs(self, path: str, was: os.stat_result, now: os.stat_result | None) -> bool:
        if now is None or stat.S_ISDIR(was.st_mode):
            return now is None or not stat.S_ISDIR(now.st_mode)
        if (was.st_ino, was.st_mtime_ns, was.st_ctime_ns) == (now.st_ino, now.st_mtime_ns, now.st_ctime_ns):
            return False
        with suppress(FileNotFoundError, PermissionError):
            copy, place = f"{self._source}/{path}", f"{self._root}/{path}"
            if self.allows_additions and stat.S_ISREG(now.st_mode) and now.st_size < _LARGEST_SETTINGS:
                return not (files.read_bytes(place) or b"").startswith(files.read_bytes(copy) or b"")
            return not trees.is_same(copy, place)
        return False  # it could not be copied, so there is nothing to put back

    def _leave(self, units: set[str]) -> None:
        pool, paths = self._rescuer.pool, [top for top in self._tops if self._unit(top) in units]
        entry = store.new_entry(pool.rescues, store.SET_ASIDE)
        self._rescuer.name_in(entry, paths)
        _copy(self._source, entry.files, paths)
        self._tops.difference_update(paths)
        self._noted = {path: self._noted[path] for path in trees.among(self._noted, self._tops)}
        if not self.quiet:
            pool.notify(
                f"A running program has changed {text.some(sorted(units))}, which stays as it is. "
                f"A copy from before {self._culprit} is in {text.short_path(entry.files)}"
            )

    def _replace(self, paths: list[str], units: list[str]) -> None:
        root, rescuer, checkout = self._root, self._rescuer, self._checkout
        seen = checkout.inspect(exclusive=False)
        built = sorting.sort(rescuer.pool, rescuer.slot, rescuer.record, checkout, seen).output
        stamps = [path for path in built if is_stamp(path) and path not in self._noted]
        rescuer.aside = store.new_entry(rescuer.pool.rescues, store.SET_ASIDE)
        rescuer.set_aside(
            trees.outermost([*filter(None, (trees.occupant(root, each) for each in paths)), *stamps])
        )
        _copy(self._source, root, [path for path in paths if path in self._noted])
        written = [self._noted[path] for path in trees.among(self._noted, paths)]
        first = min((each.st_ctime_ns for each in written), default=None)
        if first is not None:
            ignored = checkout.inspect(exclusive=False).ignored
            own = {
                path: each.st_mtime_ns for path, each in self._noted.items() if not stat.S_ISDIR(each.st_mode)
            }
            later = {path: own[path] for path in own if self._noted[path].st_ctime_ns >= first}
            times.renew(root, times.since(root, first, ignored) | later, ignored)
        self._noted = {}
        self.note(self._tops)
        if not (self.quiet or self._mentioned.issuperset(units)):
            self._mentioned.update(units)
            aside = rescuer.aside
            theirs = f" The other version is in {text.short_path(aside.files)}" if aside.exists() else ""
            rescuer.pool.notify(f"Put {text.some(units)} back as before {self._culprit}.{theirs}")

    def take_back_the_rest(self, before: Inspection) -> None:
        """Undo changes to files that were as committed, and set aside new files that are not ignored."""
        seen = self._checkout.inspect(exclusive=False)
        changed = set(seen.changed).difference(before.changed, self._tops)
        changed = {path for path in changed if not trees.is_directory(self._root, path)}
        loose = (path.rstrip("/") for path in self._checkout.loose_paths(seen))
        new = list(times.of_files(self._root, loose))
        known = (path.rstrip("/") for path in before.untracked)
        self._rescuer.set_aside(sorted(changed | set(new).difference(trees.among(new, known))))
        if changed:
            self._checkout.revert(seen, changed)


def _is_copied(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode) or stat.S_ISDIR(found.st_mode)


def _copy(source: str, destination: str, paths: Iterable[str]) -> None:
    present = trees.present(source, paths)
    trees.open_way(destination, present)
    for path in present:
        os.makedirs(os.path.dirname(f"{destination}/{path}"), exist_ok=True)
        with suppress(FileNotFoundError):  # a running program has just removed it
            trees.copy(f"{source}/{path}", f"{destination}/{path}", [])
    durable.sync_written(destination, present)


def copy_into(entry: Entry, rescuer: Rescuer, paths: list[str]) -> None:
    """The entry is a rescue like any other, so that the copies outlast a crash."""
    if not paths:
        return
    # Until its copies are whole, it has a name that expires.
    filling = entry if entry.exists() else store.new_entry(rescuer.pool.rescues, store.SET_ASIDE)
    try:
        rescuer.name_in(filling, paths)
        _copy(
            rescuer.record.path,
            filling.files,
            (path for path in paths if not trees.exists(entry.files, path)),
        )
        os.rename(filling.directory, entry.directory)
    except OSError as error:
        raise TreewardError(
            f"cannot keep a copy of {text.some(paths)} while commands run there: {text.failure(error)}. "
            "Make room, or add what can be made again to `caches` in treeward.toml."
        ) from None
    finally:
        if filling != entry:
            filling.delete()
    durable.sync_all([rescuer.pool.rescues])


def recover(entry: Entry, rescuer: Rescuer) -> None:
    """After a crash. The holder may have worked on since, so only what is missing goes back."""
    root = rescuer.record.path
    if not entry.exists():
        return
    before = times.of_files(entry.files, entry.read().paths)
    entry.put_back(root)
    left = times.of_files(entry.files, entry.read().paths)
    times.renew(root, {path: before[path] for path in before.keys() - left.keys()}, [])
    differing = (
        path
        for path in left
        if not (trees.exists(root, path) and trees.is_same(f"{entry.files}/{path}", f"{root}/{path}"))
    )
    if names := text.some(sorted(differing)):
        restore = text.command("treeward", "rescue", "show", entry.id)
        rescuer.pool.notify(
            f"An interrupted command may have changed {names}. The earlier version is saved: {restore}"
        )
    else:
        entry.delete()


@contextmanager
def kept(
    rescuer: Rescuer,
    checkout: Checkout,
    culprit: str,
    besides: Iterable[str] = (),
    *,
    allows_additions: bool = False,
) -> Iterator[None]:
    """After this block, all of the holder's files are as they were before it, `besides` those."""
    before = checkout.inspect(exclusive=False)
    found = sorting.sort_fully(rescuer.pool, rescuer.slot, rescuer.record, checkout, before)
    edited = (path for path in before.changed if not trees.is_directory(checkout.path, path))
    paths = sorted(
        set(trees.outermost([*edited, *checkout.loose_paths(before), *found.holders])) - set(besides)
    )
    entry = store.new_entry(rescuer.pool.rescues)
    originals = Originals(rescuer, checkout, entry.files, culprit)
    originals.allows_additions = allows_additions
    originals.note(paths)
    rescuer.slot.intend(rescuer.record, Stage.KEEPING, rescue=entry.id)
    copy_into(entry, rescuer, paths)
    try:
        yield
    finally:
        originals.put_back()
        originals.take_back_the_rest(before)
        entry.delete()
        trash.empty(rescuer.pool, rescuer.record.staging)  # Ctrl-C may have stopped a step's copy there
        rescuer.slot.write(rescuer.record)
