"""Choosing what `prune` and `destroy` remove or reset, and doing it."""

import os
import shutil
from functools import partial
from threading import Event
from typing import NamedTuple

from treeward import files, text, threads
from treeward.errors import TreewardError
from treeward.pool import verdict as verdicts
from treeward.pool.acquire import fetching
from treeward.pool.ignored import sorting
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.recovery import recover
from treeward.pool.recovery.repair import repair
from treeward.pool.release import policy, remove
from treeward.pool.release.end_lease import end_locked
from treeward.pool.release.policy import Action, Ending
from treeward.pool.slot import Slot
from treeward.pool.verdict import Obstacle, Obstacles, Verdict
from treeward.process.residents import Scan
from treeward.vcs import trees
from treeward.vcs.protocol import NoRepository

_FULL_DISK = 1 << 20
UNFINISHED = frozenset(
    {
        Obstacle.DIRTY,
        Obstacle.UNTRACKED,
        Obstacle.UNLANDED,
        Obstacle.UNVERIFIED,
        Obstacle.LOCKED,
        Obstacle.ORPHANED,
    }
)


class Outcome(NamedTuple):
    """What was done to a slot or, in a dry run, would be."""

    slot: Slot
    path: str
    found: Obstacles
    blocking: Obstacles  # those of them that keep it standing
    pids: tuple[int, ...] = ()
    size: int = 0
    dropped: tuple[tuple[str, int], ...] = ()  # the caches, which are not rescued, with their sizes


def destroy(
    pool: SlotPool, slot: Slot, allowed: frozenset[Obstacle], *, act: bool, caller_counts: bool = False
) -> Outcome:
    """Remove the slot if all that stands against that is in `allowed`."""
    done = Event()
    try:
        with slot.lock():
            record = repair(pool, slot, slot.require(), leave_reset=True)
            if record is None:
                return Outcome(slot, slot.directory, {}, {})
            # Measuring takes as long as judging, so the two run side by side.
            size = threads.Job(partial(trees.size, record.path, until=done))
            verdict = verdicts.judge(pool, slot, record, Scan(), locked=True, caller_counts=caller_counts)
            if lock := remove.users_lock(pool, record):
                verdict.obstacles[Obstacle.KEPT] = lock
            if files.within(files.working_directory(), record.path):
                verdict.obstacles[Obstacle.HERE] = "your working directory is in it"
            if verdict.checkout and (users := set(verdict.checkout.dependents().values())):
                verdict.obstacles[Obstacle.NEEDED] = f"{text.some(sorted(users))} points into it"
            outcome = _assess(verdict, allowed)
            if outcome.blocking:
                return outcome
            outcome = _measure(pool, verdict, outcome, size.result())
            return _remove(pool, verdict, outcome, allowed) if act else outcome
    except (TreewardError, OSError) as error:
        known = slot.peek()
        return _skipped(slot, known.path if known else slot.directory, Obstacle.FAILED, text.failure(error))
    finally:
        done.set()  # a slot that stays needs no size


def _skipped(slot: Slot, path: str, kind: Obstacle, reason: str) -> Outcome:
    return Outcome(slot, path, {kind: reason}, {kind: reason})


def _assess(verdict: Verdict, allowed: frozenset[Obstacle]) -> Outcome:
    lease = verdict.record.lease
    found = dict(verdict.obstacles)
    if lease:
        found = {Obstacle.IN_USE if lease.subshell else Obstacle.LEASED: "it is leased", **found}
    blocking = {kind: reason for kind, reason in found.items() if kind not in (*allowed, Obstacle.MISSING)}
    return Outcome(
        verdict.slot, verdict.record.path, found, blocking, tuple(p.pid for p in verdict.processes)
    )


def _measure(pool: SlotPool, verdict: Verdict, outcome: Outcome, size: int) -> Outcome:
    if verdict.checkout is None or verdict.inspection is None:
        return outcome
    try:
        caches = sorting.sort(pool, verdict.slot, verdict.record, *verdict.facts(), deep=False).caches
        dropped = tuple((path, trees.size(f"{outcome.path}/{path}")) for path in caches)
        return outcome._replace(size=size, dropped=dropped)
    except FileNotFoundError:  # something that is yet to be ended is deleting files
        return outcome


def _remove(pool: SlotPool, verdict: Verdict, outcome: Outcome, allowed: frozenset[Obstacle]) -> Outcome:
    work = Action.RESCUE if Obstacle.DIRTY in allowed else Action.KEEP
    others = Action.END if Obstacle.IN_USE in allowed else Action.KEEP
    removal = Ending(
        "removal", work, work, work, others, removes=True, overrides=allowed | {Obstacle.MISSING}
    )
    return outcome._replace(blocking=end_locked(pool, verdict.slot, verdict.record, removal))


def prune(pool: SlotPool, *, act: bool, orphans: bool, keep_warm: bool) -> list[Outcome]:
    """Remove, or with `keep_warm` reset, each idle slot whose commits are pushed or merged."""
    unreachable = _fetch(pool)
    recover.sweep(pool)
    recover.end_merged_tasks(pool)
    outcomes = []
    for slot, record in pool.slots():
        outcome: Outcome | None
        if (
            record
            and record.lease
            and record.lease.recovered
            and not (keep_warm or os.path.lexists(record.path))
        ):
            outcome = destroy(
                pool, slot, frozenset({Obstacle.LEASED}), act=act
            )  # deleted by hand, record and all
        elif record and record.lease and orphans and recover.is_abandoned(record.lease):
            orphaned = Obstacle.ORPHANED in verdicts.glance(pool, slot, record, Scan()).obstacles
            outcome = (
                destroy(pool, slot, frozenset({Obstacle.LEASED, Obstacle.ORPHANED}), act=act)
                if orphaned
                else None
            )
        elif record and (record.lease or record.intent):
            continue
        elif record and unreachable and os.path.lexists(record.path):
            outcome = _skipped(slot, record.path, Obstacle.UNREACHABLE, unreachable)
        elif record and keep_warm:
            outcome = _reset_idle(pool, slot, record, act=act)
        else:
            outcome = destroy(
                pool, slot, frozenset({Obstacle.ORPHANED} if orphans else ()), act=act, caller_counts=True
            )
        if outcome and Obstacle.LEASED not in outcome.blocking:
            outcomes.append(outcome)
    return outcomes


def _fetch(pool: SlotPool) -> str:
    """Why the remote cannot be reached, or ""."""
    try:
        if pool.slots():
            fetching.fetch(pool)
    except NoRepository:
        pass
    except (TreewardError, OSError) as error:
        # A fetch needs room, which is what the user is pruning for.
        if min(shutil.disk_usage(place).free for place in (pool.directory, pool.store)) >= _FULL_DISK:
            return text.failure(error)
        pool.notify("The disk is too full for a fetch, so slots are judged by what was last fetched.")
    return ""


def _reset_idle(pool: SlotPool, slot: Slot, seen: Record, *, act: bool) -> Outcome | None:
    try:
        with slot.lock():
            record = slot.require()
            verdict = verdicts.judge(pool, slot, record, Scan(), locked=True, stop_if_used=True)
            outcome = _assess(verdict, frozenset())
            if outcome.found or record.intent:
                return outcome._replace(blocking=outcome.found) if outcome.found else None
            _, inspection = verdict.facts()
            base = pool.idle_base(record)
            if not inspection.branch and not pool.repository.commits_ahead(inspection.head, base.commit):
                return None
            return outcome._replace(
                blocking=end_locked(pool, slot, record, policy.HOLDER_LEFT) if act else {}
            )
    except (TreewardError, OSError) as error:
        return _skipped(slot, seen.path, Obstacle.FAILED, text.failure(error))
