"""Finishing or undoing what an interrupted command left. All of it runs under the slot's lock."""

import os
from contextlib import suppress

from treeward import files, text
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import ports, trash
from treeward.pool import record as records
from treeward.pool import slot as slots
from treeward.pool import verdict as verdicts
from treeward.pool.pool import SlotPool
from treeward.pool.record import Intent, LeaseRecord, Record, Stage
from treeward.pool.release import processes, remove
from treeward.pool.release.reset import Reset
from treeward.pool.rescue import save
from treeward.pool.rescue.store import Entry
from treeward.pool.slot import Slot
from treeward.process import identity, residents
from treeward.process.residents import Scan
from treeward.process.terminate import end_all, wait_for
from treeward.vcs.protocol import Registration


def repair(pool: SlotPool, slot: Slot, record: Record, *, leave_reset: bool = False) -> Record | None:
    """The record afterwards, or None if the slot is no more. `leave_reset` leaves a reset to the caller."""
    intent = record.intent
    if intent is None:
        return record
    _stop_orphans(intent)
    trash.empty(pool, record.staging)
    if intent.stage == Stage.SAVING:
        save.undo_saving(pool, record, Entry(f"{pool.rescues}/{intent.rescue or 'none'}"))
        return slot.write(record._replace(intent=None))
    if intent.stage == Stage.KEEPING:
        from treeward.pool.rescue import originals

        originals.recover(
            Entry(f"{pool.rescues}/{intent.rescue}"), save.Rescuer(pool, slot, record, "a hook")
        )
        return slot.write(record._replace(intent=None))
    if intent.stage == Stage.REMOVING:
        remove.finish_removal(pool, slot, record)
        return None
    if intent.stage == Stage.CREATING:
        if users := Scan().inside(record.path):
            raise TreewardError(f"it is in use by {processes.names(users)}")
        remove.discard_unborn(pool, slot, record)
        return None
    if intent.stage in (Stage.REWRITING, Stage.LANDING):
        return pool.upkeep().conclude_landing(slot, record)
    if intent.stage in (Stage.SYNCING, Stage.CARRYING):
        return pool.upkeep().conclude_sync(slot, record)
    if leave_reset:
        return record
    if intent.stage == Stage.PREPARING:
        processes.end(pool, record, processes.TAGGED)
    verdict = verdicts.judge(pool, slot, record, Scan(), locked=True, stop_if_used=True, history=False)
    if verdict.checkout is None or verdict.inspection is None:
        raise TreewardError(verdict.reason())
    processes.clear_abandoned(record, verdict.inspection.locks)
    reset = Reset(pool, slot, record, "an interrupted reset")
    reset.run(verdict.checkout, verdict.inspection, intent.commit)
    if intent.branch:
        pool.repository.drop_branch(intent.branch, record.start)
    return slot.write(reset.record._replace(intent=None, lease=None, recovery_reason=""))


def _stop_orphans(intent: Intent) -> None:
    """The git calls of a killed command keep running, so wait for them or end them before repairing."""
    if intent.actor is None or identity.liveness(intent.actor) != identity.GONE:
        return
    mark = residents.stamp(intent.actor.pid, intent.actor.start)
    # A landing's git may be writing in the user's own checkout, which no repair of ours may reset.
    is_users_git = intent.stage in (Stage.REWRITING, Stage.LANDING, Stage.SYNCING)
    wait_for(residents.workers_of(mark), 60 if is_users_git else 2)
    if survivors := end_all(lambda: residents.workers_of(mark)).survivors:
        raise TreewardError(f"cannot end {processes.names(survivors)}")


def rebuild(pool: SlotPool, slot: Slot, registration: Registration) -> Record:
    """Replace a lost record from git's registration. Somebody may still hold it, so it counts as leased."""
    pool.create()
    if os.path.lexists(slot.record_file):
        os.replace(slot.record_file, f"{slot.directory}/unreadable-record.json")
    with suppress(TreewardError):
        if (twin := slots.twin_of(registration.path)) and (content := files.read_bytes(twin)):
            copy = records.decode(content, twin)
            with ports.reserved(pool, slot, copy.port) as port:
                return slot.write(copy._replace(port=port))
    lease = LeaseRecord(records.new_lease_id(), treehouse.RECOVERED_LABEL, records.now(), recovered=True)
    record = Record(
        registration.path, pool.flavor, pool.store, registration.worktree_id, pool.repo or "", lease=lease
    )
    pool.notify(f"The record of {text.short_path(record.path)} was lost or unreadable, and has been rebuilt.")
    with ports.reserved(pool, slot) as port:
        return slot.write(record._replace(created_at=records.now(), port=port))
