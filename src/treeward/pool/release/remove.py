"""Removing a slot, once its work has been saved.

This runs under the slot's lock, and writes its intent in the record before it touches anything.
"""

import errno
import os
from contextlib import suppress

from treeward import mounts, text
from treeward.errors import VcsError
from treeward.interop import treehouse
from treeward.pool import trash
from treeward.pool.environment import outside
from treeward.pool.ignored import sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record, Stage
from treeward.pool.release import start_directories
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot
from treeward.pool.verdict import Obstacle, Verdict
from treeward.vcs import markers, trees
from treeward.vcs.protocol import LEASE_LOCK, NoRepository, Salvage


class Removal(Rescuer):
    def run(self, verdict: Verdict) -> None:
        checkout, inspection = verdict.checkout, verdict.inspection
        if checkout is None or inspection is None:
            self._remove_unseen(proved=Obstacle.DAMAGED not in verdict.obstacles)
            return
        mounts.require_none(self.record.path)
        salvage = checkout.plan(inspection, None, self.record.base_commit)
        found = sorting.without_caches(checkout.path, self.sort_ignored(checkout, inspection))
        checkout.keep_commits(inspection, [self.record.base_commit, *salvage.commits])
        salvage = salvage._replace(paths=trees.outermost([*salvage.paths, *found.work]))
        self.leave_behind(self.save(checkout, inspection, salvage, found))
        self.set_aside(found.output)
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
                foreign = self.save(remains, inspection, salvage._replace(paths=names))
            else:
                foreign = self.save(remains, None, Salvage(names, [], 0, 0, None))
        finally:
            trees.remove_if_empty(empty)
        self.leave_behind(foreign)
        self._delete(directory_too=proved)
        if not proved and os.path.lexists(path):
            self.pool.notify(f"{text.short_path(path)} is left as it was, and is no longer a slot.")

    def _delete(self, *, directory_too: bool = True) -> None:
        if not self.record.intent:
            self._intend_if_there_is_room(Stage.SAVING)
        if directory_too and os.path.lexists(self.record.path):
            os.rename(self.record.path, self.record.trash)
        self._intend_if_there_is_room(Stage.REMOVING)
        self.announce()
        finish_removal(self.pool, self.slot, self.record)

    def _intend_if_there_is_room(self, stage: Stage) -> None:
        """Removing a slot is how a full disk is mended. With nothing saved, there is nothing to undo."""
        try:
            self.intend(stage)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or self.record.intent:
                raise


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


def discard_unborn(pool: SlotPool, slot: Slot, record: Record) -> None:
    """Remove a slot whose first checkout never finished. Nobody was given it, so it holds no work."""
    if markers.slot_of(record.path) == slot.directory:
        os.rename(record.path, record.trash)
    finish_removal(pool, slot, record)


def finish_removal(pool: SlotPool, slot: Slot, record: Record) -> None:
    outside.remove(slot.directory, record.worktree_id)
    for directory in (record.trash, record.staging):
        trash.empty(pool, directory)
    with suppress(NoRepository), pool.lock():
        pool.repository.unregister(record.path, record.worktree_id)
    start_directories.keep(record.path)
    slot.forget()
