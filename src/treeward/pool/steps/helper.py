"""The process that keeps `keep_ready` idle slots made, at the base and set up, and then exits.

It takes and returns slots as any holder does, so the sweep repairs whatever it leaves if it is killed.
"""

import json
import os
from contextlib import suppress

from treeward import files, forks, locks, text
from treeward.errors import PoolFull, TreewardError
from treeward.pool import helping, holders, hooks, status
from treeward.pool.acquire import create
from treeward.pool.acquire.choose import acquire
from treeward.pool.acquire.request import Holder, Request
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.recovery import recover
from treeward.pool.release import policy
from treeward.pool.release.end_lease import Condition, end_lease
from treeward.pool.slot import Slot
from treeward.pool.steps import ready
from treeward.pool.steps.stamps import Stamps


def main(slot_directory: str) -> None:
    forks.allow()
    os.nice(ready.NICENESS)
    # Linux shares the processor out by session first, and a process's own niceness counts only within one.
    with suppress(OSError), open("/proc/self/autogroup", "w") as group:
        group.write(str(ready.NICENESS))
    slot = Slot(slot_directory)
    wanted = f"{slot.pool_directory}/{ready.WANTED}"
    # A command that finds the lock taken counts on us, so we look again after letting go of it.
    while os.path.exists(wanted) and (lock := locks.try_lock(f"{slot.pool_directory}/{ready.LOCK}")):
        with lock:
            os.ftruncate(lock.descriptor, 0)
            os.write(lock.descriptor, json.dumps(holders.own()).encode())
            files.remove_file(wanted)
            _work(slot)
            os.ftruncate(lock.descriptor, 0)


def _work(slot: Slot) -> None:
    with open(f"{slot.pool_directory}/{ready.LOG}", "wb") as log:
        os.dup2(log.fileno(), 2)
    failed = f"{slot.pool_directory}/{ready.FAILED}"
    try:
        with suppress(PoolFull):  # somebody has taken the room, and they come first
            _top_up(SlotPool.of(slot, _log))
        files.remove_file(failed)
    except (TreewardError, OSError) as error:
        _log(text.failure(error))
        files.replace_file(failed, os.fsencode(text.failure(error)))


def _log(message: str) -> None:
    os.write(2, os.fsencode(f"{message}\n"))


def _top_up(pool: SlotPool) -> None:
    recover.sweep(pool)
    request = Request(Holder(helping.HOLDER, holders.own()), fetch=False)
    tried: set[str] = set()  # each once, so that a slot which never looks ready cannot keep us going
    for _ in range(pool.config.keep_ready):
        words = {each.status.name: each.status.status for each in status.survey(pool, work=False)}
        idle = [(slot, each) for slot, each in pool.slots() if each and words.get(slot.name) == "available"]
        # Among slots that need no step, `get` takes the lowest number, so those are the ones to have ready.
        first = (each for each in idle[: pool.config.keep_ready] if each[0].name not in tried)
        stale = next((slot for slot, record in first if not _is_ready(pool, slot, record)), None)
        if not stale and (len(idle) >= pool.config.keep_ready or create.room(pool) <= 0):
            return
        leased = acquire(pool, request._replace(prefer=stale.name if stale else "", only_new=not stale))
        tried.add(leased.slot.name)
        if kept := end_lease(pool, leased.slot, policy.DISCARD, Condition.of(leased.record)):
            raise TreewardError(f"slot {leased.slot.name} was kept: {'; '.join(kept.values())}")


def _is_ready(pool: SlotPool, slot: Slot, record: Record) -> bool:
    """Asked without the slot's lock, which would make a `get` pass over a slot that is ready."""
    checkout = pool.repository.checkout(record.path, record.worktree_id)
    if checkout.inspect(exclusive=False).head != pool.base().commit:
        return False
    if not record.ready and not hooks.has_untrusted(pool, "post_create"):
        return False
    return not any(map(Stamps(slot.directory, record.path).why_due, hooks.steps(pool)))
