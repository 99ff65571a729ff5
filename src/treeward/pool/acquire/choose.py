"""Choosing the slot to hand out, or waiting for one."""

import time
from collections.abc import Iterator
from contextlib import suppress

from treeward.errors import PoolFull, TreewardError
from treeward.mounts import Mounted
from treeward.pool import helping
from treeward.pool import verdict as verdicts
from treeward.pool.acquire import create, fetching, resume
from treeward.pool.acquire.prepare import StartingPoint, hand_out, require_free_branch
from treeward.pool.acquire.queue import Queue
from treeward.pool.acquire.request import LeasedSlot, Origin, Request
from treeward.pool.ignored import sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record, Stage
from treeward.pool.recovery import recover
from treeward.pool.release import policy, processes
from treeward.pool.release.end_lease import end_locked
from treeward.pool.release.reset import Reset
from treeward.pool.slot import Slot, slot_at
from treeward.pool.verdict import Obstacle
from treeward.process.residents import Scan
from treeward.vcs.protocol import Unsuitable

_BUSY_PATIENCE = 15.0


def acquire(pool: SlotPool, request: Request) -> LeasedSlot:
    """If the pool is full, the `keep_ready` helper gives up any slot that it has."""
    try:
        return _acquire(pool, request)
    except PoolFull:
        if request.holder.label == helping.HOLDER or not helping.has_begun(pool):
            raise
    with helping.paused([pool]):
        return _acquire(pool, request._replace(fetch=False, wait=0))


def _acquire(pool: SlotPool, request: Request) -> LeasedSlot:
    request.validate()
    create.check_template(pool)
    start = None
    # With no fetch, a bad base can be refused before the pool exists.
    if not (request.fetch and pool.remote):
        start = None if request.resume else _starting_point(pool, request.origin)
    elif request.origin.branch:
        pool.repository.find_branch(request.origin.branch, "")
    pool.create()
    with pool.turn("holder", request.holder.label if request.resume else ""):
        recover.sweep(pool, request.holder.label if request.resume else None)
        if request.resume and (leased := resume.resume(pool, request)):
            return leased
        if request.fetch:
            fetching.fetch_or_advise(pool)
        start = start or _starting_point(pool, request.origin)
        if request.origin.branch and not start.new_branch:
            _free_branch(pool, request.origin.branch)
        return _take_in_turn(pool, request, start)


def _free_branch(pool: SlotPool, branch: str) -> None:
    """A slot whose lease ended while a spared program stood in it is still on its branch."""
    path = pool.repository.branch_checkout(branch)
    if not path:
        return
    slot = slot_at(path)
    if slot and (lock := slot.try_lock()):
        with lock:
            record = slot.require()
            idle = not (record.lease or record.intent)
            if idle and not verdicts.judge(pool, slot, record, Scan(), locked=True).obstacles:
                end_locked(pool, slot, record, policy.HOLDER_LEFT)
    require_free_branch(pool, branch)


def _starting_point(pool: SlotPool, origin: Origin) -> StartingPoint:
    base = origin.known_base or pool.base(origin.base)
    existing = pool.repository.find_branch(origin.branch, pool.remote) if origin.branch else ""
    return StartingPoint(base, origin.commit or existing or base.commit, "" if existing else origin.branch)


def _take_in_turn(pool: SlotPool, request: Request, start: StartingPoint) -> LeasedSlot:
    queue, began = Queue(pool), time.monotonic()
    try:
        while True:
            tried = time.monotonic()
            leased, busy = _take(pool, request, start, queue)
            if leased:
                return leased
            if recover.end_merged_tasks(pool):
                continue
            now = time.monotonic()
            if now - began >= (request.wait or (_BUSY_PATIENCE if busy else 0)):
                from treeward.pool.status import describe_full

                raise PoolFull(describe_full(pool))
            if request.wait and queue.join():
                pool.notify(f"All worktrees are in use. Waiting up to {request.wait:g} s for one.")
            # A pass inspects every idle slot that it cannot take, so a costly pass is repeated less often.
            time.sleep(0.02 if busy else min(max(0.1, now - tried), max(0, began + request.wait - now)))
            recover.sweep(pool)
            start = (
                start
                if request.origin.fill
                else _starting_point(pool, request.origin._replace(known_base=None))
            )
    finally:
        queue.leave()


def _take(
    pool: SlotPool, request: Request, start: StartingPoint, queue: Queue
) -> tuple[LeasedSlot | None, bool]:
    """Lease a slot. Failing that, say whether another command is busy with one that may soon be free."""
    reserved, scan, busy = queue.ahead(), Scan(), False
    for slot in _candidates(pool, request, start):
        lock = slot.try_lock()
        if lock is None:
            busy = True
            continue
        with lock:
            record = slot.peek()
            if record is None or record.lease or record.intent:
                continue
            verdict = _judge_idle(pool, slot, record, scan, start.base.name)
            if verdict.obstacles:
                continue
            if reserved:
                reserved -= 1
                continue
            try:
                return _reuse(pool, request, start, verdict, queue), False
            except (Unsuitable, Mounted) as error:
                pool.notify(f"Passing over slot {slot.name}: {error}")
    if added := create.add(pool, start.commit, reserved):
        queue.leave()
        slot, record, lock = added
        with lock:
            return hand_out(pool, request, start, slot, record, None), False
    return None, busy


def _candidates(pool: SlotPool, request: Request, start: StartingPoint) -> Iterator[Slot]:
    """The slots that may be free, the best first."""
    idle = [
        (slot, seen)
        for slot, seen in ([] if request.only_new else pool.slots())
        if seen and not (seen.intent and seen.intent.stage in (Stage.CREATING, Stage.PREPARING))
        if seen.intent or not seen.lease or recover.is_abandoned(seen.lease)
    ]
    yield from (slot for slot, _ in idle if slot.name == request.prefer)
    idle = [each for each in idle if each[0].name != request.prefer]
    is_for_person = not (request.only_new or request.fresh or request.holder.label == helping.HOLDER)
    if is_for_person and (pool.config.steps or pool.config.keep_ready):
        from treeward.pool.acquire import soonest

        yield from soonest.in_order(pool, start.commit, idle)
    else:
        yield from (slot for slot, _ in idle)


def _judge_idle(pool: SlotPool, slot: Slot, record: Record, scan: Scan, base: str) -> verdicts.Verdict:
    verdict = verdicts.judge(pool, slot, record, scan, locked=True, stop_if_used=True, other_base=base)
    locks = verdict.inspection.locks if verdict.inspection else []
    # Our own inspection takes the index's lock, and leaves it behind if it is killed.
    if list(verdict.obstacles) == [Obstacle.LOCKED] and all(path.endswith("/index.lock") for path in locks):
        with suppress(TreewardError):
            processes.clear_abandoned(record, locks)
            return verdict._replace(obstacles={})
    return verdict


def _reuse(
    pool: SlotPool, request: Request, start: StartingPoint, verdict: verdicts.Verdict, queue: Queue
) -> LeasedSlot:
    checkout, inspection = verdict.facts()
    if checkout.copy_sparse_patterns():
        inspection = inspection._replace(pristine=False)
    record = verdict.record
    found = sorting.sort(pool, verdict.slot, record, checkout, inspection, deep=False)
    left = found.holders or found.disposable or found.undone or inspection.leftovers or record.seeds
    needs_reset = left or not inspection.pristine or inspection.head != start.commit
    if needs_reset or request.fresh:
        reset = Reset(pool, verdict.slot, record, "reuse")
        if needs_reset:
            reset.run(checkout, inspection, start.commit, found=found, quiet=True)
        if request.fresh:
            reset.drop_caches(checkout)
        record = reset.record
    queue.leave()
    return hand_out(pool, request, start, verdict.slot, record, checkout)
