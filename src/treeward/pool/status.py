"""Describing the pool as it stands, with no lock taken."""

import os
from typing import NamedTuple

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool import verdict as verdicts
from treeward.pool.pool import SlotPool
from treeward.pool.record import CREATING, PREPARING, REMOVING, Record
from treeward.pool.release import ending, reset
from treeward.pool.slot import Slot
from treeward.pool.verdict import (
    DAMAGED,
    DIRTY,
    IN_USE,
    LOCKED,
    MISSING,
    ORPHANED,
    UNLANDED,
    UNSEEN,
    UNTRACKED,
    UNVERIFIED,
    Verdict,
)
from treeward.process.residents import Scan

HERE = "you're here"
_WORDS = {ORPHANED: DAMAGED, MISSING: DAMAGED, UNSEEN: UNVERIFIED, UNTRACKED: DIRTY}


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


def survey(pool: SlotPool, *, work: bool = True) -> list[SlotStatus]:
    """Without `work`, the files of leased slots are not read, so their changes are not reported."""
    scan = Scan()
    listed = [each for each in pool.slots() if not _stage(each[1], REMOVING)]
    if sum(not (record and record.intent) for _, record in listed) < 2:  # no git calls to overlap
        return [_describe(pool, slot, record, scan, work) for slot, record in listed]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(os.cpu_count() or 2, 4) + 1) as threads:
        return list(threads.map(lambda each: _describe(pool, each[0], each[1], scan, work), listed))


def describe_full(pool: SlotPool) -> str:
    """Why `get` found nothing. Leased slots are not inspected, since their lease is reason enough."""
    scan, listed = Scan(), pool.slots()
    lines = [f"all {len(listed)} worktrees are in use or dirty (max_trees = {pool.config.max_trees})"]
    for slot, record in listed:
        if record and record.lease:
            label = f" by {text.printable(record.lease.holder)}" if record.lease.holder else ""
            why = f"leased{label} since {record.lease.since}. {record.recovery_reason}".strip(". ")
        else:
            status = _describe(pool, slot, record, scan)
            why = f"{status.status}: {status.reason or 'somebody who was waiting comes first'}"
        lines.append(f"  {slot.name:<4}{why}")
    return "\n".join([*lines, "Return one, raise max_trees, or queue with --wait SECONDS."])


def _stage(record: Record | None, *stages: str) -> bool:
    return bool(record and record.intent and record.intent.stage in stages)


def _describe(pool: SlotPool, slot: Slot, record: Record | None, scan: Scan, work: bool = True) -> SlotStatus:
    if record is None:
        try:
            record = slot.require()
        except (TreewardError, OSError) as error:
            return SlotStatus(slot.name, slot.directory, DAMAGED, reason=str(error))
    lease = record.lease if record.lease and not record.lease.subshell else None
    status = SlotStatus(
        name=slot.name,
        path=record.path,
        status="leased" if lease else IN_USE,
        recovery_reason=record.recovery_reason,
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
    )
    if record.intent and not record.recovery_reason:
        doing = "set up" if _stage(record, CREATING, PREPARING) else "reset"
        return status._replace(reason=f"it is being {doing}")
    if record.lease and not work:
        verdict = verdicts.glance(pool, slot, record, scan)
    else:
        verdict = verdicts.judge(pool, slot, record, scan, history=not record.lease)
    status = status._replace(
        status=_word(verdict),
        processes=tuple(
            (each.pid, each.name) for each in dict.fromkeys((*verdict.processes, *verdict.writing))
        ),
        lock_error=verdict.obstacles.get(LOCKED, ""),
        next_step=_next_step(verdict),
    )
    if inspection := verdict.inspection:
        return status._replace(
            branch=inspection.branch,
            detached=record.flavor == "git" and not inspection.branch,
            ahead=_ahead(pool, record, inspection.head),
            changed_files=(*inspection.changed, *inspection.untracked),
            reason=record.recovery_reason or ("" if record.lease else verdict.reason()),
        )
    return status._replace(branch_error=verdict.obstacles.get(UNVERIFIED, ""), reason=verdict.reason(IN_USE))


def _word(verdict: Verdict) -> str:
    record = verdict.record
    words = [_WORDS.get(kind, kind) for kind in verdict.obstacles]
    if DAMAGED in words:
        return DAMAGED
    if record.lease:
        return IN_USE if record.lease.subshell and not record.recovery_reason else "leased"
    if record.intent:
        return UNVERIFIED
    if LOCKED in words and not verdict.processes:
        return LOCKED
    if files.within(_working_directory(), record.path):
        return HERE
    return words[0] if words else "available"


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def _ahead(pool: SlotPool, record: Record, head: str) -> int | None:
    if head in ("", record.base_commit):
        return 0
    try:
        return pool.repository.commits_ahead(head, pool.repository.base(record.base, pool.remote).commit)
    except TreewardError:
        return None


def _next_step(verdict: Verdict) -> str:
    record, found = verdict.record, verdict.obstacles
    destroy = text.command(*reset.destroy_command(record))
    if ORPHANED in found:
        return f"if its repository was moved, run treeward status there; else rescue and remove it: {destroy}"
    if MISSING in found:
        advice = text.command("treeward", "return", "--force", record.path)
        return f"move it back, or rescue its commits and forget it: {advice}"
    if DAMAGED in found:
        mend = "mend it with git worktree repair, or " if record.flavor == "git" else ""
        advice = text.command(*reset.destroy_command(record, "--include-damaged"))
        return f"{mend}rescue its commits and forget it, which leaves its files: {advice}"
    if (UNVERIFIED in found and verdict.inspection is None) or (record.intent and record.recovery_reason):
        return f"mend the cause, or rescue all of it and remove it: {destroy}"
    work = not {LOCKED, DIRTY, UNTRACKED, UNLANDED, UNVERIFIED}.isdisjoint(found)
    stuck = work and not record.lease and IN_USE not in found
    return ending.way_out(record) if stuck or record.recovery_reason else ""
