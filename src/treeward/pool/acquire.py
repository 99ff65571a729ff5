"""Handing a slot out."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from treeward import text
from treeward.errors import PoolFull, TreewardError
from treeward.pool import clearing, fetching, growth, hooks, placement, reclaim, seeding
from treeward.pool import record as records
from treeward.pool import verdict as verdicts
from treeward.pool.clearing import Clearing
from treeward.pool.locate import slot_at
from treeward.pool.record import CREATING, PREPARING, Holding, Record
from treeward.pool.repair import repair
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.pool.waiting import Queue
from treeward.process import identity
from treeward.process.identity import Identity
from treeward.process.residents import Scan
from treeward.vcs.protocol import Base, Checkout, Unsuitable

MAX_LABEL = 1000
_BUSY_PATIENCE = 60.0


class Request(NamedTuple):
    holder: str = ""
    process: Identity | None = None
    supervised: bool = False
    subshell: bool = False
    spare: tuple[str, ...] = ()
    fetch: bool = True
    base: str = ""
    branch: str = ""
    manifest: bytes | None = None  # in place of the committed .worktreeinclude
    wait: float = 0
    resume: bool = False
    only_new: bool = False
    commit: str = ""  # to start from, in place of the base's
    fill: Callable[[Slot, Record, Checkout], None] | None = None  # puts work into the clean checkout

    def lease(self) -> Holding:
        if len(self.holder) > MAX_LABEL:
            raise TreewardError(f"a lease holder's label is at most {MAX_LABEL} characters")
        flags = (self.process, self.supervised, self.subshell, list(self.spare))
        return Holding(os.urandom(16).hex(), self.holder, records.now(), *flags)


class Grant(NamedTuple):
    slot: Slot
    record: Record
    lease: Holding
    new: bool = False
    resumed: bool = False


class _Start(NamedTuple):
    base: Base
    commit: str
    new_branch: str


def acquire(site: Site, request: Request) -> Grant:
    request.lease()
    if request.resume and not request.holder:
        raise TreewardError("--resume needs --lease-holder, to know whose slot to give back")
    placement.check(site)
    start = None
    if not request.fetch or not site.remote:  # then a refusal can come before anything is made
        start = None if request.resume else _starting_point(site, request)
    elif request.branch:
        site.repository.find_branch(request.branch, "")
    site.create()
    with site.turn("holder", request.holder if request.resume else ""), site.turn("branch", request.branch):
        reclaim.sweep(site, request.holder if request.resume else None)
        if request.resume and (grant := _resume(site, request)):
            return grant
        if request.fetch:
            try:
                fetching.fetch(site)
            except fetching.FetchFailed as error:
                raise TreewardError(
                    f"{error}\nTo go on with what was last fetched, pass --no-fetch."
                ) from None
        if start is None or request.branch:
            start = _starting_point(site, request)
        if request.branch:
            _require_free_branch(site, request.branch)
        return _take_in_turn(site, request, start)


def _starting_point(site: Site, request: Request) -> _Start:
    base = site.base(request.base)
    existing = site.repository.find_branch(request.branch, site.remote) if request.branch else ""
    return _Start(base, request.commit or existing or base.commit, "" if existing else request.branch)


def _require_free_branch(site: Site, branch: str) -> None:
    if path := site.repository.branch_checkout(branch):
        slot = slot_at(path)
        where = f"slot {slot.name}, {text.short_path(path)}" if slot else text.short_path(path)
        raise TreewardError(f"branch {branch!r} already exists and is checked out in {where}")


def _resume(site: Site, request: Request) -> Grant | None:
    for slot, seen in site.slots():
        if not seen or not seen.lease or seen.lease.holder != request.holder:
            continue
        with slot.lock():
            record = slot.read()
            if not record or record.intent or not (lease := record.lease) or lease.id != seen.lease.id:
                continue
            if not os.path.isdir(record.path):
                raise TreewardError(f"cannot resume slot {slot.name}: {text.short_path(record.path)} is gone")
            site.repository.checkout(record.path, record.admin)
            running = lease.process is not None and identity.liveness(lease.process) != identity.GONE
            if running and request.supervised:
                raise TreewardError(f"cannot resume slot {slot.name}: its holder process is still running")
            if not running or (request.process and not lease.supervised):
                lease = request.lease()._replace(id=lease.id, since=lease.since)
            return Grant(
                slot, slot.write(record._replace(lease=lease, recovery_reason="")), lease, resumed=True
            )
    return None


def _take_in_turn(site: Site, request: Request, start: _Start) -> Grant:
    queue, began = Queue(site), time.monotonic()
    try:
        while True:
            tried = time.monotonic()
            grant, busy = _take(site, request, start, queue)
            if grant:
                return grant
            now = time.monotonic()
            if now - began >= max(request.wait, _BUSY_PATIENCE if busy else 0):
                from treeward.pool.survey import describe_full

                raise PoolFull(describe_full(site))
            if request.wait and queue.join():
                site.notify(f"All worktrees are in use. Waiting up to {request.wait:g} s for one.")
            # A pass inspects every idle slot that it cannot take, so a costly pass is repeated less often.
            time.sleep(0.02 if busy else min(max(0.1, now - tried), max(0, began + request.wait - now)))
            reclaim.sweep(site)
            start = _starting_point(site, request)
    finally:
        queue.leave()


def _take(site: Site, request: Request, start: _Start, queue: Queue) -> tuple[Grant | None, bool]:
    """A slot, or whether one that another command is working on may be free in a moment."""
    reserved, scan, busy = queue.ahead(), Scan(), False
    for slot, seen in () if request.only_new else site.slots():
        if seen is None or (seen.intent and seen.intent.stage in (CREATING, PREPARING)):
            continue
        if seen.lease and not seen.intent and not reclaim.is_abandoned(seen.lease):
            continue
        lock = slot.try_lock()
        if lock is None:
            busy = True
            continue
        with lock:
            record = slot.peek()
            if record is None or record.lease or record.intent:
                continue
            verdict = verdicts.judge(
                site, slot, record, scan, locked=True, stop_if_used=True, other_base=start.base.name
            )
            if verdict.obstacles:
                continue
            if reserved:
                reserved -= 1
                continue
            try:
                return _reuse(site, request, start, verdict, queue), False
            except Unsuitable as error:
                site.notify(f"Passing over slot {slot.name}: {error}")
    if added := growth.add(site, start.commit, reserved):
        queue.leave()
        slot, record, lock = added
        with lock:
            return _hand_out(site, request, start, slot, record, None), False
    return None, busy


def _reuse(site: Site, request: Request, start: _Start, verdict: verdicts.Verdict, queue: Queue) -> Grant:
    checkout, inspection = verdict.facts()
    if checkout.follow_caller():
        inspection = inspection._replace(pristine=False)
    reset = Clearing(site, verdict.slot, verdict.record, "reuse")
    if not inspection.pristine or inspection.head != start.commit or verdict.record.seeds:
        reset.reset(checkout, inspection, start.commit)
    queue.leave()
    return _hand_out(site, request, start, verdict.slot, reset.record, checkout)


def _hand_out(
    site: Site, request: Request, start: _Start, slot: Slot, record: Record, checkout: Checkout | None
) -> Grant:
    """Set the slot up and record the lease. With no checkout, the slot is new and has no files yet."""
    lease, new = request.lease(), not record.ready
    record = record._replace(
        lease=lease,
        repo=site.repo or "",
        base=start.base.name,
        base_commit=start.base.commit,
        start=start.base.commit if request.fill else start.commit,
        recovery_reason="",
    )
    try:
        created = checkout is None
        if checkout is None:
            checkout = site.repository.checkout(record.path, record.admin)
            checkout.populate(start.commit)
        record = _prepare(site, request, start, slot, record, checkout, created)
        return Grant(slot, slot.write(record._replace(intent=None, ready=True)), lease, new)
    except BaseException:
        with suppress(TreewardError, OSError):  # else the intent stays, for the next command
            repair(site, slot, slot.require())
        raise


def _prepare(
    site: Site, request: Request, start: _Start, slot: Slot, record: Record, checkout: Checkout, created: bool
) -> Record:
    seeds = seeding.choose(site, checkout, request.manifest)
    post_create = hooks.commands(site, "post_create")
    if not (seeds or post_create or created or request.branch or request.fill):
        return record
    record = clearing.intend(slot, record, PREPARING, commit=start.base.commit, branch=start.new_branch)
    if request.fill:  # the work that it brings outranks a seed of the same name
        request.fill(slot, record, checkout)
        seeds = [path for path in seeds if not os.path.lexists(f"{record.path}/{path}")]
    if seeds:
        Clearing(site, slot, record, "seeding").set_aside(checkout, seeding.displaced(record, seeds))
        record = slot.write(record._replace(seeds={path: [] for path in seeds}))
        record = slot.write(record._replace(seeds=seeding.plant(record, seeds)))
    if request.branch:
        checkout.switch(request.branch)
    if (created or request.branch) and (warning := checkout.announce(start.commit)):
        site.notify(warning)
    hooks.run(post_create, "post_create", slot, record, new=not record.ready)
    return record


def lease_in_place(site: Site, slot: Slot, holder: str) -> Grant:
    """Lease a slot as it stands, changing only its record."""
    with slot.lock():
        record = slot.require()
        if record.intent:
            raise TreewardError(f"slot {slot.name} is being destroyed or reset; see `treeward status`")
        if not os.path.isdir(record.path):
            raise TreewardError(f"the directory of slot {slot.name} is gone: {text.short_path(record.path)}")
        if record.lease and not record.lease.subshell:
            label = f" by {record.lease.holder!r}" if record.lease.holder else ""
            raise TreewardError(f"worktree {slot.name} is already leased{label}")
        site.repository.checkout(record.path, record.admin)
        lease = Request(holder).lease()
        return Grant(slot, slot.write(record._replace(lease=lease, recovery_reason="")), lease)
