"""The hooks that run once in a task's life, for what it has outside its checkout.

All of this runs under the slot's lock.
"""

import os
import stat
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext

from treeward import files
from treeward.pool import hooks
from treeward.pool.environment import compose
from treeward.pool.ignored import sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.rescue import originals
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot
from treeward.pool.steps import digests
from treeward.pool.task_record import Life
from treeward.vcs import trees


def for_new_task(pool: SlotPool, lease: LeaseRecord) -> LeaseRecord:
    """A hook that is added later never runs for this task, whose data it might replace."""
    life = Life.STARTING if pool.config.has_hook("task_start") else Life.RUNNING
    shared = compose.named_in(f"{pool.repo}/.env") if pool.repo else ""
    return lease.with_task(
        project=compose.called(pool.store, lease.task_id), shared_project=shared, life=life
    )


def start(pool: SlotPool, slot: Slot, record: Record, *, held: bool) -> Record:
    """Run `task_start` if it is due. `held` says that the checkout has somebody's work in it."""
    lease = record.lease
    if not lease or lease.task.life is Life.RUNNING:
        return record
    lines, waits = hooks.commands(pool, "task_start"), hooks.has_untrusted(pool, "task_start")
    if waits or not lines:  # the user's own wait for the repository's, so that each runs once
        return slot.write(
            record._replace(lease=lease.with_task(life=Life.STARTING if waits else Life.RUNNING))
        )
    checkout = pool.repository.checkout(record.path, record.worktree_id)

    def ignored_work() -> list[str]:
        return sorting.sort(pool, slot, record, checkout, checkout.inspect(exclusive=False)).work

    before = ignored_work()
    earlier = unchanged_among(record, before)  # what a try that failed has left
    rescuer = Rescuer(pool, slot, record, "task_start")
    keeping = originals.kept(rescuer, checkout, "the task_start hook", earlier, allows_additions=True)
    life, ran = Life.STARTING, list(lease.task.ran)
    try:
        with keeping if held else nullcontext():
            for line in [line for line in lines if digests.of_text([line]) not in lease.task.ran]:
                hooks.run([line], "task_start", slot, record)
                ran.append(digests.of_text([line]))
            life, ran = Life.RUNNING, []
    finally:
        written = set(ignored_work()).difference(before).union(earlier)
        made = {path: digests.of_content(record.path, [path]) for path in written}
        record = slot.write(record._replace(lease=lease.with_task(life=life, ran=ran, made=made)))
    return record


def claim(record: Record, paths: Iterable[str]) -> dict[str, str]:
    """Digests of those of a hook's files that have the task's id in them, and so must not reach another."""
    own = os.fsencode(record.lease.task_id) if record.lease else b""
    small = (
        path
        for path, found in trees.walk(record.path, paths)
        if stat.S_ISREG(found.st_mode) and found.st_size < 1 << 16
    )
    readable = (path for path in small if os.access(f"{record.path}/{path}", os.R_OK))
    return {
        path: digests.of_content(record.path, [path])
        for path in readable
        if own in (files.read_bytes(f"{record.path}/{path}") or b"")
    }


def unchanged_among(record: Record, paths: list[str]) -> list[str]:
    """Those that are as `task_start` left them. They are for this task alone, and yet none of its work."""
    made = record.lease.task.made if record.lease else {}
    known = (path for path in paths if path in made and trees.exists(record.path, path))
    return [path for path in known if made[path] == digests.of_content(record.path, [path])]


def end(pool: SlotPool, slot: Slot, record: Record, *, has_checkout: bool) -> Record:
    """Run `task_end`, unless it has run. With no checkout, it runs in an empty directory."""
    lease = record.lease
    if not lease or lease.task.life == Life.ENDED or not pool.config.has_hook("task_end"):
        return record
    if hooks.has_untrusted(pool, "task_end"):
        pool.notify(f"To clean up after the task yourself: its TREEWARD_TASK_ID was {lease.task_id}.")
    with nullcontext(record.path) if has_checkout else tempfile.TemporaryDirectory() as place:
        hooks.run_reporting_failures(pool, "task_end", slot, record._replace(path=place))
    return slot.write(record._replace(lease=lease.with_task(life=Life.ENDED)))
