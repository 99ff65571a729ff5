"""Leasing a slot without resetting it: `--resume`, and `treeward lease`."""

import os

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import holders
from treeward.pool.acquire.request import Holder, LeasedSlot, Request
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.slot import Slot
from treeward.vcs.protocol import Checkout


def resume(pool: SlotPool, request: Request) -> LeasedSlot | None:
    """The slot that is leased under the request's label, if there is one."""
    for slot, seen in pool.slots():
        if not seen or not seen.lease or seen.lease.holder != request.holder.label:
            continue
        with slot.lock():
            record = slot.read()
            if record and not record.intent and record.lease and record.lease.id == seen.lease.id:
                checkout = _require_checkout(pool, slot, record)
                _require_same_start(slot, record.base, record.lease, checkout, request)
                lease = _joined(slot, record.lease, request)
                record = slot.write(record._replace(lease=lease, recovery_reason=""))
                return LeasedSlot(slot, record, lease, resumed=True)
    return None


def _require_same_start(
    slot: Slot, base: str, lease: LeaseRecord, checkout: Checkout, request: Request
) -> None:
    """Resuming changes nothing, so another base or branch in the request would be silently ignored."""
    if base and request.origin.base not in ("", base):
        flag, value = "--base", request.origin.base
    elif (
        request.origin.branch not in ("", lease.branch) and request.origin.branch != checkout.glance().branch
    ):
        flag, value = "--branch", request.origin.branch
    else:
        return
    raise TreewardError(
        f"{request.holder.label!r} holds slot {slot.name}, which was not leased with {flag} {value!r}. "
        f"To resume it, leave out {flag}; to take another slot, use another --lease-holder."
    )


def _joined(slot: Slot, lease: LeaseRecord, request: Request) -> LeaseRecord:
    living = holders.living(lease)
    if living and (lease.supervised or request.holder.supervised):  # a run resets the slot when it ends
        raise TreewardError(f"cannot resume slot {slot.name}: its holder process is still running")
    others = [each for each in living if each != request.holder.process]
    earlier = lease._replace(recovered=False, finished=False)
    joined = request._replace(earlier=earlier).lease()._replace(sharers=others, branch=lease.branch)
    return joined._replace(
        declared=[*joined.declared, *(each.pid for each in others if each.pid in lease.declared)]
    )


def lease_in_place(pool: SlotPool, slot: Slot, holder: str) -> LeasedSlot:
    with slot.lock():
        record = slot.require()
        if record.intent:
            raise TreewardError(f"slot {slot.name} is being destroyed or reset; see `treeward status`")
        if record.lease and not record.lease.subshell:
            label = f" by {record.lease.holder!r}" if record.lease.holder else ""
            raise TreewardError(f"worktree {slot.name} is already leased{label}")
        _require_checkout(pool, slot, record).protect()
        lease = Request(Holder(holder)).lease()
        return LeasedSlot(slot, slot.write(record._replace(lease=lease, recovery_reason="")), lease)


def _require_checkout(pool: SlotPool, slot: Slot, record: Record) -> Checkout:
    if not os.path.isdir(record.path):
        raise TreewardError(f"the directory of slot {slot.name} is gone: {text.short_path(record.path)}")
    return pool.repository.checkout(record.path, record.worktree_id)
