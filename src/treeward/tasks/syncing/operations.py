"""Syncing tasks: fetching, bringing the bases forward, and taking each task in its turn."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from treeward import text, threads
from treeward.errors import TreewardError, VcsError
from treeward.pool import environment
from treeward.pool.acquire import fetching
from treeward.pool.pool import SlotPool
from treeward.pool.recovery import recover
from treeward.pool.recovery.repair import repair
from treeward.pool.rescue.parked import Parked
from treeward.tasks import ending, force_pushes, listing, packages, readiness
from treeward.tasks import operations as task_operations
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Base, Lineage
from treeward.tasks.refusals import NotLanded
from treeward.tasks.said import pass_on_what_hooks_said
from treeward.tasks.syncing import seeds
from treeward.tasks.syncing.outcome import Conflicts, Outcome, Synced
from treeward.tasks.syncing.rebasing import Rebasing
from treeward.tasks.task import Task

_AT_ONCE = 4


def sync_each(pool: SlotPool, words: Sequence[str | None] | None, *, fetch: bool) -> Iterator[Synced]:
    """The tasks that `words` name, or with None all of them. One that fails does not hold up the next.

    A parked task is synced only if it is named, since that takes a slot for a while.
    """
    recover.sweep(pool)
    if words is None:
        chosen = [each for each in tasks.every(pool) if each.lease.task]
    else:  # all the names first, so that a typing slip syncs nothing
        found = (tasks.require(pool, word, sweep=False) for word in words)
        chosen = list({each.name: each for each in found}.values())
    readiness.require_working_clone(pool)
    pool.create()
    if fetch:
        fetching.fetch_or_advise(pool)
        _fetch_forks(pool, chosen)
    history = Lineage(pool)
    if live := next((each for each in chosen if isinstance(each, Task)), None):
        pool.branches.environment_in = partial(environment.for_checkout, task=live.record)
    bases = {each.name: _base_of(history, each) for each in chosen}
    for name in dict.fromkeys([pool.base().name, *bases.values()]):
        if name and not history.task_on(name):
            with suppress(VcsError):  # each of its tasks will say what is wrong with it
                _bring_forward(pool, history, history.base(name))
    levels = defaultdict[int, list[Task | Parked]](list)
    for task in chosen:
        levels[history.depth(bases[task.name])].append(task)
    for _, level in sorted(levels.items()):
        for synced in _sync_level(pool, level, with_parked=words is not None):
            yield synced._replace(base=synced.base or bases[synced.name])


def _sync_level(pool: SlotPool, level: list[Task | Parked], *, with_parked: bool) -> Iterator[Synced]:
    """None of these builds on another. Whatever may print or prompt still runs for one task at a time."""
    live, rebased = [each for each in level if isinstance(each, Task)], {}
    if len(live) > 1 and pool.branches.rewrites_unattended(live[0].record.path):
        count = min(_AT_ONCE, os.cpu_count() or 1)
        rebased = {each.name: each for each in threads.each(partial(_rebase, pool), live, count)}
    for task in level:
        if isinstance(task, Task):
            yield _set_up(pool, task, rebased.get(task.name) or _rebase(pool, task))
        elif with_parked:
            yield _sync_parked(pool, task.name)
        else:
            advice = f"To sync it all the same: {text.command('treeward', 'sync', task.name)}"
            yield Synced(task.name, Outcome.PARKED, reason="it is parked", advice=advice)


def _base_of(history: Lineage, task: Task | Parked) -> str:
    try:
        return history.followed(tasks.line_of(task)).base
    except TreewardError:
        return ""


def _fetch_forks(pool: SlotPool, chosen: list[Task | Parked]) -> None:
    """A task may be pushed to another remote than the one that bases come from."""
    for remote in pool.branches.remotes_of([each.lease.branch for each in chosen]):
        if remote != pool.remote:
            try:
                pool.repository.fetch(remote, pool.config.fetch_timeout)
            except VcsError as error:
                pool.notify(f"Going on with what was last fetched from {text.printable(remote)}: {error}")


def _bring_forward(pool: SlotPool, history: Lineage, base: Base) -> None:
    """Tasks go onto the newer of the local base and the remote's, so they do not depend on this."""
    name, old = text.printable(base.name), base.tips.local
    if not force_pushes.mention_of_base(pool, history, base, old) and base.diverged:
        pool.notify(listing.divergence(pool, base))
    if base.gone or old in ("", base.onto):
        return
    with pool.turn("land", "queue"):
        try:
            if not (problem := readiness.lack_of_room(pool, base, base.onto, then="sync")):
                pool.branches.advance(base.name, old, base.onto)
        except TreewardError as error:
            problem = str(error)
    pass_on_what_hooks_said(pool)
    if problem:
        pool.notify(f"Your {name} stays where it is: {problem.rstrip('.')}.")
    else:
        pool.notify(f"Fast-forwarded {name}, {old[:10]}..{base.onto[:10]}.")


def _sync_parked(pool: SlotPool, name: str) -> Synced:
    try:
        task = task_operations.with_slot(pool, name)
    except (TreewardError, OSError) as error:
        return _not_synced(name, error)
    synced = _set_up(pool, task, _rebase(pool, task))
    try:
        if tasks.find(pool, name):
            task_operations.park(pool, name)
            pool.notify(f"Parked {text.printable(name)} again.")
    except (TreewardError, OSError) as error:
        pool.notify(text.failure(error))
    return synced


@contextmanager
def _held(pool: SlotPool, task: Task) -> Iterator[Task]:
    with pool.turn("task", task.name), task.slot.lock():
        repair(pool, task.slot, tasks.reread(task).record, leave_reset=True)
        task = tasks.reread(task)
        if task.record.intent:
            raise NotLanded("a command was interrupted there; see `treeward status`")
        yield task


def _rebase(pool: SlotPool, task: Task) -> Synced:
    try:
        with _held(pool, task) as task:
            if busy := readiness.who_is_at_work(task):
                return Synced(task.name, Outcome.WORKING, reason=busy)
            return Rebasing(pool, task).run()
    except (TreewardError, OSError) as error:
        return _not_synced(task.name, error)


def _not_synced(name: str, error: TreewardError | OSError) -> Synced:
    if not isinstance(error, NotLanded):
        return Synced(name, Outcome.FAILED, reason=text.failure(error))
    outcome = Outcome.CONFLICT if isinstance(error, Conflicts) else Outcome.REFUSED
    return Synced(name, outcome, reason=str(error), paths=error.paths, fix=error.fix, advice=error.advice)


def _set_up(pool: SlotPool, task: Task, synced: Synced) -> Synced:
    if not synced.is_done:
        return synced
    try:
        with _held(pool, task) as task:
            if synced.outcome == Outcome.MERGED:
                ending.end_if_merged(pool, task.slot, task.record)
                return synced
            # The seeds come first, since a step may read one, such as .npmrc.
            synced = synced._replace(seeds=tuple(seeds.refresh(pool, task.slot, task.record)))
            return synced._replace(prepared=packages.renew(pool, tasks.reread(task)))
    except tasks.NoSuchTask:
        return synced
    except (TreewardError, OSError) as error:
        return synced._replace(reason=text.failure(error))
