"""Saving a slot's work into a new rescue. It runs under the slot's lock, before a reset or a removal."""

import os
import stat
from contextlib import suppress

from treeward import files, text
from treeward.errors import TreewardError, WorkKept
from treeward.pool import activity
from treeward.pool import record as records
from treeward.pool.ignored import sorting
from treeward.pool.ignored.sorting import Ignored
from treeward.pool.pool import SlotPool, pools_home
from treeward.pool.record import Intent, LeaseRecord, Record, Stage
from treeward.pool.rescue import parked, store, times
from treeward.pool.rescue.store import Entry, Manifest, Notes
from treeward.pool.slot import Slot
from treeward.vcs import trees
from treeward.vcs.protocol import Checkout, Inspection, Salvage


class Rescuer:
    """Fills one rescue from one slot. `record` is always the slot's latest record."""

    def __init__(
        self, pool: SlotPool, slot: Slot, record: Record, reason: str, *, parks: bool = False
    ) -> None:
        """With `parks`, the rescue is made even if there is no work, and holds the slot's task."""
        self.pool = pool
        self.slot = slot
        self.record = record
        self.reason = reason
        self.parks = parks
        self.entry = store.new_entry(pool.rescues, parked.SUFFIX if parks else "")
        self.aside = store.new_entry(pool.rescues, store.SET_ASIDE)
        self.ignored_work: list[str] = []
        self._has_work = False  # among a parked task's ignored files

    def rescue(self, checkout: Checkout, paths: list[str]) -> None:
        """Rescue ignored files that something else is about to replace."""
        if paths:
            self.add(checkout, checkout.inspect(exclusive=True), paths)
            self.announce()

    def set_aside(self, paths: list[str]) -> None:
        """Move files to a rescue that expires, and of which nothing is said."""
        root = self.record.path
        if paths := trees.present(root, paths):
            foreign = trees.foreign_folders(root, paths)
            self.move_to(self.aside, trees.outside(paths, foreign))
            self.leave_behind(foreign)

    def move_to(self, entry: Entry, paths: list[str]) -> None:
        """Into an entry that has only files, which takes no call to git."""
        if paths:
            self.name_in(entry, paths)
            entry.take(self.record.path, paths, content=False)
            trees.remove_empty_parents(self.record.path, paths)

    def name_in(self, entry: Entry, paths: list[str]) -> None:
        named = trees.outermost([*(entry.read().paths if entry.exists() else ()), *paths])
        entry.write(self._manifest(None, Salvage(named, [], 0, 0, None)))

    def sort_ignored(self, checkout: Checkout, inspection: Inspection) -> Ignored:
        """For when the holder leaves. A parked task takes its output along, so for it that is work."""
        found = sorting.sort_fully(self.pool, self.slot, self.record, checkout, inspection, parks=self.parks)
        lease = self.record.lease
        if lease and lease.task.made and not self.parks:
            made = self.pool.upkeep().made_by_start_hook(self.record, found.work)
            found = found._replace(work=sorted(set(found.work) - set(made)), output=[*found.output, *made])
        return self.carried(found)

    def carried(self, found: Ignored) -> Ignored:
        if not self.parks:
            return found
        self._has_work |= bool(found.work)
        return found._replace(
            work=sorted(set(found.holders) - set(found.untrusted)), output=list(found.untrusted)
        )

    def intend(self, stage: Stage, **details: str) -> None:
        earlier = self.record.intent or Intent(stage, None, rescue=self.entry.id)
        latest = self.entry.id if self.entry.exists() else earlier.rescue
        self.record = self.slot.intend(self.record, stage, rescue=latest, branch=earlier.branch, **details)

    def save(
        self,
        checkout: Checkout | None,
        inspection: Inspection | None,
        salvage: Salvage,
        found: Ignored | None = None,
    ) -> list[str]:
        """Returns the folders that could not be moved, since they belong to another user."""
        foreign = trees.foreign_folders(self.record.path, salvage.paths)
        if foreign and self.parks:
            take = text.command(
                "sudo", "chown", "-R", str(os.geteuid()), *(f"{self.record.path}/{each}" for each in foreign)
            )
            raise WorkKept(
                f"not parked: {text.some(foreign)} is another user's, so it could not come back.\n"
                f"To make it yours: {take}"
            )
        movable = [path for path in salvage.paths if not any(files.within(path, each) for each in foreign)]
        salvage = salvage._replace(paths=movable)
        if not (self.parks or worth_saving(salvage) or (inspection.leftovers if inspection else checkout)):
            return foreign
        resumed = self.record.intent
        if not resumed:  # an unfinished reset must stay one
            self.intend(Stage.SAVING)
        try:
            self.entry.write(self._manifest(inspection, salvage))
            if checkout and inspection:
                checkout.copy_leftovers(inspection, self.entry.metadata)
                checkout.preserve(salvage, self.entry.id, self.entry.directory)
            elif checkout:
                checkout.save_unread(f"{self.entry.directory}/registration")
            if inspection and found and (found.work or self.parks):
                self._write_notes(inspection, found)
            self.entry.take(self.record.path, salvage.paths)
            if self.parks and inspection and self.record.lease:
                self._park(self.record.lease, inspection)
        except (TreewardError, OSError) as error:
            with suppress(TreewardError, OSError):  # else the intent stays, for the next command
                undo_saving(self.pool, self.record, self.entry)
                self.record = self.slot.write(self.record._replace(intent=resumed))
            cause = text.failure(error)
            raise TreewardError(
                f"cannot rescue slot {self.slot.name}, so nothing was reset: {cause}"
            ) from None
        return foreign

    def _write_notes(self, inspection: Inspection, found: Ignored) -> None:
        newer = times.newer_than(self.record.path, found.work, inspection.ignored)
        notes = Notes(newer=newer)
        if self.parks:
            modes = _unusual_modes(self.record.path, {*found.caches, *found.holders})
            notes = Notes(list(found.installed), list(found.uninstalled), newer, modes, not self._has_work)
        self.entry.write_notes(notes)

    def _park(self, lease: LeaseRecord, inspection: Inspection) -> None:
        record, saved, agents = self.record, self.entry.files, activity.directory(self.slot.directory)
        for name in files.names_in(agents):
            trees.duplicate(
                f"{agents}/{name}", f"{activity.directory(self.entry.directory)}/{name}", link=False
            )
        new = [leaf for path in inspection.untracked for leaf in trees.leaves(saved, path.rstrip("/"))]
        ignored = set(trees.among(new, (path.rstrip("/") for path in inspection.ignored)))
        changed = [*inspection.changed, *(leaf for leaf in new if leaf not in ignored)]
        parked.Parked(
            entry=self.entry,
            lease=lease,
            store=record.store,
            base=record.base,
            head=inspection.head,
            changed=changed,
            slot=self.slot.directory,
            port=record.port,
            time=records.now(),
        ).write()

    def leave_behind(self, foreign: list[str]) -> None:
        """Only its owner can move a folder, but we can move the one that holds it, and make that again."""
        for path in filter(lambda path: trees.exists(self.record.path, path), foreign):
            parent, name = os.path.split(f"{self.record.path}/{path}")
            aside = f"{os.path.dirname(self.record.path)}/left-{os.urandom(4).hex()}"
            os.rename(parent, aside)
            os.mkdir(parent)
            for each in sorted(set(os.listdir(aside)) - {name}, key=lambda each: each != ".git"):
                with suppress(PermissionError):  # it is another such folder
                    os.rename(f"{aside}/{each}", f"{parent}/{each}")
            left = text.some([text.short_path(f"{aside}/{each}") for each in sorted(os.listdir(aside))])
            self.pool.notify(f"Another user's files cannot go to the rescue. They are now in {left}")

    def _manifest(self, inspection: Inspection | None, salvage: Salvage) -> Manifest:
        record = self.record
        return Manifest(
            time=records.now(),
            reason=self.reason,
            slot=self.slot.name,
            path=record.path,
            holder=record.lease.holder if record.lease else "",
            flavor=record.flavor,
            store=record.store,
            repo=record.repo,
            base=record.base,
            head=inspection.head if inspection else "",
            branch=inspection.branch if inspection else "",
            **salvage._asdict(),
        )

    def add(self, checkout: Checkout, inspection: Inspection, paths: list[str]) -> None:
        if self.entry.exists():
            manifest = self.entry.read()
            self.entry.write(manifest._replace(paths=trees.outermost([*manifest.paths, *paths])))
        else:
            salvage = checkout.plan(inspection, inspection.head, inspection.head)._replace(paths=paths)
            self.entry.write(self._manifest(inspection, salvage))
            checkout.preserve(salvage, self.entry.id, self.entry.directory)
        self.entry.take(checkout.path, paths)
        trees.remove_empty_parents(checkout.path, paths)

    def announce(self) -> None:
        if self.entry.exists() and not self.parks:
            manifest = self.entry.read()
            named = text.some(manifest.paths)
            if self.ignored_work:
                named += "; to let build output stay in the slot, add it to `caches` in treeward.toml"
            root = os.path.dirname(self.pool.home)
            flag = () if self.pool.rescues == f"{pools_home('', None)}/rescue" else ("--root", root)
            way_back = text.command("treeward", *flag, "rescue", "restore", self.entry.id)
            saved = f"{self.entry.summary(manifest)} from slot {self.slot.name}{named and f' ({named})'}"
            self.pool.notify(f"Rescued {saved}: {way_back}")


def _unusual_modes(root: str, passed_over: set[str]) -> dict[str, int]:
    folder = os.stat(root).st_mode & 0o777
    usual = {stat.S_IFDIR | folder, stat.S_IFREG | folder, stat.S_IFREG | folder & 0o666}
    modes = {path: found.st_mode for path, found in trees.walk_checkout(root, passed_over)}
    filled = {path.rpartition("/")[0] for path in modes}
    return {
        path: mode
        for path, mode in modes.items()
        if (stat.S_ISDIR(mode) and path not in filled and _is_empty(f"{root}/{path}"))
        or (mode & ~stat.S_ISGID not in usual and stat.S_IFMT(mode) in (stat.S_IFDIR, stat.S_IFREG))
    }


def _is_empty(directory: str) -> bool:
    return os.access(directory, os.R_OK) and not files.names_in(directory)


def worth_saving(salvage: Salvage) -> bool:
    return bool(salvage.paths or salvage.commits or salvage.staged or salvage.deleted)


def undo_saving(pool: SlotPool, record: Record, entry: Entry) -> None:
    if os.path.lexists(record.trash) and not os.path.lexists(record.path):
        os.rename(record.trash, record.path)
    if not entry.exists():
        entry.delete()
    elif not entry.read().paths or (os.path.isdir(record.path) and entry.put_back(record.path)):
        store.drop_all([store.Rescue(entry, entry.read())])
    else:
        pool.notify(f"Some files of an interrupted rescue stay saved: treeward rescue show {entry.id}")
