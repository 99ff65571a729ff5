"""Finding a pool's tasks, whether they are in a slot or parked."""

import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool import activity, holders, lookup
from treeward.pool.activity import STOPPED
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record, seconds_since
from treeward.pool.recovery import recover
from treeward.pool.rescue import parked as parking
from treeward.pool.rescue.parked import Parked
from treeward.pool.slot import Slot
from treeward.tasks.lineage import Line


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
    transcript: str = ""
    directory: str = ""  # where to take it up
    moved: bool = False  # it was held in another directory
    since: float = 0  # when the task began, in seconds since 1970
    variables: Mapping[str, str] = {}  # those that tell its host where conversations are kept


class NoSuchTask(TreewardError):
    pass


def in_slot(slot: Slot, record: Record | None) -> Task | None:
    if not (record and record.lease):
        return None
    lease = record.lease
    name = holders.task_name(lease) or (holders.left_name(lease) if subagent_has_left(slot, lease) else "")
    return Task(name, slot, record, lease) if name else None


def subagent_has_left(slot: Slot, lease: LeaseRecord) -> bool:
    """Whether the slot was a subagent's, which has ended. Its parent still holds the lease."""
    seen = [] if lease.task or not lease.process else activity.read(slot.directory)
    return bool(seen) and all(
        each.subagent and each.state == STOPPED and tuple(each.process) == lease.process for each in seen
    )


def line_of(task: Task | Parked) -> Line:
    return Line.of(task if isinstance(task, Parked) else task.record)


def every(pool: SlotPool) -> list[Task | Parked]:
    live = [task for slot, record in pool.slots() if (task := in_slot(slot, record))]
    return [*live, *parking.every(pool)]


def find(pool: SlotPool, name: str) -> Task | Parked | None:
    return next((each for each in every(pool) if each.name == name), None)


def require(pool: SlotPool, word: str | None, *, sweep: bool = True) -> Task | Parked:
    """The task with that name, or in that slot. With no `word`, the one that the caller is in."""
    if sweep:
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
    place, root = (
        (task.entry.directory, "") if isinstance(task, Parked) else (task.slot.directory, task.record.path)
    )
    lease, seen = task.lease, [each for each in activity.read(place) if not each.subagent]
    saved = [
        each for each in seen if each.session and (not each.transcript or os.path.isfile(each.transcript))
    ]
    host = lease.agent.host or (seen[-1].host if seen else "")
    # An agent that was started by hand, after the last `run`, is the task's last agent.
    if saved and (saved[-1].time >= lease.agent.since or not lease.agent.host):
        host = saved[-1].host
    start = os.path.normpath(os.path.join(root, lease.agent.directory))
    start = start if os.path.isdir(start) else root
    if last := next((each for each in reversed(saved) if each.host == host), None):
        here = files.within(last.directory, root) and os.path.isdir(last.directory)
        directory = last.directory if here else start
        found = Conversation(host, last.session, False, last.transcript, directory, not here)
        return found._replace(variables=last.variables or {})
    # If its hooks ran and saw no conversation, the directory's newest is some other task's.
    continues = lease.agent.continues and host == lease.agent.host and all(each.host != host for each in seen)
    return Conversation(host, "", continues, directory=start, since=time.time() - seconds_since(lease.since))
