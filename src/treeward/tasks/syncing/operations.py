"""Syncing tasks: fetching, bringing the bases forward, and taking each task in its turn."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from treeward import text
from treeward.errors import TreewardError, VcsError
from treeward.pool.acquire import fetching
from treeward.pool.pool import SlotPool
from treeward.pool.recovery import recover
from treeward.pool.recovery.repair import repair
from treeward.pool.rescue.parked import Parked
from treeward.tasks import listing, packages, readiness
from treeward.tasks import operations as task_operations
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Base, Lineage
from treeward.tasks.refusals import NotLanded
from treeward.tasks.syncing import seeds
from treeward.tasks.syncing.outcome import Conflicts, Outcome, Synced
from treeward.tasks.syncing.rebasing import Rebasing
from treeward.tasks.task import Task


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
    if fetch:
        fetching.fetch_or_advise(pool)
        _fetch_forks(pool, chosen)
    history = Lineage(pool)
    bases = {each.name: _base_of(history, each) for each in chosen}
    for name in dict.fromkeys(bases.values()) or [pool.base().name]:
        if name and not history.task_on(name):
            with suppress(VcsError):  # each of its tasks will say what is wrong with it
                _bring_forward(pool, history.base(name))
    for task in sorted(chosen, key=lambda each: _depth(history, bases[each.name])):
        if words is None and isinstance(task, Parked):
            advice = f"To sync it all the same: {text.command('treeward', 'sync', task.name)}"
            yield Synced(task.name, Outcome.PARKED, bases[task.name], reason="it is parked", advice=advice)
            continue
        synced = _attempt(pool, task)
        yield synced._replace(base=synced.base or bases[task.name])


def _base_of(history: Lineage, task: Task | Parked) -> str:
    try:
        return history.followed(tasks.line_of(task)).base
    except TreewardError:
        return ""


def _depth(history: Lineage, base: str) -> int:
    """How many tasks lie below one that has this base."""
    below = set[str]()
    with suppress(TreewardError):
        while base and base not in below and (parent := history.task_on(base)):
            below.add(base)
            base = parent.base
    return len(below)


def _fetch_forks(pool: SlotPool, chosen: list[Task | Parked]) -> None:
    """A task may be pushed to another remote than the one that bases come from."""
    for remote in pool.branches.remotes_of([each.lease.branch for each in chosen]):
        if remote != pool.remote:
            try:
                pool.repository.fetch(remote, pool.config.fetch_timeout)
            except VcsError as error:
                pool.notify(f"Going on with what was last fetched from {text.printable(remote)}: {error}")


def _bring_forward(pool: SlotPool, base: Base) -> None:
    """Tasks go onto the newer of the local base and the remote's, so they do not depend on this."""
    name, old = text.printable(base.name), base.tips.local
    if base.diverged:
        pool.notify(listing.divergence(pool, base))
    if base.gone or old in ("", base.onto):
        return
    with pool.turn("land", "queue"):
        try:
            if not (problem := readiness.lack_of_room(pool, base, base.onto, then="sync")):
                pool.branches.advance(base.name, old, base.onto)
        except TreewardError as error:
            problem = str(error)
    if problem:
        pool.notify(f"Your {name} stays where it is: {problem.rstrip('.')}.")
    else:
        pool.notify(f"Fast-forwarded {name}, {old[:10]}..{base.onto[:10]}.")


def _attempt(pool: SlotPool, task: Task | Parked) -> Synced:
    try:
        if not isinstance(task, Parked):
            return _sync(pool, task)
        back = task_operations.with_slot(pool, task.name)
        try:
            return _sync(pool, back)
        finally:
            _park_again(pool, task.name)
    except NotLanded as refusal:
        outcome = Outcome.CONFLICT if isinstance(refusal, Conflicts) else Outcome.REFUSED
        return Synced(
            task.name,
            outcome,
            reason=str(refusal),
            paths=refusal.paths,
            fix=refusal.fix,
            advice=refusal.advice,
        )
    except (TreewardError, OSError) as error:
        return Synced(task.name, Outcome.FAILED, reason=text.failure(error))


def _park_again(pool: SlotPool, name: str) -> None:
    try:
        if tasks.find(pool, name):
            task_operations.park(pool, name)
            pool.notify(f"Parked {text.printable(name)} again.")
    except TreewardError as error:
        pool.notify(str(error))


def _sync(pool: SlotPool, task: Task) -> Synced:
    with pool.turn("task", task.name), task.slot.lock():
        repair(pool, task.slot, tasks.reread(task).record, leave_reset=True)
        task = tasks.reread(task)
        if task.record.intent:
            raise NotLanded("a command was interrupted there; see `treeward status`")
        if busy := readiness.who_is_at_work(task):
            return Synced(task.name, Outcome.WORKING, reason=busy)
        synced = Rebasing(pool, task).run()
        if synced.outcome == Outcome.MERGED:
            return synced
        try:  # the seeds first, since a step may read one, such as .npmrc
            synced = synced._replace(seeds=tuple(seeds.refresh(pool, task.slot, task.slot.require())))
            return synced._replace(prepared=packages.renew(pool, task.slot, task.slot.require()))
        except (TreewardError, OSError) as error:
            return synced._replace(reason=text.failure(error))
