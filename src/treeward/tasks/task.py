"""Finding a pool's tasks, whether they are in a slot or parked."""

from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import activity, holders, recover
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING, Activity
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.rescue import parked as parking
from treeward.pool.rescue.parked import Parked
from treeward.pool.slot import Slot
from treeward.process import identity
from treeward.process.entry import Process
from treeward.process.residents import Scan

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu")


class Task(NamedTuple):
    """A task that has a slot."""

    name: str
    slot: Slot
    record: Record
    lease: LeaseRecord


class Conversation(NamedTuple):
    """A task's last agent."""

    host: str = ""
    session: str = ""  # known only if its hooks ran
    continues: bool = False  # the newest conversation in the task's directory is the task's own


class NoSuchTask(TreewardError):
    pass


def in_slot(slot: Slot, record: Record | None) -> Task | None:
    name = holders.task_name(record.lease) if record and record.lease else ""
    return Task(name, slot, record, record.lease) if record and record.lease and name else None


def every(pool: SlotPool) -> list[Task | Parked]:
    live = [task for slot, record in pool.slots() if (task := in_slot(slot, record))]
    return [*live, *parking.every(pool)]


def find(pool: SlotPool, name: str) -> Task | Parked | None:
    return next((each for each in every(pool) if each.name == name), None)


def require(pool: SlotPool, word: str | None) -> Task | Parked:
    """The task with that name, or in that slot. With no `word`, the one that the caller is in."""
    from treeward.pool import lookup

    recover.sweep(pool)
    if word and (found := find(pool, word)):
        return found
    try:
        slot = lookup.find_slot(word, None, pool.notify, pool).slot
    except TreewardError:
        known = [each.name for each in every(pool)]
        problem = f"no task is named {word!r}" if word is not None else "name a task, or run this inside one"
        raise NoSuchTask(
            f"{problem}{text.suggestion(word or '', known) or '; see `treeward list`'}"
        ) from None
    if task := in_slot(slot, slot.peek()):
        return task
    raise NoSuchTask(f"slot {slot.name} holds no task; see `treeward status`")


def reread(task: Task) -> Task:
    """Under the slot's lock. Raises if the task has ended since it was found."""
    now = in_slot(task.slot, task.slot.read())
    if now is None or now.lease.id != task.lease.id:
        raise NoSuchTask(f"the task {text.printable(task.name)} has just ended")
    return now


def conversation(task: Task | Parked) -> Conversation:
    place = task.entry.directory if isinstance(task, Parked) else task.slot.directory
    seen = [each for each in activity.read(place) if each.session]
    host = task.lease.agent or (seen[-1].host if seen else "")
    # An agent that was started by hand, after the last `run`, is the task's last agent.
    if seen and seen[-1].time >= task.lease.agent_since:
        host = seen[-1].host
    session = next((each.session for each in reversed(seen) if each.host == host), "")
    return Conversation(host, session, task.lease.continues and host == task.lease.agent)


def living_agents(task: Task) -> list[Activity]:
    seen = (each for each in activity.read(task.slot.directory) if each.state != STOPPED)
    return [each for each in seen if identity.liveness(each.process) != identity.GONE]


def state(task: Task, scan: Scan) -> str:
    """What the agents' hooks have said, or where there are none, what the processes show."""
    if states := {each.state for each in living_agents(task)}:
        return next(each for each in (WAITING, WORKING, IDLE) if each in states or each == IDLE)
    if holders.living(task.lease):
        return WORKING
    # What a dead agent left running is not at work.
    others = [] if activity.read(task.slot.directory) else scan.others(scan.inside(task.record.path))
    return WORKING if any(map(_is_busy, others)) else IDLE if others else STOPPED


def _is_busy(process: Process) -> bool:
    return not (process.terminal and process.name.lstrip("-") in _SHELLS)
