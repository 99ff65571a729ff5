"""A second look at each slot after the machine has restarted, since that may have been a power cut.

Syncing a checkout's files would slow every `get`, whereas this runs once after each boot.
"""

import os
from contextlib import suppress

from treeward import files, text
from treeward.errors import TreewardError, VcsError
from treeward.pool.ignored import seeding
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record, Stage
from treeward.pool.release import processes
from treeward.pool.slot import RECORD, Slot
from treeward.process import table
from treeward.vcs import trees
from treeward.vcs.protocol import Rebase


def _stamp(slot: Slot) -> str:
    return f"{slot.directory}/{RECORD}.boot"


def _boot() -> bytes:
    return f"{table.place()[1]}\n".encode()


def _is_vouched_for(slot: Slot) -> bool:
    noted, boot = files.read_bytes(_stamp(slot)), _boot()
    if noted and b"\n" in (noted, boot):  # a sandbox hid the boot's id, then or now
        return os.stat(_stamp(slot)).st_mtime > table.booted()
    return noted == boot


def vouch_for(slot: Slot) -> None:
    """Say that no power cut lies between the slot's files and this boot. If lost, that costs one look."""
    with suppress(TreewardError, OSError), open(_stamp(slot), "wb") as file:
        file.write(_boot())


def look_again(pool: SlotPool, listed: list[tuple[Slot, Record | None]]) -> None:
    """A failure is left for the slot's verdict to find and explain."""
    for slot, _ in listed:
        with suppress(TreewardError, OSError):
            if _is_vouched_for(slot) or not (lock := slot.try_lock()):
                continue
            with lock:
                record = slot.require()
                if record.intent and record.intent.stage in (Stage.CREATING, Stage.REMOVING):
                    continue
                mended = _mend_checkout(pool, record) + _mend_seeds(slot, record)
                vouch_for(slot)
            if mended:
                count = text.count(mended, "file")
                pool.notify(f"Wrote {count} of slot {slot.name} again, which had not reached the disk.")


def _mend_checkout(pool: SlotPool, record: Record) -> int:
    checkout = pool.repository.checkout(record.path, record.worktree_id)  # raises unless it is provably ours

    def clear(locks: list[str]) -> None:
        with suppress(VcsError):  # a process of this boot may own one
            processes.clear_abandoned(record, locks)

    intent = record.intent
    rebase = (
        Rebase(intent.branch, intent.commit, intent.onto)
        if intent and intent.stage in (Stage.REWRITING, Stage.SYNCING)
        else None
    )
    return checkout.mend_after_power_cut(record.start, rebase, clear)


def _mend_seeds(slot: Slot, record: Record) -> int:
    def is_lost(path: str) -> bool:
        found, noted = os.lstat(f"{record.path}/{path}"), record.seeds[path]
        untouched = noted[1:] == [found.st_mtime_ns, found.st_ctime_ns]
        return untouched and found.st_size == 0 < noted[0] and os.path.lexists(f"{record.repo}/{path}")

    if lost := [path for path in record.seeds if trees.exists(record.path, path) and is_lost(path)]:
        trees.remove_files(record.path, lost)
        slot.write(record._replace(seeds=record.seeds | seeding.plant(slot, record, lost)))
    return len(lost)
