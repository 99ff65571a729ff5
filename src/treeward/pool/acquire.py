"""Choosing the slot to hand out, or waiting for one."""

import time
from contextlib import suppress

from treeward.errors import PoolFull, TreewardError
from treeward.mounts import Mounted
from treeward.pool import ending, eviction, fetching, growth, ignored, placement, reclaim, retaking
from treeward.pool import verdict as verdicts
from treeward.pool.clearing import Clearing
from treeward.pool.handout import Start, hand_out, require_free_branch
from treeward.pool.locate import slot_at
from treeward.pool.record import CREATING, PREPARING, Record
from treeward.pool.request import Grant, Request
from treeward.pool.site import Site
from treeward.pool.slot import Slot
from treeward.pool.waiting import Queue
from treeward.process.residents import Scan
from treeward.vcs.protocol import Unsuitable

_BUSY_PATIENCE = 15.0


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
    with site.turn("holder", request.holder if request.resume else ""):
        reclaim.sweep(site, request.holder if request.resume else None)
        if request.resume and (grant := retaking.resume(site, request)):
            return grant
        if request.fetch:
            try:
                fetching.fetch(site)
            except fetching.FetchFailed as error:
                raise TreewardError(
                    f"{error}\nTo go on with what was last fetched, pass --no-fetch."
                ) from None
        start = start or _starting_point(site, request)
        if request.branch:
            _free_branch(site, request.branch)
        return _take_in_turn(site, request, start)


def _free_branch(site: Site, branch: str) -> None:
    """A slot whose lease ended while a spared program stood in it is still on its branch."""
    path = site.repository.branch_checkout(branch)
    if not path:
        return
    slot = slot_at(path)
    if slot and (lock := slot.try_lock()):
        with lock:
            record = slot.require()
            idle = not (record.lease or record.intent)
            if idle and not verdicts.judge(site, slot, record, Scan(), locked=True).obstacles:
                ending.end_locked(site, slot, record, ending.DONE)
    require_free_branch(site, branch)


def _starting_point(site: Site, request: Request) -> Start:
    base = site.base(request.base)
    existing = site.repository.find_branch(request.branch, site.remote) if request.branch else ""
    return Start(base, request.commit or existing or base.commit, "" if existing else request.branch)


def _take_in_turn(site: Site, request: Request, start: Start) -> Grant:
    queue, began = Queue(site), time.monotonic()
    try:
        while True:
            tried = time.monotonic()
            grant, busy = _take(site, request, start, queue)
            if grant:
                return grant
            now = time.monotonic()
            if now - began >= (request.wait or (_BUSY_PATIENCE if busy else 0)):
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


def _take(site: Site, request: Request, start: Start, queue: Queue) -> tuple[Grant | None, bool]:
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
            verdict = _judge_idle(site, slot, record, scan, start.base.name)
            if verdict.obstacles:
                continue
            if reserved:
                reserved -= 1
                continue
            try:
                return _reuse(site, request, start, verdict, queue), False
            except (Unsuitable, Mounted) as error:
                site.notify(f"Passing over slot {slot.name}: {error}")
    if added := growth.add(site, start.commit, reserved):
        queue.leave()
        slot, record, lock = added
        with lock:
            return hand_out(site, request, start, slot, record, None), False
    return None, busy


def _judge_idle(site: Site, slot: Slot, record: Record, scan: Scan, base: str) -> verdicts.Verdict:
    verdict = verdicts.judge(site, slot, record, scan, locked=True, stop_if_used=True, other_base=base)
    locks = verdict.inspection.locks if verdict.inspection else []
    # Looking at a slot takes the index's lock, so that is what a look leaves if it is killed.
    if list(verdict.obstacles) == [verdicts.LOCKED] and all(path.endswith("/index.lock") for path in locks):
        with suppress(TreewardError):
            eviction.clear_abandoned(record, locks)
            return verdict._replace(obstacles={})
    return verdict


def _reuse(site: Site, request: Request, start: Start, verdict: verdicts.Verdict, queue: Queue) -> Grant:
    checkout, inspection = verdict.facts()
    if checkout.follow_caller():
        inspection = inspection._replace(pristine=False)
    reset = Clearing(site, verdict.slot, verdict.record, "reuse")
    found = ignored.sort(site, verdict.slot, verdict.record, checkout, inspection, deep=False)
    left = found.work or found.disposable or found.undone or inspection.leftovers or verdict.record.seeds
    if left or not inspection.pristine or inspection.head != start.commit:
        reset.reset(checkout, inspection, start.commit, found=found)
    if request.fresh:
        reset.drop_caches(checkout)
    queue.leave()
    return hand_out(site, request, start, verdict.slot, reset.record, checkout)
