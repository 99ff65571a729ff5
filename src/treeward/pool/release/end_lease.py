"""The one way that a lease ends: judge the slot, run the hooks, end its processes, and reset it."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError, VcsError, WorkKept
from treeward.pool import holders, hooks
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.recovery.repair import repair
from treeward.pool.release import processes
from treeward.pool.release.policy import (
    Action,
    By,
    Ending,
    TaskFate,
    weigh,
)
from treeward.pool.release.remove import Removal
from treeward.pool.release.reset import Reset
from treeward.pool.rescue import store
from treeward.pool.slot import Slot
from treeward.pool.verdict import Obstacle, Obstacles, Verdict
from treeward.process.identity import Identity

_PRECONDITION = "failed to return worktree: lease precondition failed"


class ConditionFailed(TreewardError):
    pass


class Condition(NamedTuple):
    """Which lease the caller means. An empty id means "no lease"; None asks for nothing."""

    lease_id: str | None = None
    holder: str | None = None

    @classmethod
    def of(cls, record: Record) -> "Condition":
        return cls(record.lease.id if record.lease else "")

    def check(self, record: Record) -> None:
        lease, path = record.lease, text.short_path(record.path)
        if lease is None:
            problem = f"{path} is not leased" if self.lease_id or self.holder is not None else ""
        elif self.lease_id not in (None, lease.id):
            problem = f"lease identity does not match that of {path}"
        elif self.holder not in (None, lease.holder):
            problem = f"lease holder does not match that of {path}"
        else:
            problem = ""
        if problem:
            raise ConditionFailed(f"{_PRECONDITION}: {problem}")


def end_lease(
    pool: SlotPool,
    slot: Slot,
    ending: Ending,
    condition: Condition,
    *,
    leaver: Identity | None = None,
    ask: Callable[[str], bool] = lambda question: False,
) -> Obstacles:
    """End the lease, or say why the table keeps it. Raises WorkKept if a question is answered with no.

    `leaver` is the holder that is done with the slot. The lease outlasts it if it has other holders.
    """
    seen = slot.read()
    if seen is None and condition != Condition():
        raise ConditionFailed(f"{_PRECONDITION}: slot {slot.name} is gone")
    with slot.lock():
        current = slot.require()
        if current.lease is None and condition.lease_id and condition.lease_id == current.reclaimed:
            return {}  # another command saw the holder's death first
        condition.check(current)
        if seen and current.lease and Condition.of(current) != Condition.of(seen):
            pool.notify(f"Slot {slot.name} came back and went to a new holder meanwhile, who keeps it.")
            return {}
        record = repair(pool, slot, current, leave_reset=True)
        if record is None:
            return {}
        if leaver and record.lease and (reason := _leave_to_others(slot, record, record.lease, leaver)):
            return {Obstacle.HELD: reason}
        objections = end_locked(pool, slot, record, ending)
    if not objections or ending.changes is not Action.ASK:
        return objections
    # Nobody queues behind a prompt. The answer is for this lease, and for no later one.
    found = f"{text.short_path(record.path)}: {'; '.join(objections.values())}."
    if not ask(f"{found}\nRescue its work and return it anyway?"):
        advice = text.command(
            "treeward", "return", "--force", (record.lease and record.lease.task.name) or record.path
        )
        raise WorkKept(f"worktree not returned: {found}\nTo rescue its work and return it anyway: {advice}")
    return end_lease(pool, slot, ending.agreed(), Condition.of(record))


def end_locked(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> Obstacles:
    """`end_lease`, for a caller that holds the slot's lock and has read the record under it."""
    if record.lease and record.lease.task and ending.task is TaskFate.WAITS and not record.intent:
        _let_task_wait(pool, slot, record, record.lease, ending)
        return {Obstacle.TASK: f"it is the task {text.printable(record.lease.task.name)}"}
    verdict, objections = _settle(pool, slot, record, ending)
    record = verdict.record
    if objections:
        if record.lease and record.lease.supervised and ending.others is Action.KEEP:  # its reaper is done
            finished = (
                ending.by is By.HOLDER
                and ending.task is TaskFate.WAITS
                and list(objections) != [Obstacle.IN_USE]
            )
            lease = record.lease._replace(supervised=False, finished=finished)
            slot.write(record._replace(lease=lease._replace(process=None) if lease.task else lease))
        return objections
    if (
        record.lease
        and record.lease.task
        and ending.task in (TaskFate.RETURNED, TaskFate.WAITS)
        and verdict.inspection
    ):
        pool.upkeep().record_return(record, verdict.inspection.head)
    if record.lease and record.lease.task:
        from treeward.pool.environment import compose

        verdict = verdict._replace(record=(record := compose.given_to_task(slot, record)))
    run = None
    if record.lease and record.lease.task:
        from treeward.pool import runs

        run = runs.read(slot.directory)
    if ending.removes or Obstacle.MISSING in verdict.obstacles:
        Removal(pool, slot, record._replace(intent=None), ending.name).run(verdict)
    elif verdict.processes and ending.others is Action.KEEP:
        # Only spared programs are left, such as an editor. The next hand-out resets the slot after them.
        slot.write(record._replace(lease=None, recovery_reason="", previous=""))
        pool.notify(f"Spared {processes.names(verdict.processes)}. The slot is in use until they leave it.")
    else:
        _reset(pool, verdict, ending)
    if record.lease and record.lease.task:
        runs.forget(slot.directory, run)
    if record.lease and run and run.new_branch and ending.task is TaskFate.RETURNED:
        _drop_empty_branch(pool, record, record.lease.branch)
    store.expire(pool.rescues)
    return objections


def _drop_empty_branch(pool: SlotPool, record: Record, branch: str) -> None:
    """The branch was made for the task. It goes if its base has all of it, and nothing builds on it."""
    from treeward.pool.rescue import parked

    with suppress(TreewardError):
        local, remote = pool.branches.tips(branch, pool.remote)
        bases = [each.base for _, each in pool.slots() if each and each.lease]
        if not local or remote or branch in (*bases, *(each.base for each in parked.every(pool))):
            return
        if local == record.start and not pool.repository.commits_ahead(local, pool.base(record.base).commit):
            pool.branches.delete(branch, local)


def _let_task_wait(pool: SlotPool, slot: Slot, record: Record, lease: LeaseRecord, ending: Ending) -> None:
    """The holder has gone, and its processes go with it. The task keeps its slot."""
    if lease.supervised:
        processes.end(pool, record, ending.reach)
    lease = lease._replace(process=None, sharers=[], declared=[], supervised=False)
    lease = lease.with_task(active_at=int(time.time()))
    slot.write(record._replace(lease=lease, recovery_reason=""))


def _settle(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> tuple[Verdict, Obstacles]:
    """Judge the slot, run the hooks, end the processes, and judge again if that may have changed it."""
    verdict, objections = weigh(pool, slot, record, ending)
    if objections:
        # A holder's own processes end with it even so, and one of them may have been the objection.
        holder_left = ending.by is By.HOLDER or (
            ending.by is By.BYSTANDER and bool(record.lease and record.lease.supervised)
        )
        ended = holder_left and processes.end(pool, record, processes.OWN)
        return _settle(pool, slot, record, ending) if ended else (verdict, objections)
    hooked = False
    if record.lease and record.lease.task and record.lease.supervised and ending.by is By.USER:
        from treeward.pool.release import runners

        hooked = runners.stop_unless_caller(slot)
    if record.lease and record.lease.task and ending.task is not TaskFate.PARKED and not record.intent:
        record = pool.upkeep().run_end_hook(slot, record, has_checkout=verdict.checkout is not None)
        hooked |= record != verdict.record
    if verdict.checkout:
        hooked |= hooks.run_pre_return(pool, slot, record, parks=ending.task is TaskFate.PARKED)
    if verdict.checkout and ending.removes:
        hooked |= hooks.run_reporting_failures(pool, "pre_destroy", slot, record)
    if processes.end(pool, record, ending.reach) or hooked:
        # A slot can be reset around what was spared, but it cannot be removed.
        again = ending._replace(others=Action.KEEP) if ending.removes else ending.agreed()
        return weigh(pool, slot, record, again)
    if ending.removes and Obstacle.IN_USE in verdict.obstacles:
        return verdict, {Obstacle.IN_USE: verdict.obstacles[Obstacle.IN_USE]}
    return verdict, {}


def _leave_to_others(slot: Slot, record: Record, lease: LeaseRecord, leaver: Identity) -> str:
    """Why a lease that has several holders outlasts this one, or ""."""
    staying = [each for each in holders.living(lease) if each != leaver]
    if lease.process is None:
        slot.write(record._replace(lease=lease._replace(sharers=staying)))
        return "it was resumed with no holder process, so it lasts until it is returned"
    if not staying:
        return ""
    slot.write(record._replace(lease=lease._replace(process=staying[0], sharers=staying[1:])))
    return f"its holder process {staying[0].pid} is still running"


def _reset(pool: SlotPool, verdict: Verdict, ending: Ending) -> None:
    slot, record = verdict.slot, verdict.record
    checkout, inspection = verdict.facts()
    processes.clear_abandoned(record, inspection.locks)
    quiet = Obstacle.IN_USE not in verdict.obstacles
    reset = Reset(pool, slot, record, ending.name, parks=ending.task is TaskFate.PARKED)
    if ending.by is By.BYSTANDER:
        # A bystander should not wait for a checkout, so the slot stays at its own commit.
        reset.run(checkout, inspection, inspection.head or record.base_commit, in_place=True, quiet=quiet)
        backup = reset.entry.files if reset.entry.exists() else ""
        idle = reset.record._replace(
            recovery_backup=backup, reclaimed=record.lease.id if record.lease else ""
        )
    else:
        base = pool.idle_base(record)
        try:
            reset.run(checkout, inspection, base.commit, quiet=quiet)
        except VcsError:
            # The base may need what cannot be had now, such as a submodule's new commit.
            if reset.record.intent or record.base_commit in ("", base.commit):
                raise
            base = base._replace(name=record.base, commit=record.base_commit)
            reset.run(checkout, inspection, base.commit, quiet=quiet)
        idle = reset.record._replace(recovery_backup="", base=base.name, base_commit=base.commit)
    previous = record.lease.id if record.lease else ""
    slot.write(idle._replace(lease=None, intent=None, recovery_reason="", previous=previous))
    if staying := list(dict.fromkeys([*verdict.processes, *verdict.writing])):
        pool.notify(f"Spared {processes.names(staying)}. The slot is in use until they leave it.")
