"""Which slot will be ready soonest, in a pool that has steps or a `keep_ready` helper."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from treeward import locks
from treeward.errors import TreewardError
from treeward.pool import pace
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.slot import Slot
from treeward.pool.steps import digests, installers, patterns, ready
from treeward.pool.steps.stamps import Stamps
from treeward.process import identity

Idle = tuple[Slot, Record]


def in_order(pool: SlotPool, commit: str, idle: list[Idle]) -> Iterator[Slot]:
    """The idle slots, with the fewest steps to run first. This only guesses; the stamps decide what runs."""
    if len(idle) < 2 and not _helpers_slot(pool):
        yield from (slot for slot, _ in idle)
        return
    costs = {}
    for slot, record in idle:
        costs[slot.directory] = _cost(pool, slot, record, commit)
        if not costs[slot.directory]:
            yield slot
    if prepared := _await_helper(pool, commit):
        yield prepared
    yield from (Slot(each) for each in sorted(costs, key=costs.__getitem__) if costs[each])


def _cost(pool: SlotPool, slot: Slot, record: Record, commit: str) -> int:
    """Any step that must run outweighs all that can be copied."""
    steps, stamps = pool.config.steps, Stamps(slot.directory, record.path)
    due = steps
    with suppress(TreewardError, OSError):  # a damaged slot is passed over later
        moving = _moving(pool, pool.branches.head_of(record.path), commit) if steps else []
        due = tuple(
            step
            for step in steps
            if not (stamp := stamps.get(step))
            or stamps.was_changed(step)
            or patterns.match_any(step.inputs, moving)
            or stamp.inputs != digests.of_inputs(record.path, step)
        )
    return sum(1 if installers.is_shared(step) else len(steps) + 1 for step in due)


def _moving(pool: SlotPool, head: str, commit: str) -> list[str]:
    return pool.branches.differing(head, commit) if head and head != commit else []


def _helpers_slot(pool: SlotPool) -> Idle | None:
    helper = ready.helper(pool)
    if helper is None or identity.liveness(helper) != identity.ALIVE:
        return None
    for slot, record in pool.slots():
        if record and helper == (
            record.lease.process if record.lease else record.intent and record.intent.actor
        ):
            return slot, record
    return None


def _await_helper(pool: SlotPool, commit: str) -> Slot | None:
    """It has begun what a new slot would have to do, and the two would only slow each other down."""
    if not (found := _helpers_slot(pool)):
        return None
    slot, inputs = found[0], [path for step in pool.config.steps for path in step.inputs]
    if inputs and patterns.match_any(inputs, _moving(pool, pool.base().commit, commit)):
        return None
    if not (turn := locks.try_lock(f"{pool.directory}/{ready.AWAITED}")):  # that slot is for somebody else
        return None
    with turn:
        began, said = time.monotonic(), False
        patience = pace.for_helper(pool)
        while (now := _helpers_slot(pool)) and now[0].directory == slot.directory:
            if (waited := time.monotonic() - began) > patience:
                return None
            if waited > 0.5 and not said:
                pool.notify(f"Waiting for slot {slot.name}, which is being set up in the background.")
                said = True
            time.sleep(0.02)
    return slot if os.path.isdir(slot.directory) else None
