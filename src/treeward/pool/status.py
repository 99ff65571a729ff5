"""Describing the pool as it stands, with no lock taken."""

import os
from typing import NamedTuple

from treeward import files, text, threads
from treeward.errors import TreewardError
from treeward.pool import advice, holders
from treeward.pool import verdict as verdicts
from treeward.pool.advice import Advice
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record, Stage
from treeward.pool.slot import Slot
from treeward.pool.verdict import Obstacle, Verdict
from treeward.process.residents import Scan

HERE = "you're here"
_WORDS = {
    Obstacle.ORPHANED: Obstacle.DAMAGED,
    Obstacle.MISSING: Obstacle.DAMAGED,
    Obstacle.UNSEEN: Obstacle.UNVERIFIED,
    Obstacle.UNTRACKED: Obstacle.DIRTY,
}
_DOING = {
    **dict.fromkeys((Stage.REWRITING, Stage.LANDING), "landed"),
    **dict.fromkeys((Stage.SYNCING, Stage.CARRYING), "synced"),
    **dict.fromkeys((Stage.CREATING, Stage.PREPARING), "set up"),
}


class SlotStatus(NamedTuple):
    """One slot, as `treeward status --json` shows it."""

    name: str
    path: str
    status: str
    branch: str = ""
    detached: bool = False
    branch_error: str = ""
    lock_error: str = ""
    recovery_reason: str = ""
    recovery_backup: str = ""
    flavor: str = ""
    lease_id: str = ""
    lease_holder: str = ""
    leased_at: str | None = None
    processes: tuple[tuple[int, str], ...] = ()
    repository: str = ""
    base_branch: str = ""
    port: int = 0
    ahead: int | None = None
    changed_files: tuple[str, ...] = ()
    reason: str = ""
    next_step: str = ""
    task: str = ""


class ListedSlot(NamedTuple):
    """A status, with the two things that its sentences are made of."""

    status: SlotStatus
    problem: str = ""
    advice: Advice | None = None


def survey(pool: SlotPool, *, work: bool = True) -> list[ListedSlot]:
    """Without `work`, the files of leased slots are not read, so their changes are not reported."""
    scan = Scan()
    listed = [each for each in pool.slots() if not _stage(each[1], Stage.REMOVING)]
    return threads.each(
        lambda each: describe(pool, each[0], each[1], scan, work), listed, min(os.cpu_count() or 2, 4) + 1
    )


def describe_full(pool: SlotPool) -> str:
    """Why `get` found nothing. Leased slots are not inspected, since their lease is reason enough."""
    scan, listed = Scan(), pool.slots()
    lines = [f"all {len(listed)} worktrees are in use or dirty (max_trees = {pool.config.max_trees})"]
    tasks: list[tuple[int, str, str]] = []
    for slot, record in listed:
        if record and record.lease:
            if name := holders.task_name(record.lease):
                tasks += (
                    []
                    if holders.living(record.lease)
                    else [(record.lease.task.active_at, record.lease.since, name)]
                )
            label = f" by {text.printable(record.lease.holder)}" if record.lease.holder else ""
            label += f" as the task {text.printable(name)}" if name not in ("", record.lease.holder) else ""
            why = f"leased{label} since {record.lease.since}"
            why += (
                f". {record.recovery_reason}; {advice.force_return(record)}" if record.recovery_reason else ""
            )
        else:
            status = describe(pool, slot, record, scan).status
            why = f"{status.status}: {status.reason or 'somebody who was waiting comes first'}"
        lines.append(f"  {slot.name:<4}{why}")
    lines.append("Return one, raise max_trees, or queue with --wait SECONDS, which get and run take.")
    if tasks:
        lines.append(
            f"Or park the task that has waited longest: {text.command('treeward', 'park', min(tasks)[-1])}"
        )
    return "\n".join(lines)


def _stage(record: Record | None, *stages: Stage) -> bool:
    return bool(record and record.intent and record.intent.stage in stages)


def describe(pool: SlotPool, slot: Slot, record: Record | None, scan: Scan, work: bool = True) -> ListedSlot:
    if record is None:
        try:
            record = slot.require()
        except (TreewardError, OSError) as error:
            return ListedSlot(
                SlotStatus(slot.name, slot.directory, str(Obstacle.DAMAGED), reason=str(error)), str(error)
            )
    lease = record.lease if record.lease and not record.lease.subshell else None
    status = SlotStatus(
        name=slot.name,
        path=record.path,
        status="leased" if lease else str(Obstacle.IN_USE),
        recovery_backup=record.recovery_backup
        if files.names_in(record.recovery_backup or "/dev/null")
        else "",
        flavor=record.flavor,
        lease_id=lease.id if lease else "",
        lease_holder=lease.holder if lease else "",
        leased_at=lease.since if lease else None,
        repository=record.repo or record.store,
        base_branch=record.base,
        port=record.port,
        task=holders.task_name(lease) if lease else "",
    )
    if record.intent and not record.recovery_reason:
        doing = _DOING.get(record.intent.stage, "reset")
        return ListedSlot(status._replace(reason=f"it is being {doing}"), f"it is being {doing}")
    if record.lease and not work:
        verdict = verdicts.glance(pool, slot, record, scan)
    else:
        verdict = verdicts.judge(pool, slot, record, scan, history=not record.lease)
    next_step = advice.for_slot(verdict)
    status = status._replace(
        recovery_reason=f"{record.recovery_reason}; {next_step}" if record.recovery_reason else "",
        status=str(_word(verdict)),
        processes=tuple(
            (each.pid, each.name) for each in dict.fromkeys((*verdict.processes, *verdict.writing))
        ),
        lock_error=verdict.obstacles.get(Obstacle.LOCKED, ""),
        next_step=str(next_step or ""),
    )
    inspection = verdict.inspection
    if inspection is None:
        problem = verdict.reason(Obstacle.IN_USE)
        status = status._replace(branch_error=verdict.obstacles.get(Obstacle.UNVERIFIED, ""), reason=problem)
        return ListedSlot(status, problem, next_step)
    problem = record.recovery_reason or ("" if record.lease else verdict.reason())
    status = status._replace(
        branch=inspection.branch,
        detached=not (pool.traits.commits_working_copy or inspection.branch),
        ahead=_ahead(pool, record, inspection.head),
        changed_files=(*inspection.changed, *inspection.untracked),
        reason=status.recovery_reason or problem,
    )
    return ListedSlot(status, problem, next_step)


def _word(verdict: Verdict) -> str:
    record = verdict.record
    words = [_WORDS.get(kind, kind) for kind in verdict.obstacles]
    if Obstacle.DAMAGED in words:
        return Obstacle.DAMAGED
    if record.lease:
        return Obstacle.IN_USE if record.lease.subshell and not record.recovery_reason else "leased"
    if record.intent:
        return Obstacle.UNVERIFIED
    if Obstacle.LOCKED in words and not verdict.processes:
        return Obstacle.LOCKED
    if files.within(files.working_directory(), record.path):
        return HERE
    return words[0] if words else "available"


def _ahead(pool: SlotPool, record: Record, head: str) -> int | None:
    if head in ("", record.base_commit):
        return 0
    try:
        return pool.repository.commits_ahead(head, pool.repository.base(record.base, pool.remote).commit)
    except TreewardError:
        return None
