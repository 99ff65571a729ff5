"""Copying somebody's work into a clean slot, and seeing it unharmed through the slot's set-up."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress

from treeward.pool.ignored import compiled, sorting
from treeward.pool.ignored.caches import is_stamp
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.rescue import times
from treeward.pool.rescue.originals import Originals
from treeward.pool.rescue.save import Rescuer
from treeward.pool.rescue.store import Notes
from treeward.pool.slot import Slot
from treeward.vcs import durable, trees
from treeward.vcs.protocol import Checkout, Inspection

Put = Callable[[list[str]], None]
_KIND = stat.S_IFDIR | stat.S_IFLNK | stat.S_IXUSR


class Filling:
    """`arrange` is given the slot, its checkout, and the function that copies paths from `source` into it.

    `origin` is the checkout that the work comes from. Without `exact`, set-up may leave other files changed.
    """

    def __init__(
        self,
        pool: SlotPool,
        source: str,
        arrange: Callable[[Slot, Checkout, Put], None],
        notes: Notes,
        origin: str = "",
        *,
        exact: bool = True,
    ) -> None:
        self.unreadable: list[str] = []
        self._pool, self._source, self._arrange = pool, source, arrange
        self._notes, self._origin, self._exact = notes, origin, exact
        self._written: list[str] = []

    def begin(self, slot: Slot, record: Record, checkout: Checkout) -> None:
        self._checkout, self._root = checkout, checkout.path
        self._rescuer = Rescuer(self._pool, slot, record, "set-up")
        self._originals = Originals(self._rescuer, checkout, self._source, "the slot's set-up")
        installed = set(self._notes.installed)
        self._arrange(
            slot, checkout, lambda paths: self._put([each for each in paths if each not in installed])
        )
        self._give_modes()
        self._before: Inspection = checkout.inspect(exclusive=False)
        times.renew(
            self._root, self._notes.newer | times.of_files(self._source, self._written), self._before.ignored
        )
        self._forget_other_builds(slot, record)
        deleted = (path for path, found in trees.look_at(self._root, self._before.changed) if not found)
        self._originals.note([*self._written, *deleted])

    def _forget_other_builds(self, slot: Slot, record: Record) -> None:
        """The slot's own stamps know nothing of the output that has come, nor its objects of the sources."""
        root, found = (
            self._root,
            sorting.sort(self._pool, slot, record, self._checkout, self._before, deep=False),
        )
        stamps = [path for path in (*found.prepared, *found.output) if is_stamp(path) and found.holders]
        stale = compiled.stale(root, compiled.among(root, found.caches), self._before.changed)
        going = [*stamps, *stale]
        trees.remove_files(root, trees.outside(going, self._written))

    def _give_modes(self) -> None:
        for path, mode in sorted(self._notes.modes.items(), reverse=True):
            place = f"{self._root}/{path}"
            with suppress(PermissionError):
                if stat.S_ISDIR(mode) and trees.occupant(self._root, path) is None:
                    os.makedirs(place)
                # The branch may have moved, and git would take another type or executable bit for a change.
                if trees.exists(self._root, path) and os.lstat(place).st_mode & _KIND == mode & _KIND:
                    os.chmod(place, stat.S_IMODE(mode))

    def _put(self, paths: list[str]) -> None:
        root, paths = self._root, trees.present(self._source, paths)
        # The slot is warm, so a cache or a hook's file may be in the way.
        self._rescuer.set_aside(self._checkout.untracked_among(trees.in_the_way(root, paths)))
        self._copy(paths)

    def _copy(self, paths: list[str]) -> None:
        root = self._root
        trees.open_way(root, paths)
        for path in paths:
            if occupant := trees.occupant(root, path):
                trees.remove(f"{root}/{occupant}")
            self._written.append(path)
            if not os.path.isdir(parent := os.path.dirname(f"{root}/{path}")):
                os.makedirs(parent)
            trees.copy(f"{self._source}/{path}", f"{root}/{path}", self.unreadable)
        # The source may be dropped next, and then these are the only copies.
        durable.sync_written(root, paths)

    def change_outputs(self) -> bool:
        """Once the steps have run, make the holder's changes to their outputs again. Whether it had any."""
        root, notes = self._root, self._notes
        for path in self._checkout.untracked_among(notes.uninstalled):
            if trees.exists(root, path):
                trees.open_way(root, [path])
                trees.remove(f"{root}/{path}")
        if paths := trees.present(self._source, notes.installed):
            self._copy(paths)
            self._follow_move(paths)
            times.renew(root, times.of_files(root, paths), [])
            self._originals.note(paths)
        return bool(paths or notes.uninstalled)

    def _follow_move(self, paths: list[str]) -> None:
        """A virtualenv's scripts and editable installs name their checkout, which is now another's."""
        if self._origin in ("", self._root):
            return
        old, new = re.compile(re.escape(os.fsencode(self._origin)) + rb"(?![\w.-])"), os.fsencode(self._root)
        for path, found in trees.walk(self._root, paths, files_only=True):
            place = f"{self._root}/{path}"
            if stat.S_ISLNK(found.st_mode) and old.match(target := os.fsencode(os.readlink(place))):
                os.unlink(place)
                os.symlink(old.sub(lambda _: new, target), place)
            elif stat.S_ISREG(found.st_mode):
                with suppress(PermissionError), open(place, "r+b") as file:
                    # A binary file's offsets would no longer hold.
                    if b"\0" not in (start := file.read(8192)) and old.search(content := start + file.read()):
                        file.seek(0)
                        file.write(old.sub(lambda _: new, content))
                        file.truncate()

    def mend(self) -> None:
        """Call after each part of the set-up, so that the next one sees the holder's own files."""
        if self._originals.put_back() and self._notes.installed:
            self._follow_move(self._notes.installed)
            self._originals.note(self._notes.installed)

    def finish(self) -> None:
        if self._exact:
            self._originals.take_back_the_rest(self._before)
        self._give_modes()

    def clear(self) -> None:
        """If nobody gets the slot after all. The source has it all, and half a copy may fill the disk."""
        for path in filter(lambda path: trees.exists(self._root, path), self._written):
            trees.remove(f"{self._root}/{path}")
