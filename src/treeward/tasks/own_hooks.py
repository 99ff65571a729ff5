"""The hooks that run once in a task's life, for what it has outside its checkout.

All of this runs under the slot's lock.
"""

import tempfile
from contextlib import nullcontext

from treeward.pool import hooks
from treeward.pool.environment import compose
from treeward.pool.ignored import sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Life, Record
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot
from treeward.vcs import trees


def for_new_task(pool: SlotPool, lease: LeaseRecord) -> LeaseRecord:
    """A hook that is added later never runs for this task, whose data it might replace."""
    life = Life.STARTING if pool.config.has_hook("task_start") else Life.RUNNING
    return lease._replace(project=compose.called(pool.store, lease.task_id), life=life)


def start(pool: SlotPool, slot: Slot, record: Record, *, held: bool) -> Record:
    """Run `task_start` if it is due. `held` says that the checkout has somebody's work in it."""
    lease = record.lease
    if not (lease and lease.life):
        return record
    lines, waits = hooks.commands(pool, "task_start"), hooks.has_untrusted(pool, "task_start")
    if waits or not lines:  # the user's own wait for the repository's, so that each runs once
        return slot.write(
            record._replace(lease=lease._replace(life=Life.STARTING if waits else Life.RUNNING))
        )
    from treeward.pool.rescue import originals
    from treeward.pool.steps import digests

    checkout = pool.repository.checkout(record.path, record.worktree_id)

    def ignored_work() -> list[str]:
        return sorting.sort(pool, slot, record, checkout, checkout.inspect(exclusive=False)).work

    before = ignored_work()
    earlier = unchanged_among(record, before)  # what a try that failed has left
    rescuer = Rescuer(pool, slot, record, "task_start")
    life = Life.STARTING
    try:
        with originals.kept(rescuer, checkout, "the task_start hook", earlier) if held else nullcontext():
            hooks.run(lines, "task_start", slot, record)
            life = Life.RUNNING
    finally:
        written = set(ignored_work()).difference(before).union(earlier)
        made = {path: digests.of_content(record.path, [path]) for path in written}
        record = slot.write(record._replace(lease=lease._replace(life=life, made=made)))
    return record


def unchanged_among(record: Record, paths: list[str]) -> list[str]:
    """Those that are as `task_start` left them. They are for this task alone, and yet none of its work."""
    from treeward.pool.steps import digests

    made = record.lease.made if record.lease else {}
    known = (path for path in paths if path in made and trees.exists(record.path, path))
    return [path for path in known if made[path] == digests.of_content(record.path, [path])]


def end(pool: SlotPool, slot: Slot, record: Record, *, has_checkout: bool) -> Record:
    """Run `task_end`, unless it has run. With no checkout, it runs in an empty directory."""
    lease = record.lease
    if not lease or lease.life == Life.ENDED or not pool.config.has_hook("task_end"):
        return record
    with nullcontext(record.path) if has_checkout else tempfile.TemporaryDirectory() as place:
        hooks.run_reporting_failures(pool, "task_end", slot, record._replace(path=place))
    return slot.write(record._replace(lease=lease._replace(life=Life.ENDED)))
