"""Resetting and removing a checkout. Everything that destroys is here, each behind its rescue.

All of it runs under the slot's lock, and states its intent in the record before it touches anything.
"""

import errno
import json
import os
from contextlib import suppress

from treeward import files, mounts, text
from treeward.errors import TreewardError, VcsError
from treeward.interop import treehouse
from treeward.pool import record as records
from treeward.pool.ignored import sorting
from treeward.pool.ignored.sorting import Ignored
from treeward.pool.pool import SlotPool, pools_home
from treeward.pool.record import REMOVING, RESETTING, SAVING, Intent, Record
from treeward.pool.rescue import store
from treeward.pool.rescue.store import Entry, Manifest
from treeward.pool.slot import Slot
from treeward.pool.verdict import DAMAGED, Verdict
from treeward.process import identity
from treeward.vcs import markers, trees
from treeward.vcs.protocol import LEASE_LOCK, Checkout, Inspection, NoRepository, Salvage, Unsuitable

_SWEEPS = 8


def intend(slot: Slot, record: Record, stage: str, **details: str) -> Record:
    return slot.write(record._replace(intent=Intent(stage, identity.identify(os.getpid()), **details)))


class Clearing:
    """One reset or removal of one slot. `record` follows what has been written."""

    def __init__(self, pool: SlotPool, slot: Slot, record: Record, reason: str) -> None:
        self.pool = pool
        self.slot = slot
        self.record = record
        self.reason = reason
        self.entry = store.new_entry(pool.rescues)
        self._ignored_work: list[str] = []

    def reset(
        self,
        checkout: Checkout,
        inspection: Inspection,
        target: str,
        *,
        in_place: bool = False,
        found: Ignored | None = None,
    ) -> None:
        """Leave the checkout clean at `target`. The caller then writes the record without its intent.

        `in_place` is for a slot that stays at its own HEAD. `found` saves sorting the ignored files again.
        """
        before = self.record
        salvage = checkout.plan(inspection, target, inspection.head if in_place else before.base_commit)
        found = found or self._sort(checkout, inspection)
        self._ignored_work += found.work
        salvage = salvage._replace(paths=trees.outermost([*salvage.paths, *found.work]))
        if before.intent:
            salvage = self._without_our_own_changes(checkout, inspection, salvage, before.intent)
        if found.undone or (inspection.leftovers and self.pool.config.has_hook("post_create")):
            self.record = self.record._replace(ready=False)
        safe = [before.base_commit, "" if in_place else target, *salvage.commits]
        untouched = not (_worth_saving(salvage) or found.disposable or inspection.leftovers)
        if inspection.pristine and inspection.head == target and untouched:
            checkout.keep_commits(inspection, safe)
            checkout.reset(inspection, salvage, target)
        else:
            mounts.require_none(before.path, [*found.disposable, *_mounts_in_reach(checkout, inspection)])
            checkout.keep_commits(inspection, safe)
            foreign = self._save(checkout, inspection, salvage)
            self._intend(RESETTING, commit=target)
            self._leave_behind(foreign)
            trees.remove_files(before.path, found.disposable)
            trees.remove_empty_parents(before.path, salvage.paths)
            try:
                checkout.reset(inspection, salvage, target)
            except VcsError as error:
                self._announce()
                raise VcsError(
                    f"{error}\nAll work is saved. The next pool command tries the reset again."
                ) from None
            self.record = self.record._replace(seeds={})
            self._verify(checkout, target)
        self.record = self.record._replace(seeds={}, start=before.start if in_place else target)
        self._announce()

    def drop_caches(self, checkout: Checkout) -> None:
        """After a reset, leave nothing but tracked files. Raises Unsuitable if something there must stay."""
        self.record = self.slot.write(self.record._replace(intent=None))
        inspection = checkout.inspect(exclusive=True)
        found = sorting.without_caches(checkout.path, self._sort(checkout, inspection))
        going = [*found.caches, *found.prepared]
        for needed, user in checkout.dependents().items() if going else ():
            if any(files.within(needed, path) for path in going):
                raise Unsuitable(f"{user} needs {text.printable(needed)}")
        mounts.require_none(checkout.path, going)
        self.record = self.slot.write(self.record._replace(ready=False))
        if found.work:
            self.entry = store.new_entry(self.pool.rescues)
            self.set_aside(checkout, found.work)
        # Half of a cache would pass for a whole one, so each leaves in one step.
        aside = f"{_trash(self.record)}-caches"
        os.makedirs(aside, exist_ok=True)
        for path in filter(lambda path: trees.exists(checkout.path, path), going):
            try:
                os.rename(f"{checkout.path}/{path}", f"{aside}/{os.urandom(8).hex()}")
            except PermissionError:
                raise Unsuitable(f"{text.printable(path)} is not yours to delete") from None
        trees.remove_empty_parents(checkout.path, going)
        _empty_trash(self.pool, aside)

    def set_aside(self, checkout: Checkout, paths: list[str]) -> None:
        """Rescue ignored files that something else is about to replace."""
        if paths:
            self._add(checkout, checkout.inspect(exclusive=True), paths)
            self._announce()

    def remove(self, verdict: Verdict) -> None:
        checkout, inspection = verdict.checkout, verdict.inspection
        if checkout is None or inspection is None:
            self._remove_unseen(proved=DAMAGED not in verdict.obstacles)
            return
        mounts.require_none(self.record.path)
        salvage = checkout.plan(inspection, None, self.record.base_commit)
        found = sorting.without_caches(checkout.path, self._sort(checkout, inspection))
        checkout.keep_commits(inspection, [self.record.base_commit, *salvage.commits])
        salvage = salvage._replace(paths=trees.outermost([*salvage.paths, *found.work]))
        self._leave_behind(self._save(checkout, inspection, salvage))
        self._delete()

    def _remove_unseen(self, *, proved: bool) -> None:
        """Remove a checkout that is gone, or that cannot be inspected, in which case all of it is saved.

        A directory that is not `proved` to be ours stays where it is, and only the slot goes.
        """
        path = self.record.path
        names = sorted(set(os.listdir(path)) - {".git", ".jj"}) if proved and os.path.lexists(path) else []
        if markers.slot_of(path) not in ("", self.slot.directory):  # our record is a copy of that slot's
            self.slot.forget()
            return
        empty = f"{self.slot.directory}/.treeward-empty"
        os.makedirs(empty, exist_ok=True)
        try:
            remains = None
            with suppress(NoRepository):
                remains = self.pool.repository.remains(self.record.worktree_id, empty)
            try:
                inspection = remains.inspect(exclusive=True) if remains else None
            except VcsError:
                inspection = None
            if remains and inspection:
                salvage = remains.plan(inspection, None, self.record.base_commit)
                remains.keep_commits(inspection, [self.record.base_commit, *salvage.commits])
                foreign = self._save(remains, inspection, salvage._replace(paths=names))
            else:
                foreign = self._save(remains, None, Salvage(names, [], 0, 0, None))
        finally:
            trees.remove_if_empty(empty)
        self._leave_behind(foreign)
        self._delete(directory_too=proved)
        if not proved and os.path.lexists(path):
            self.pool.notify(f"{text.short_path(path)} is left as it was, and is no longer a slot.")

    def _delete(self, *, directory_too: bool = True) -> None:
        if not self.record.intent:
            self._intend_if_there_is_room(SAVING)
        if directory_too and os.path.lexists(self.record.path):
            os.rename(self.record.path, _trash(self.record))
        self._intend_if_there_is_room(REMOVING)
        self._announce()
        finish_removal(self.pool, self.slot, self.record)

    def _intend_if_there_is_room(self, stage: str) -> None:
        """Removing a slot is how a full disk is mended. With nothing saved, there is nothing to undo."""
        try:
            self._intend(stage)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or self.record.intent:
                raise

    def _sort(self, checkout: Checkout, inspection: Inspection, *, deep: bool = True) -> Ignored:
        return sorting.sort(self.pool, self.slot, self.record, checkout, inspection, deep=deep)

    def _intend(self, stage: str, **details: str) -> None:
        earlier = self.record.intent or Intent(stage, None, rescue=self.entry.id)
        latest = self.entry.id if self.entry.exists() else earlier.rescue
        self.record = intend(self.slot, self.record, stage, rescue=latest, branch=earlier.branch, **details)

    def _save(self, checkout: Checkout | None, inspection: Inspection | None, salvage: Salvage) -> list[str]:
        """Returns the folders that could not be moved, since they belong to another user."""
        foreign = trees.foreign_folders(self.record.path, salvage.paths)
        movable = [path for path in salvage.paths if not any(files.within(path, each) for each in foreign)]
        salvage = salvage._replace(paths=movable)
        if not (_worth_saving(salvage) or (inspection.leftovers if inspection else checkout)):
            return foreign
        resumed = self.record.intent
        if not resumed:  # an unfinished reset must stay one
            self._intend(SAVING)
        try:
            self.entry.write(self._manifest(inspection, salvage))
            if checkout and inspection:
                checkout.copy_leftovers(inspection, self.entry.metadata)
                checkout.preserve(salvage, self.entry.id, self.entry.directory)
            elif checkout:
                checkout.save_unread(f"{self.entry.directory}/registration")
            self.entry.take(self.record.path, salvage.paths)
        except (TreewardError, OSError) as error:
            with suppress(TreewardError, OSError):  # else the intent stays, for the next command
                undo_saving(self.pool, self.record, self.entry)
                self.record = self.slot.write(self.record._replace(intent=resumed))
            cause = text.failure(error)
            raise TreewardError(
                f"cannot rescue slot {self.slot.name}, so nothing was reset: {cause}"
            ) from None
        return foreign

    def _leave_behind(self, foreign: list[str]) -> None:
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
            # The ignore rules that hid a file, or the manifest that made it a cache, may just have gone.
            found = self._sort(checkout, inspection, deep=False)
            trees.remove_files(checkout.path, found.disposable)
            if not (inspection.untracked or found.work):
                break
            self._ignored_work += found.work
            self._add(checkout, inspection, trees.outermost([*checkout.loose_paths(inspection), *found.work]))
            inspection = checkout.inspect(exclusive=True)
        if not inspection.pristine or inspection.head != target:
            # Trying again would change nothing, so the next command must not.
            self.record = self.slot.write(self.record._replace(intent=None))
            self._announce()
            dirty = text.some([*inspection.changed, *inspection.untracked]) or "HEAD"
            raise TreewardError(
                f"slot {self.slot.name} is still not clean after its reset: {dirty}. Something is writing "
                "there, or the files' line endings or filters do not match what is committed. "
                f"To rescue what is there and remove the slot: {text.command(*destroy_command(self.record))}"
            )

    def _without_our_own_changes(
        self, checkout: Checkout, inspection: Inspection, salvage: Salvage, interrupted: Intent
    ) -> Salvage:
        """A half-done reset looks like work. Only what came after it needs saving."""
        leaves = [leaf for path in salvage.paths for leaf in trees.leaves(checkout.path, path)]
        ours = checkout.committed_among(leaves, [c for c in (inspection.head, interrupted.commit) if c])
        earlier = Entry(f"{self.pool.rescues}/{interrupted.rescue}")
        saved = earlier.read() if interrupted.rescue and earlier.exists() else None
        paths = trees.cover(salvage.paths, set(leaves) - ours, [f"{path}/." for path in ours])
        commits = [commit for commit in salvage.commits if not saved or commit not in saved.commits]
        # Staged content cannot be told from a half-read tree, so it is saved unless it has just been.
        staged = 0 if saved and saved.state == json.loads(json.dumps(salvage.state)) else salvage.staged
        return salvage._replace(paths=paths, commits=commits, staged=staged, deleted=0)

    def _announce(self) -> None:
        if self.entry.exists():
            manifest = self.entry.read()
            named = text.some(manifest.paths)
            if self._ignored_work:
                named += "; to let build output stay in the slot, add it to `caches` in treeward.toml"
            root = os.path.dirname(self.pool.home)
            flag = () if self.pool.rescues == f"{pools_home('', None)}/rescue" else ("--root", root)
            way_back = text.command("treeward", *flag, "rescue", "restore", self.entry.id)
            saved = f"{self.entry.summary(manifest)} from slot {self.slot.name}{named and f' ({named})'}"
            self.pool.notify(f"Rescued {saved}: {way_back}")


def destroy_command(record: Record, *flags: str) -> tuple[str, ...]:
    """The command that clears any slot, after a rescue."""
    leased = ("--include-leased",) if record.lease else ()
    return ("treeward", "destroy", record.path, *flags, "--include-unlanded", *leased, "--yes")


def users_lock(pool: SlotPool, record: Record) -> str:
    """Why the slot may not be removed, if its user has locked it with git. Else ""."""
    try:
        reason = pool.repository.lock_reason(record.worktree_id)
    except NoRepository:
        return ""
    if reason in (None, treehouse.FENCE_LABEL, LEASE_LOCK):
        return ""
    unlock = text.command("git", "worktree", "unlock", record.path)
    why = f" ({text.printable(reason)})" if reason else ""
    return f"it is locked against removal{why}; to allow it: {unlock}"


def _mounts_in_reach(checkout: Checkout, inspection: Inspection) -> list[str]:
    """A checkout would write through any that is not ignored."""
    points = mounts.inside(checkout.path)
    untouched = [path.rstrip("/") for path in inspection.ignored] if points else []
    return [point for point in points if not any(files.within(point, path) for path in untouched)]


def _worth_saving(salvage: Salvage) -> bool:
    return bool(salvage.paths or salvage.commits or salvage.staged or salvage.deleted)


def undo_saving(pool: SlotPool, record: Record, entry: Entry) -> None:
    if os.path.lexists(_trash(record)) and not os.path.lexists(record.path):
        os.rename(_trash(record), record.path)
    if not entry.exists():
        entry.delete()
    elif not entry.read().paths or (os.path.isdir(record.path) and entry.put_back(record.path)):
        store.drop_all([(entry, entry.read())])
    else:
        pool.notify(f"Some files of an interrupted rescue stay saved: treeward rescue show {entry.id}")


def discard_unborn(pool: SlotPool, slot: Slot, record: Record) -> None:
    """Remove a slot whose first checkout never finished. Nobody was given it, so it holds no work."""
    if markers.slot_of(record.path) == slot.directory:
        os.rename(record.path, _trash(record))
    finish_removal(pool, slot, record)


def finish_removal(pool: SlotPool, slot: Slot, record: Record) -> None:
    for trash in (_trash(record), f"{_trash(record)}-caches"):
        _empty_trash(pool, trash)
    with suppress(NoRepository), pool.lock():
        pool.repository.unregister(record.path, record.worktree_id)
    slot.forget()


def _empty_trash(pool: SlotPool, trash: str) -> None:
    try:
        trees.remove(trash)
    except PermissionError:  # a container has written there as root, say
        pool.notify(f"Some files are not yours to delete. They are left in {text.short_path(trash)}")


def _trash(record: Record) -> str:
    return f"{os.path.dirname(record.path)}/.removing-{record.worktree_id}"
