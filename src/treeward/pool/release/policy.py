"""What stands in the way of ending a lease. Each way that a lease can end is a row of the table below."""

from enum import Enum, auto
from typing import NamedTuple

from treeward import files, text
from treeward.errors import TreewardError, WorkKept
from treeward.pool import holders
from treeward.pool import verdict as verdicts
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.release import processes
from treeward.pool.release.remove import users_lock
from treeward.pool.slot import Slot
from treeward.pool.verdict import Obstacle, Obstacles, Verdict
from treeward.process import identity
from treeward.process.entry import Process
from treeward.process.residents import Scan


class Action(Enum):
    KEEP = auto()  # the lease stays, and nothing is touched
    ASK = auto()  # a prompt on a terminal; without one, the lease stays
    RESCUE = auto()
    END = auto()
    REFUSE = auto()  # as KEEP, and the lease's own processes keep it too


class By(Enum):
    """Who ends the lease."""

    USER = auto()
    HOLDER = auto()
    BYSTANDER = auto()  # no holder is alive, and some command has come upon the lease


class TaskFate(Enum):
    """What becomes of the lease's task, if it has one."""

    RETURNED = auto()
    DONE = auto()  # its base has its work, and the journal knows
    PARKED = auto()
    WAITS = auto()  # it keeps its slot, and only the holder goes


class Ending(NamedTuple):
    """What to do about each thing that can stand in the way."""

    name: str  # what a rescue gives as its reason
    changes: Action
    new_files: Action
    commits: Action  # those that are neither pushed nor merged
    others: Action  # a process or writer that is not the lease's own
    by: By = By.USER
    task: TaskFate = TaskFate.RETURNED
    removes: bool = False  # the slot goes too
    overrides: frozenset[Obstacle] = frozenset({Obstacle.LOCKED})  # further obstacles that do not stop it

    @property
    def reach(self) -> str:
        """Which processes end with the lease."""
        if self.others not in (Action.KEEP, Action.REFUSE):
            return processes.EVERYONE
        return processes.OWN if self.by is By.HOLDER else processes.TAGGED

    def agreed(self) -> "Ending":
        """The same, once every question has been answered with yes."""
        changes, new_files = (
            Action.RESCUE if each is Action.ASK else each for each in (self.changes, self.new_files)
        )
        others = Action.END if self.others is Action.ASK else self.others
        return self._replace(changes=changes, new_files=new_files, others=others)


_KEEP, _ASK, _RESCUE, _END, _REFUSE = Action
# fmt: off
#                     name       changes  new files commits  others
RETURN =      Ending("return",  _ASK,    _ASK,     _RESCUE, _ASK)
FORCE =       Ending("return",  _RESCUE, _RESCUE,  _RESCUE, _END)
IF_CLEAN =    Ending("return",  _KEEP,   _KEEP,    _KEEP,   _REFUSE)
DISCARD =     Ending("return",  _RESCUE, _RESCUE,  _RESCUE, _KEEP, By.HOLDER)
HOLDER_LEFT = Ending("return",  _KEEP,   _KEEP,    _KEEP,   _KEEP, By.HOLDER,    TaskFate.WAITS)
CLOSED =      Ending("close",   _KEEP,   _KEEP,    _KEEP,   _KEEP, By.HOLDER)  # by its agent's host
KILLED =      Ending("reclaim", _KEEP,   _KEEP,    _KEEP,   _KEEP, By.BYSTANDER, TaskFate.WAITS)
HOLDER_DIED = Ending("reclaim", _KEEP,   _RESCUE,  _KEEP,   _KEEP, By.BYSTANDER, TaskFate.WAITS)
PARK =        Ending("park",    _RESCUE, _RESCUE,  _RESCUE, _KEEP, By.USER,      TaskFate.PARKED)
LANDED =      Ending("land",    _KEEP,   _KEEP,    _RESCUE, _KEEP, By.USER,      TaskFate.DONE)
MERGED =      Ending("merge",   _KEEP,   _KEEP,    _RESCUE, _KEEP, By.BYSTANDER, TaskFate.DONE)
# fmt: on


def after_death(lease: LeaseRecord) -> Ending:
    declared = all(each.pid in lease.declared for each in lease.processes)
    return HOLDER_DIED if declared else KILLED


def weigh(pool: SlotPool, slot: Slot, record: Record, ending: Ending) -> tuple[Verdict, Obstacles]:
    """Judge the slot, and list what this ending may not pass over."""
    scan, unattended = Scan(), ending.by is By.BYSTANDER
    history = ending.commits is not Action.RESCUE
    verdict = verdicts.judge(pool, slot, record, scan, locked=True, caller_counts=unattended, history=history)
    passed = {*ending.overrides, Obstacle.IN_USE}
    if not ending.removes and ending.changes is not Action.KEEP:
        _require_resettable(pool, verdict)
        passed.update(() if ending.task is TaskFate.PARKED else [Obstacle.MISSING])
    table = {
        Obstacle.DIRTY: ending.changes,
        Obstacle.UNTRACKED: ending.new_files,
        Obstacle.UNLANDED: ending.commits,
    }
    passed.update(kind for kind, action in table.items() if action is Action.RESCUE)
    # An intent is a return that was agreed to, and cut short.
    if ending.changes is Action.ASK and (record.intent or _sweep_would_free(pool, verdict)):
        passed.update(table)
    if unattended and ending.new_files is Action.RESCUE and _new_files_are_needed(verdict):
        passed.discard(Obstacle.UNTRACKED)
    others = _others(pool, verdict, ending, scan)
    return verdict, {**verdict.besides(*passed), **({Obstacle.IN_USE: others} if others else {})}


def _require_resettable(pool: SlotPool, verdict: Verdict) -> None:
    if Obstacle.MISSING in verdict.obstacles:
        if lock := users_lock(pool, verdict.record):  # its disk may only be unmounted
            raise WorkKept(f"worktree not returned: its directory is gone, and {lock}")
    elif verdict.inspection is None or Obstacle.UNSEEN in verdict.obstacles:
        raise TreewardError(
            f"failed to return worktree {text.short_path(verdict.record.path)}: "
            f"{verdict.reason(Obstacle.IN_USE)}. Nothing was touched; see `treeward status`."
        )


def _sweep_would_free(pool: SlotPool, verdict: Verdict) -> bool:
    """If so, `return` must not ask, or its answer would depend on whether another command had run."""
    lease = verdict.record.lease
    if not (lease and holders.are_gone(lease)) or list(verdict.besides(Obstacle.LOCKED)) != [
        Obstacle.UNTRACKED
    ]:
        return False
    return not weigh(pool, verdict.slot, verdict.record, after_death(lease))[1]


def _new_files_are_needed(verdict: Verdict) -> bool:
    if Obstacle.UNTRACKED not in verdict.obstacles:
        return False
    checkout, inspection = verdict.facts()
    new = [path.rstrip("/") for path in inspection.untracked]
    return any(files.within(needed, path) for needed in checkout.dependents() for path in new)


def _others(pool: SlotPool, verdict: Verdict, ending: Ending, scan: Scan) -> str:
    """Who else is there that this ending may not pass over, or ""."""
    record = verdict.record
    if ending.others is Action.END or Obstacle.UNSEEN in verdict.obstacles:
        return ""
    if ending.others is Action.REFUSE:
        tagged = processes.targets(pool, record, scan, processes.TAGGED)
        if running := [*verdict.processes, *verdict.writing, *tagged]:
            return verdicts.used_by(running)
    if ending.others in (Action.ASK, Action.REFUSE):
        return "; ".join(_worth_asking(pool, verdict, scan))
    if Obstacle.IN_USE not in verdict.obstacles:
        return ""
    attended = ending.by is By.HOLDER
    own = processes.belonging(record, scan, ending.reach)
    if not attended:  # what still stands in a dead holder's slot may be an agent that has outlived it
        own = [each for each in own if each not in verdict.processes]
    ending_too = processes.less_spared(pool, record, own)
    spared = [each for each in own if each not in ending_too] if attended else []
    harmless = {*ending_too, *spared}.difference(scan.on_other_terminals(spared))
    if strangers := [each for each in (*verdict.processes, *verdict.writing) if each not in harmless]:
        return verdicts.used_by(strangers)
    if verdict.writer and verdict.writer.pid not in [each.pid for each in ending_too]:
        return verdicts.written_by(verdict.writer)
    return verdicts.CALLER_INSIDE if verdict.caller_inside else ""


def _worth_asking(pool: SlotPool, verdict: Verdict, scan: Scan) -> list[str]:
    record, found = verdict.record, []
    targets = processes.targets(pool, record, scan, processes.EVERYONE)
    own = _resting_in_background(verdict)
    targets = [each for each in targets if each not in own]
    if elsewhere := scan.on_other_terminals(targets):
        found.append(f"returning it would end {processes.names(elsewhere)}, on another terminal")
    known, own_pids = [*targets, *own], [each.pid for each in own]
    if visitors := scan.on_other_terminals([each for each in verdict.processes if each not in known]):
        found.append(f"{verdicts.used_by(visitors)}, on another terminal")
    if writing := [each for each in verdict.writing if each not in known]:
        found.append(f"a file there is open for writing in {processes.names(writing)}")
    if verdict.writer and verdict.writer.pid not in own_pids:
        found.append(verdicts.written_by(verdict.writer))
    living = holders.living(record.lease) if record.lease else []
    for holder in living:
        pid, state = holder.pid, identity.liveness(holder)
        if state == identity.UNKNOWN:
            found.append(f"its holder process {pid} cannot be seen from here, and may be alive")
        elif state == identity.ALIVE and not scan.descends_from(pid) and pid not in own_pids:
            found.append(f"its holder process {pid} is still running")
    return found


def _resting_in_background(verdict: Verdict) -> list[Process]:
    """The processes of a background task that is between turns. Nobody is using them."""
    lease = verdict.record.lease
    if not (lease and lease.task and lease.supervised):
        return []
    from treeward.pool.release import runners

    return runners.family(run) if (run := runners.resting(verdict.slot)) else []
