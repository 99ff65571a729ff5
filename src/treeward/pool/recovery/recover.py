"""The sweep that every pool command begins with. It frees dead holders' slots, and repairs lost records."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from treeward import files, text
from treeward.errors import TreewardError, VcsError
from treeward.pool import activity, holders, lives
from treeward.pool import slot as slots
from treeward.pool.formats import Unreadable
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.recovery import repair, restart
from treeward.pool.release import policy
from treeward.pool.release.end_lease import end_locked
from treeward.pool.rescue import parked
from treeward.pool.slot import Slot
from treeward.process import proofs
from treeward.vcs import markers
from treeward.vcs.protocol import LEASE_LOCK, NoRepository

_MANY_PROOFS = 64


def sweep(pool: SlotPool, keep_holder: str | None = None) -> None:
    """A slot that is busy, or that fails, does not hold up the rest. The lease of `keep_holder` stays."""
    listed = rebuild_lost_records(pool)
    restart.look_again(pool, listed)
    _forget_old_proofs(pool)
    due = [(slot, record) for slot, record in listed if record and _needs_attention(record, keep_holder)]
    for slot, seen in due:
        with _attending(pool, slot) as locked:
            record = slot.peek() if locked else None
            if record is None or record.lease != seen.lease or _was_taken_away(pool, slot, record):
                continue
            if record.intent:
                record = _repair(pool, slot, record)
            if record and record.outdated and not record.intent:
                record = _upgrade(pool, slot, record)
            if record and record.lease and not record.intent and is_abandoned(record.lease, keep_holder):
                _reclaim(pool, slot, record, record.lease)


def end_merged_tasks(pool: SlotPool, among: Container[str | None] | None = None) -> bool:
    """Whether any has ended. It costs git calls for each task, so `get` asks only when the pool is full."""
    waiting = [
        slot
        for slot, record in pool.slots()
        if record and record.lease and record.lease.task and (among is None or record.path in among)
    ]
    if not waiting:
        return False
    ended, upkeep = False, pool.upkeep()
    for slot in waiting:
        with _attending(pool, slot) as locked, suppress(VcsError):  # `status` says what is wrong with it
            ended |= locked and upkeep.end_if_merged(slot, slot.require())
    return ended


def _forget_old_proofs(pool: SlotPool) -> None:
    place = lives.directory_in(pool.directory)
    with suppress(TreewardError, OSError):
        if len(files.names_in(place)) > _MANY_PROOFS:
            ended = proofs.ended(place)  # first, since a process may be recorded and die during the search
            proofs.forget(place, set(ended).difference(map(proofs.name, _recorded_processes(pool))))


def _recorded_processes(pool: SlotPool) -> Iterator[Sequence[Any]]:
    """Those that somebody may yet ask about. A parked task keeps its agents' reports."""
    places = [
        f"{pool.rescues}/{name}" for name in files.names_in(pool.rescues) if name.endswith(parked.SUFFIX)
    ]
    for slot in slots.numbered(pool.directory):
        places.append(slot.directory)
        if (record := slot.read()) and record.lease:
            yield from record.lease.processes
    for place in places:
        yield from (each.process for each in activity.read(place))


def _upgrade(pool: SlotPool, slot: Slot, record: Record) -> Record:
    try:
        checkout = pool.repository.checkout(record.path, record.worktree_id)
        if record.lease:
            checkout.protect()
        checkout.upgrade()
    except TreewardError:  # its holder's git may have the index just now, so a later command tries again
        return record
    return slot.write(record._replace(outdated=False))


def _needs_attention(record: Record, keep_holder: str | None) -> bool:
    abandoned = record.lease and is_abandoned(record.lease, keep_holder)
    return bool(record.intent or record.outdated or abandoned or not os.path.lexists(record.path))


def is_abandoned(lease: LeaseRecord, keep_holder: str | None = None) -> bool:
    return lease.holder != keep_holder and (lease.recovered or holders.are_gone(lease))


@contextmanager
def _attending(pool: SlotPool, slot: Slot) -> Iterator[bool]:
    """Take the slot's lock if it is free, and turn any failure in the block into a notice."""
    lock = None
    try:
        with suppress(OSError):  # a read-only pool can still be listed
            lock = slot.try_lock()
        yield lock is not None
    except (TreewardError, OSError) as error:
        pool.notify(f"Slot {slot.name} was left as it is: {text.failure(error)}")
    finally:
        if lock:
            lock.release()


def rebuild_lost_records(pool: SlotPool) -> list[tuple[Slot, Record | None]]:
    """List the pool's slots, after rebuilding the records of any that only git still knows of."""
    listed = pool.slots()
    try:
        strays = pool.repository.registrations(record.worktree_id for _, record in listed if record)
    except NoRepository:
        return listed
    strays = [each for each in strays if os.path.dirname(each.slot) == pool.directory]
    for registration in strays:
        slot = Slot(registration.slot)
        with suppress(OSError):
            os.makedirs(slot.directory, exist_ok=True)
        with _attending(pool, slot) as locked:
            if not locked or not _record_is_lost(slot):
                continue
            if registration in pool.repository.registrations():
                repair.rebuild(pool, slot, registration)
            else:  # it was being removed
                slot.forget()
    return pool.slots() if strays else listed


def _record_is_lost(slot: Slot) -> bool:
    try:
        return slot.read() is None
    except TreewardError as error:
        return isinstance(error, Unreadable)


def _was_taken_away(pool: SlotPool, slot: Slot, record: Record) -> bool:
    """A worktree that its user moved with `git worktree move` is theirs, and no longer a slot."""
    if record.intent or os.path.lexists(record.path):
        return False
    with suppress(NoRepository):
        for each in pool.repository.registrations():
            if each.worktree_id == record.worktree_id and markers.slot_of(each.path) == slot.directory:
                if pool.repository.lock_reason(record.worktree_id) == LEASE_LOCK:
                    files.remove_file(f"{markers.private_directory(each.path)}/locked")
                markers.unmark(each.path)
                slot.forget()
                pool.notify(
                    f"Slot {slot.name} was moved to {text.short_path(each.path)}, and has left the pool."
                )
                return True
    return False


def _repair(pool: SlotPool, slot: Slot, record: Record) -> Record | None:
    try:
        repaired = repair.repair(pool, slot, record)
    except (TreewardError, OSError) as error:
        cause = text.failure(error)
        _explain(slot, slot.require(), f"a command was interrupted here and cannot be finished: {cause}")
        return None
    if record.lease and repaired and not repaired.lease:
        pool.notify(f"Freed slot {slot.name}: finished what an interrupted command had begun.")
    return repaired


def _explain(slot: Slot, record: Record, reason: str) -> None:
    if reason != record.recovery_reason:
        slot.write(record._replace(recovery_reason=reason))


def _reclaim(pool: SlotPool, slot: Slot, record: Record, lease: LeaseRecord) -> None:
    pid = lease.process and lease.process.pid
    event = f"its holder process {pid} exited" if pid else "its record was lost"
    try:
        reason = next(iter(end_locked(pool, slot, record, policy.after_death(lease)).values()), "")
    except TreewardError as error:
        reason = str(error).removesuffix(".")
    if lease.task or (reason and lease.finished):  # work that waits for its user is no trouble
        return
    if reason:
        _explain(slot, slot.require(), f"{event}, but {reason}")
    else:
        pool.notify(f"Freed slot {slot.name}: {event}.")
