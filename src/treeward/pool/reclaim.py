"""Freeing slots whose holders are done or provably gone, where no work is at stake."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import eviction, holders, hooks, release, repair
from treeward.pool import verdict as verdicts
from treeward.pool.clearing import Clearing
from treeward.pool.record import Holding, Record, Unreadable
from treeward.pool.site import Notify, Site
from treeward.pool.slot import Slot
from treeward.pool.verdict import IN_USE, LOCKED, UNTRACKED
from treeward.process import identity
from treeward.process.identity import Identity
from treeward.process.residents import Scan
from treeward.vcs import markers
from treeward.vcs.protocol import NoRepository


def sweep(site: Site, keep_holder: str | None = None) -> None:
    """What every pool command does first. A slot that is busy, or that fails, does not hold up the rest."""
    listed = rebuild_lost_records(site)
    # Deaths are established before the scan, or it could miss a holder's last child.
    due = [(slot, record) for slot, record in listed if record and _needs_attention(record, keep_holder)]
    scan = Scan()
    for slot, seen in due:
        with _attending(site, slot) as locked:
            record = slot.peek() if locked else None
            if record is None or record.lease != seen.lease or _was_taken_away(site, slot, record):
                continue
            if record.intent:
                record = _repair(site, slot, record)
            if record and record.lease and not record.intent and is_abandoned(record.lease, keep_holder):
                _reclaim(site, slot, record, record.lease, scan)


def _needs_attention(record: Record, keep_holder: str | None) -> bool:
    abandoned = record.lease and is_abandoned(record.lease, keep_holder)
    return bool(record.intent or abandoned or not os.path.lexists(record.path))


def is_abandoned(lease: Holding, keep_holder: str | None = None) -> bool:
    return lease.holder != keep_holder and (lease.recovered or holders.are_gone(lease))


@contextmanager
def _attending(site: Site, slot: Slot) -> Iterator[bool]:
    """The slot's lock if it is free, and a failure as a notice."""
    lock = None
    try:
        with suppress(OSError):  # a read-only pool can still be listed
            lock = slot.try_lock()
        yield lock is not None
    except (TreewardError, OSError) as error:
        site.notify(f"Slot {slot.name} was left as it is: {text.failure(error)}")
    finally:
        if lock:
            lock.release()


def rebuild_lost_records(site: Site) -> list[tuple[Slot, Record | None]]:
    """The site's slots, with those that only git still knew of."""
    listed = site.slots()
    try:
        strays = site.repository.registrations(record.admin for _, record in listed if record)
    except NoRepository:
        return listed
    strays = [each for each in strays if os.path.dirname(each.slot) == site.directory]
    for registration in strays:
        slot = Slot(registration.slot)
        with suppress(OSError):
            os.makedirs(slot.directory, exist_ok=True)
        with _attending(site, slot) as locked:
            if not locked or not _record_is_lost(slot):
                continue
            if registration in site.repository.registrations():
                repair.rebuild(site, slot, registration)
            else:  # it was being removed
                slot.forget()
    return site.slots() if strays else listed


def _record_is_lost(slot: Slot) -> bool:
    try:
        return slot.read() is None
    except TreewardError as error:
        return isinstance(error, Unreadable)


def _was_taken_away(site: Site, slot: Slot, record: Record) -> bool:
    """A worktree that its user moved with `git worktree move` is theirs, and no longer a slot."""
    if record.intent or os.path.lexists(record.path):
        return False
    with suppress(NoRepository):
        for each in site.repository.registrations():
            if each.admin == record.admin and markers.slot_of(each.path) == slot.directory:
                markers.unmark(each.path)
                slot.forget()
                site.notify(
                    f"Slot {slot.name} was moved to {text.short_path(each.path)}, and has left the pool."
                )
                return True
    return False


def _repair(site: Site, slot: Slot, record: Record) -> Record | None:
    try:
        repaired = repair.repair(site, slot, record)
    except (TreewardError, OSError) as error:
        cause = text.failure(error)
        _explain(slot, slot.require(), f"a command was interrupted here and cannot be finished: {cause}")
        return None
    if record.lease and repaired and not repaired.lease:
        site.notify(f"Freed slot {slot.name}: finished what an interrupted command had begun.")
    return repaired


def _explain(slot: Slot, record: Record, reason: str) -> None:
    if reason != record.recovery_reason:
        slot.write(record._replace(recovery_reason=reason))


def _reclaim(site: Site, slot: Slot, record: Record, lease: Holding, scan: Scan) -> None:
    pid = lease.process and identity.pid_of(lease.process)
    event = f"its holder process {pid} exited" if pid else "its record was lost"
    try:
        if lease.supervised:  # its reaper died with it
            eviction.evict(site, record, inside=False)
            record = slot.write(record._replace(lease=lease._replace(supervised=False)))
        verdict = verdicts.judge(site, slot, record, scan, locked=True, stop_if_used=True)
        if not verdict.reason(UNTRACKED, LOCKED):
            hooked = hooks.run_pre_return(site, slot, record)
            if eviction.evict(site, record, inside=False) or hooked:
                verdict = verdicts.judge(site, slot, record, Scan(), locked=True, stop_if_used=True)
        if reason := verdict.reason(UNTRACKED, LOCKED):
            raise TreewardError(reason)
        checkout, inspection = verdict.facts()
        eviction.clear_abandoned(record, inspection.locks)
        reset = Clearing(site, slot, record, "reclaim")
        reset.reset(checkout, inspection, inspection.head or record.base_commit, in_place=True)
    except TreewardError as error:
        _explain(slot, slot.require(), f"{event}, but {str(error).removesuffix('.')}; {way_out(record)}")
        return
    freed = reset.record._replace(lease=None, intent=None, recovery_reason="", reclaimed=lease.id)
    slot.write(freed._replace(recovery_backup=reset.entry.files if reset.entry.exists() else ""))
    site.notify(f"Freed slot {slot.name}: {event}.")


def way_out(record: Record) -> str:
    return f"to rescue its work and free it: {text.command('treeward', 'return', '--force', record.path)}"


def finish(
    slot: Slot, lease_id: str, holder: Identity | None, notify: Notify, *, end_processes: bool = False
) -> str:
    """Give a slot back for a holder that is done, judged as if it had died.

    Returns why it was kept, or "". Raises ConditionFailed if the lease has ended already.
    """
    if slot.peek() is None:
        raise release.ConditionFailed(f"slot {slot.name} is gone")
    site = Site.of(slot, notify)
    with slot.lock():
        record = slot.require()
        release.Condition(lease_id).check(record)
        if record.lease and (reason := _leave_to_others(slot, record, record.lease, holder)):
            return reason
        scan = Scan()
        verdict = release.look(site, slot, record, scan, history=True)
        hooked = not verdict.besides(IN_USE, LOCKED, UNTRACKED) and hooks.run_pre_return(site, slot, record)
        inside = end_processes and not scan.on_other_terminals(verdict.processes)
        if eviction.evict(site, record, inside=inside) or hooked:
            verdict = release.look(site, slot, record, Scan(), history=True)
        if list(verdict.obstacles) == [IN_USE]:
            # There is no work to keep, and no slot is handed out while somebody is in it.
            checkout, inspection = verdict.facts()
            checkout.detach(inspection)
            slot.write(record._replace(lease=None))
            return ""
        reason = verdict.reason(IN_USE, LOCKED, UNTRACKED) or verdict.reason(LOCKED, UNTRACKED)
        if not reason:
            release.give_back(site, verdict)
        return reason


def _leave_to_others(slot: Slot, record: Record, lease: Holding, leaver: Identity | None) -> str:
    """Why a lease that has several holders outlasts this one, or ""."""
    staying = [each for each in holders.living(lease) if each != leaver]
    if lease.process is None:
        slot.write(record._replace(lease=lease._replace(sharers=staying)))
        return "it was resumed with no holder process, so it lasts until it is returned"
    if not staying:
        return ""
    slot.write(record._replace(lease=lease._replace(process=staying[0], sharers=staying[1:])))
    return f"its holder process {identity.pid_of(staying[0])} is still running"
