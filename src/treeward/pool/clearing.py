"""Resetting and removing a checkout. Everything that destroys is here, each behind its rescue.

All of it runs under the slot's lock, and states its intent in the record before it touches anything.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from treeward import files, mounts, text, vcs
from treeward.errors import TreewardError, VcsError
from treeward.interop import treehouse
from treeward.pool import record as records
from treeward.pool import rescue, seeding
from treeward.pool.record import REMOVING, RESETTING, SAVING, Intent, Record
from treeward.pool.rescue import Entry, Manifest
from treeward.pool.site import Site, home
from treeward.pool.slot import Slot
from treeward.process import identity
from treeward.vcs import markers, trees
from treeward.vcs.protocol import Checkout, Inspection, NoRepository, Salvage

CACHE_SIZE = 10 << 20  # an ignored file or directory this large is taken for a cache
_SWEEPS = 8


class Ignored(NamedTuple):
    saved: list[str]
    dropped: dict[str, int]  # with sizes


def intend(slot: Slot, record: Record, stage: str, **details: str) -> Record:
    return slot.write(record._replace(intent=Intent(stage, identity.identify(os.getpid()), **details)))


class Clearing:
    """One reset or removal of one slot. `record` follows what has been written."""

    def __init__(self, site: Site, slot: Slot, record: Record, reason: str) -> None:
        self.site = site
        self.slot = slot
        self.record = record
        self.reason = reason
        self.entry = rescue.new_entry(site.rescues)

    def reset(
        self, checkout: Checkout, inspection: Inspection, target: str, *, in_place: bool = False
    ) -> None:
        """Leave the checkout clean at `target`. The caller then writes the record without its intent.

        `in_place` is for a slot that stays at its own HEAD, and leaves its seeds and commits to the next use.
        """
        before = self.record
        salvage = checkout.plan(inspection, target, inspection.head if in_place else before.base_commit)
        intact, edited = ([], []) if in_place else seeding.sort_out(before, checkout)
        salvage = salvage._replace(paths=trees.outermost([*salvage.paths, *edited]))
        if before.intent:
            salvage = self._without_our_own_changes(checkout, inspection, salvage, before.intent)
        if inspection.pristine and inspection.head == target and not (_worth_saving(salvage) or intact):
            checkout.reset(inspection, salvage, target)
        else:
            mounts.require_none(before.path, [*intact, *_mounts_in_reach(checkout, inspection)])
            self._save(checkout, inspection, salvage)
            self._intend(RESETTING, commit=target)
            trees.remove_files(before.path, intact)
            trees.remove_empty_parents(before.path, salvage.paths)
            try:
                checkout.reset(inspection, salvage, target)
            except VcsError as error:
                self._announce()
                raise VcsError(
                    f"{error}\nAll work is saved. The next pool command tries the reset again."
                ) from None
            self._verify(checkout, target)
        if not in_place:
            self.record = self.record._replace(seeds={}, start=target)
        self._announce()

    def set_aside(self, checkout: Checkout, paths: list[str]) -> None:
        """Rescue ignored files that something else is about to replace."""
        if paths:
            self._add(checkout, checkout.inspect(exclusive=True), paths)
            self._announce()

    def remove(self, checkout: Checkout, inspection: Inspection) -> None:
        mounts.require_none(self.record.path)
        salvage = checkout.plan(inspection, None, self.record.base_commit)
        paths = [*salvage.paths, *sort_ignored(self.record, checkout, inspection).saved]
        self._save(checkout, inspection, salvage._replace(paths=trees.outermost(paths)))
        self._delete()

    def remove_unseen(self) -> None:
        """Remove a checkout that is gone, or that cannot be inspected, in which case all of it is saved."""
        path = self.record.path
        names = sorted(set(os.listdir(path)) - {".git", ".jj"}) if os.path.lexists(path) else []
        empty = f"{self.slot.directory}/.treeward-empty"
        os.makedirs(empty, exist_ok=True)
        try:
            remains = None
            with suppress(NoRepository):
                remains = self.site.repository.remains(self.record.admin, empty)
            if remains:
                inspection = remains.inspect(exclusive=True)
                salvage = remains.plan(inspection, None, self.record.base_commit)
                self._save(remains, inspection, salvage._replace(paths=names))
            else:
                self._save(None, None, Salvage(names, [], 0, 0, None))
        finally:
            trees.remove_if_empty(empty)
        self._delete()

    def _delete(self) -> None:
        if not self.record.intent:
            self._intend(SAVING)
        if os.path.lexists(self.record.path):
            os.rename(self.record.path, _trash(self.record))
        self._intend(REMOVING)
        self._announce()
        finish_removal(self.site, self.slot, self.record)

    def _intend(self, stage: str, **details: str) -> None:
        earlier = self.record.intent or Intent(stage, None, rescue=self.entry.id)
        latest = self.entry.id if self.entry.exists() else earlier.rescue
        self.record = intend(self.slot, self.record, stage, rescue=latest, branch=earlier.branch, **details)

    def _save(self, checkout: Checkout | None, inspection: Inspection | None, salvage: Salvage) -> None:
        if not _worth_saving(salvage):
            return
        resumed = self.record.intent
        if not resumed:  # an unfinished reset must stay one
            self._intend(SAVING)
        try:
            self.entry.write(self._manifest(inspection, salvage))
            if checkout:
                checkout.preserve(salvage, self.entry.id, self.entry.directory)
            self.entry.take(self.record.path, salvage.paths)
        except (TreewardError, OSError) as error:
            with suppress(TreewardError, OSError):  # else the intent stays, for the next command
                undo_saving(self.site, self.record, self.entry)
                self.record = self.slot.write(self.record._replace(intent=resumed))
            cause = text.failure(error)
            raise TreewardError(
                f"cannot rescue slot {self.slot.name}, so nothing was reset: {cause}"
            ) from None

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

    def _add(self, checkout: Checkout, inspection: Inspection, paths: list[str]) -> None:
        if self.entry.exists():
            manifest = self.entry.read()
            self.entry.write(manifest._replace(paths=trees.outermost([*manifest.paths, *paths])))
        else:
            salvage = checkout.plan(inspection, inspection.head, inspection.head)._replace(paths=paths)
            self.entry.write(self._manifest(inspection, salvage))
            checkout.preserve(salvage, self.entry.id, self.entry.directory)
        self.entry.take(checkout.path, paths)
        trees.remove_empty_parents(checkout.path, paths)

    def _verify(self, checkout: Checkout, target: str) -> None:
        inspection = checkout.inspect(exclusive=True)
        for _ in range(_SWEEPS):
            if not inspection.untracked:
                break
            # These were hidden by ignore rules that have just gone.
            self._add(checkout, inspection, trees.outermost(checkout.loose_paths(inspection)))
            inspection = checkout.inspect(exclusive=True)
        if not inspection.pristine or inspection.head != target:
            # Trying again would change nothing, so the next command must not.
            self.record = self.slot.write(self.record._replace(intent=None))
            self._announce()
            found = text.some([*inspection.changed, *inspection.untracked]) or "HEAD"
            raise TreewardError(
                f"slot {self.slot.name} is still not clean after its reset: {found}. Something is writing "
                "there, or the files' line endings or filters do not match what is committed."
            )

    def _without_our_own_changes(
        self, checkout: Checkout, inspection: Inspection, salvage: Salvage, interrupted: Intent
    ) -> Salvage:
        """A half-done reset looks like work. Only what came after it needs saving."""
        leaves = [leaf for path in salvage.paths for leaf in trees.leaves(checkout.path, path)]
        ours = checkout.committed_among(leaves, [c for c in (inspection.head, interrupted.commit) if c])
        earlier = Entry(f"{self.site.rescues}/{interrupted.rescue}")
        saved = earlier.read() if interrupted.rescue and earlier.exists() else None
        paths = trees.cover(salvage.paths, set(leaves) - ours, [f"{path}/." for path in ours])
        commits = [commit for commit in salvage.commits if not saved or commit not in saved.commits]
        # Staged content cannot be told from a half-read tree, so it is saved unless it has just been.
        staged = 0 if saved and saved.state == json.loads(json.dumps(salvage.state)) else salvage.staged
        return salvage._replace(paths=paths, commits=commits, staged=staged, deleted=0)

    def _announce(self) -> None:
        if self.entry.exists():
            saved = rescue.summary(self.entry.read())
            root = os.path.dirname(self.site.home)
            flag = () if self.site.rescues == f"{home('', None)}/rescue" else ("--root", root)
            way_back = text.command("treeward", *flag, "rescue", "restore", self.entry.id)
            self.site.notify(f"Rescued {saved} from slot {self.slot.name}: {way_back}")


def users_lock(site: Site, record: Record) -> str:
    """Why the slot may not be removed, if its user has locked it with git. Else ""."""
    try:
        reason = site.repository.lock_reason(record.admin)
    except NoRepository:
        return ""
    if reason is None or reason == treehouse.FENCE_LABEL:
        return ""
    unlock = text.command("git", "worktree", "unlock", record.path)
    return f"it is locked against removal{reason and f' ({text.printable(reason)})'}; to allow it: {unlock}"


def _mounts_in_reach(checkout: Checkout, inspection: Inspection) -> list[str]:
    """A checkout would write through any that is not ignored."""
    points = mounts.inside(checkout.path)
    ignored = [path.rstrip("/") for path in checkout.ignored_paths(inspection)] if points else []
    return [point for point in points if not any(files.within(point, path) for path in ignored)]


def _worth_saving(salvage: Salvage) -> bool:
    return bool(salvage.paths or salvage.commits or salvage.staged or salvage.deleted)


def sort_ignored(record: Record, checkout: Checkout, inspection: Inspection) -> Ignored:
    """Which ignored files a removal saves, and which it takes for caches."""
    intact, edited = seeding.sort_out(record, checkout)
    copies, ignored = set(intact), Ignored(edited, {})
    for path in checkout.ignored_paths(inspection):
        place = f"{checkout.path}/{path}"
        if all(leaf in copies for leaf in trees.leaves(checkout.path, path)):
            continue
        size = trees.size(place)
        walk = () if os.path.islink(place) else os.walk(place)
        if size < CACHE_SIZE or any(markers.is_repository([*inner, *names]) for _, inner, names in walk):
            ignored.saved.append(path)
        else:
            ignored.dropped[path] = size
    # What only the task's own rules hide is more likely its results than a cache.
    base = record.base_commit or inspection.head
    caches = checkout.ignored_by(base, list(ignored.dropped)) if ignored.dropped and base else []
    hidden = [path for path in ignored.dropped if path not in caches]
    return Ignored([*ignored.saved, *hidden], {path: ignored.dropped[path] for path in caches})


def undo_saving(site: Site, record: Record, entry: Entry) -> None:
    if os.path.lexists(_trash(record)) and not os.path.lexists(record.path):
        os.rename(_trash(record), record.path)
    if not entry.exists():
        entry.delete()
    elif not entry.read().paths or (os.path.isdir(record.path) and entry.put_back(record.path)):
        drop(entry)
    else:
        site.notify(f"Some files of an interrupted rescue stay saved: treeward rescue show {entry.id}")


def drop(entry: Entry) -> None:
    manifest = entry.read()
    with suppress(NoRepository):
        vcs.reopen(manifest.flavor, manifest.store, None).unpin(entry.id)
    entry.delete()


def discard_unborn(site: Site, slot: Slot, record: Record) -> None:
    """Remove a slot whose first checkout never finished. Nobody was given it, so it holds no work."""
    if markers.slot_of(record.path) == slot.directory:
        os.rename(record.path, _trash(record))
    finish_removal(site, slot, record)


def finish_removal(site: Site, slot: Slot, record: Record) -> None:
    try:
        trees.remove(_trash(record))
    except PermissionError:  # a container has written there as root, say
        site.notify(f"Some files are not yours to delete. They are left in {text.short_path(_trash(record))}")
    with suppress(NoRepository), site.lock():
        site.repository.unregister(record.path, record.admin)
    slot.forget()


def _trash(record: Record) -> str:
    return f"{os.path.dirname(record.path)}/.removing-{record.admin}"
