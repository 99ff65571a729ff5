"""Leasing a slot as it stands."""

import os

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import holders
from treeward.pool.record import Holding, Record
from treeward.pool.request import Grant, Request
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.process.identity import pid_of
from treeward.vcs.protocol import Checkout


def resume(site: Site, request: Request) -> Grant | None:
    """The slot that is leased under the request's label, if there is one."""
    for slot, seen in site.slots():
        if not seen or not seen.lease or seen.lease.holder != request.holder:
            continue
        with slot.lock():
            record = slot.read()
            if record and not record.intent and record.lease and record.lease.id == seen.lease.id:
                checkout = _require_checkout(site, slot, record)
                _require_same_task(slot, record.base, record.lease, checkout, request)
                lease = _joined(slot, record.lease, request)
                record = slot.write(record._replace(lease=lease, recovery_reason=""))
                return Grant(slot, record, lease, resumed=True)
    return None


def _require_same_task(slot: Slot, base: str, lease: Holding, checkout: Checkout, request: Request) -> None:
    """A resumed slot is not touched, so its taker would otherwise work on a branch that it did not mean."""
    if base and request.base not in ("", base):
        flag, value = "--base", request.base
    elif request.branch not in ("", lease.branch) and request.branch != checkout.glance().branch:
        flag, value = "--branch", request.branch
    else:
        return
    raise TreewardError(
        f"{request.holder!r} holds slot {slot.name}, which was not leased with {flag} {value!r}. "
        f"To resume it, leave out {flag}; to take another slot, use another --lease-holder."
    )


def _joined(slot: Slot, lease: Holding, request: Request) -> Holding:
    living = holders.living(lease)
    if living and (lease.supervised or request.supervised):  # a run resets the slot when it ends
        raise TreewardError(f"cannot resume slot {slot.name}: its holder process is still running")
    others = [each for each in living if each != request.process]
    joined = request.lease()._replace(id=lease.id, since=lease.since, sharers=others, branch=lease.branch)
    return joined._replace(
        declared=[*joined.declared, *(pid for pid in map(pid_of, others) if pid in lease.declared)]
    )


def lease_in_place(site: Site, slot: Slot, holder: str) -> Grant:
    with slot.lock():
        record = slot.require()
        if record.intent:
            raise TreewardError(f"slot {slot.name} is being destroyed or reset; see `treeward status`")
        if record.lease and not record.lease.subshell:
            label = f" by {record.lease.holder!r}" if record.lease.holder else ""
            raise TreewardError(f"worktree {slot.name} is already leased{label}")
        _require_checkout(site, slot, record).protect()
        lease = Request(holder).lease()
        return Grant(slot, slot.write(record._replace(lease=lease, recovery_reason="")), lease)


def _require_checkout(site: Site, slot: Slot, record: Record) -> Checkout:
    if not os.path.isdir(record.path):
        raise TreewardError(f"the directory of slot {slot.name} is gone: {text.short_path(record.path)}")
    return site.repository.checkout(record.path, record.admin)
