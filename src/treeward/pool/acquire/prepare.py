"""Setting a slot up for its new holder."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import activity, environment, helping, hooks, pace
from treeward.pool.acquire.request import LeasedSlot, Request
from treeward.pool.environment import approvals
from treeward.pool.ignored import seeding, sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record, Stage
from treeward.pool.recovery.repair import repair
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot, slot_at
from treeward.vcs import runner, trees
from treeward.vcs.protocol import Base, Checkout

if TYPE_CHECKING:
    from treeward.pool.rescue.filling import Filling
    from treeward.pool.steps.running import Update


class StartingPoint(NamedTuple):
    base: Base
    commit: str
    new_branch: str


def require_free_branch(pool: SlotPool, branch: str) -> None:
    if path := pool.repository.branch_checkout(branch):
        slot = slot_at(path)
        where = f"slot {slot.name}, {text.short_path(path)}" if slot else text.short_path(path)
        raise TreewardError(f"branch {branch!r} already exists and is checked out in {where}")


def hand_out(
    pool: SlotPool,
    request: Request,
    start: StartingPoint,
    slot: Slot,
    record: Record,
    checkout: Checkout | None,
) -> LeasedSlot:
    """Set the slot up and record the lease. With no checkout, the slot is new and has no files yet."""
    lease, new = request.lease(), not record.ready
    if not (request.earlier and request.earlier.since):  # a parked task has its place in history already
        lease = lease.with_task(
            begins=[*lease.task.begins, start.base.commit], on_default=not request.origin.base
        )
        if request.origin.base:
            lease = lease.with_task(heard=pool.upkeep().last_event())
    record = record._replace(
        lease=lease,
        repo=pool.repo or "",
        base=start.base.name,
        base_commit=start.base.commit,
        start=start.base.commit if request.origin.fill else start.commit,
        recovery_reason="",
        reclaimed="",
    )
    try:
        activity.forget(slot.directory)
        created = checkout is None
        if checkout is None:
            checkout = pool.repository.checkout(record.path, record.worktree_id)
            # A crowd of parallel checkouts is no faster, and starves every other command.
            making = (
                each
                for _, each in pool.slots()
                if each and each.intent and each.intent.stage == Stage.CREATING
            )
            checkout.populate(start.commit, alone=len(list(making)) < 2)
            checkout.remember_set_up(None)
        record = _prepare(pool, request, start, slot, record, checkout, created)
        checkout.protect()
        # Among somebody's work, the hook may have built on that, or left out a file that it found there.
        is_shaped = request.origin.fill or (record.lease and record.lease.task.made)
        ready = not (is_shaped or hooks.has_untrusted(pool, "post_create"))
        record = slot.write(record._replace(intent=None, ready=ready))
    except BaseException:
        runner.abandon_all()
        if request.origin.fill:
            with suppress(TreewardError, OSError):
                request.origin.fill.clear()
        with suppress(TreewardError, OSError):  # else the intent stays, for the next command
            repair(pool, slot, slot.require())
        raise
    if not request.only_new and request.holder.label != helping.HOLDER:
        helping.keep_ready(pool, slot)
    return LeasedSlot(slot, record, lease, new)


def _prepare(
    pool: SlotPool,
    request: Request,
    start: StartingPoint,
    slot: Slot,
    record: Record,
    checkout: Checkout,
    created: bool,
) -> Record:
    seeds = seeding.choose(pool, checkout, request.manifest)
    post_create = hooks.commands(pool, "post_create")
    steps = hooks.steps(pool)
    hooks.mention_untrusted_env(pool)
    update = None
    if steps:
        from treeward.pool.steps.running import Update

        update = Update(pool, slot, checkout, steps, fresh=request.fresh)
    has_more = seeds or post_create or created or request.origin.branch or request.origin.fill
    approvals.carry(slot, record)  # before anybody asks a version manager for a version
    if not (has_more or (update and update.is_due())):
        return record
    record = slot.intend(record, Stage.PREPARING, commit=start.base.commit, branch=start.new_branch)
    if seeds:
        Rescuer(pool, slot, record, "seeding").rescue(checkout, seeding.displaced(record, seeds))
        record = slot.write(record._replace(seeds={path: [] for path in seeds}))
    if request.origin.fill:  # before the seeds, so that a restored file wins over a seed of the same name
        request.origin.fill.begin(slot, record, checkout)
        seeds = [path for path in seeds if trees.occupant(record.path, path) in (None, path)]
    if seeds:
        record = slot.write(record._replace(seeds=seeding.plant(slot, record, seeds)))
    if request.origin.branch:
        with pool.turn("branch", request.origin.branch):
            require_free_branch(pool, request.origin.branch)
            if pool.repository.find_branch(request.origin.branch, "") not in ("", start.commit):
                raise TreewardError(f"branch {request.origin.branch!r} has just moved; try again")
            checkout.switch(request.origin.branch)
    if seeds or request.origin.fill:
        approvals.carry(slot, record)
    restored = sorting.holders_files(pool, slot, record, checkout) if request.origin.fill else []
    settings = _sparing_submodules(checkout) if request.origin.fill else {}
    warning = None
    if created or request.origin.branch:
        variables = environment.for_slot(slot, record, new=not record.ready, tag=False)
        warning = checkout.run_post_checkout(start.commit, settings, variables)
    if warning:
        pool.notify(warning)
    began = time.monotonic()
    if request.origin.fill:
        stepped = _set_up_around(request.origin.fill, pool, slot, record, update, post_create, settings)
    else:
        stepped = update is not None and update.run(record, held=False)
        hooks.run(post_create, "post_create", slot, record, new=not record.ready)
        if update and post_create:
            update.accept_hooks_changes()
    if not (post_create or stepped) and warning is None:
        return record
    pace.note(pool, time.monotonic() - began)
    # What the hooks have made or changed is part of the slot, and none of its holder's work.
    copied = seeding.signatures(record.path, (path for path, signature in record.seeds.items() if signature))
    shaped = [path for path in copied if copied[path] != record.seeds[path]]
    record = record._replace(seeds=record.seeds | copied, shaped_seeds=shaped)
    inspection = checkout.inspect(exclusive=True)
    found = sorting.sort(pool, slot, record, checkout, inspection)
    if request.origin.fill:  # what was built from somebody's work must leave with them
        restored += (leaf for path in found.output for leaf in trees.leaves(record.path, path))
    elif record.lease and record.lease.task and post_create:
        made = pool.upkeep().claim(record, found.work)
        restored += made
        record = record._replace(lease=record.lease.with_task(made=made))
    sorting.remember_prepared(slot, record.path, found, restored)
    if not request.origin.fill:
        checkout.remember_set_up(inspection)
    return record


def _sparing_submodules(checkout: Checkout) -> dict[str, str]:
    from treeward.pool.steps import submodules

    if not os.path.lexists(f"{checkout.path}/.gitmodules"):
        return {}
    return submodules.holding_still(checkout.path, checkout.inspect(exclusive=False).changed)


def _set_up_around(
    fill: "Filling",
    pool: SlotPool,
    slot: Slot,
    record: Record,
    update: "Update | None",
    post_create: list[str],
    settings: dict[str, str],
) -> bool:
    """Run the steps and hooks in a slot that has work in it. Whether any step was due."""

    @contextmanager
    def tolerated() -> Iterator[None]:
        try:
            yield
        except TreewardError as error:
            # Unfinished work may well break the set-up, and its owner must be able to get at it.
            pool.notify(f"{error}\nThe slot has your work in it, but is not fully set up.")
        fill.mend()

    fill.mend()  # git's own hook has run
    stepped = bool(update and update.is_due())
    with tolerated():
        if update:
            update.run(record, held=True)
    changed = fill.change_outputs()
    with tolerated():
        for line in post_create:
            hooks.run([line], "post_create", slot, record, new=not record.ready, git_settings=settings)
            fill.mend()
    if update and post_create and not changed:
        update.accept_hooks_changes()
    fill.finish()
    return stepped
