"""A task's states: which there are, how each is shown, and which one a task is in."""

import os
from typing import NamedTuple

from treeward.pool import activity, holders, runs
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING, Activity
from treeward.pool.runs import QUEUED
from treeward.process import identity
from treeward.process.entry import SHELLS, Process
from treeward.process.identity import Identity
from treeward.process.residents import Scan
from treeward.tasks.task import Task, subagent_has_left

PARKED = "parked"


class Look(NamedTuple):
    mark: str  # tells the states apart where there is no colour
    ascii_mark: str
    style: str


# In the order of a listing: those who need the user come first.
LOOKS: dict[str, Look] = {
    WAITING: Look("?", "?", "bold yellow"),
    IDLE: Look("●", "*", "green"),
    STOPPED: Look("○", "o", ""),
    WORKING: Look("▸", ">", "cyan"),
    QUEUED: Look("…", "-", "dim cyan"),
    PARKED: Look("·", ".", "dim"),
}


class Agent(NamedTuple):
    state: str
    pid: int  # the caller is this agent if it descends from that process
    attended: bool = True  # false if its terminal has closed, and left a daemon to finish the turn


def living_agents(task: Task) -> list[Agent]:
    place = task.slot.directory
    # First, since a message leaves the run only after its turn has been reported.
    run = runs.in_background(place)
    known = [Agent(state, run.holder.pid)] if run and (state := runs.own_state(run)) else []
    seen = (each for each in activity.read(place) if not activity.has_ended(place, each))
    return [*known, *filter(None, map(_if_living, seen))]


def is_held(task: Task) -> bool:
    """Whether a process is running the task."""
    return bool(holders.living(task.lease)) and not subagent_has_left(task.slot, task.lease)


def _if_living(seen: Activity) -> Agent | None:
    now = seen.current_state()
    attended = not seen.terminals or any(identity.liveness(each) != identity.GONE for each in seen.terminals)
    if (not attended and now != WORKING) or (seen.subagent and now == IDLE):
        return None
    # Every session's commands descend from a daemon, so there only the session's variable tells.
    ours = not seen.shared or (seen.session and seen.session in os.environ.values())
    return Agent(now, seen.pid if ours else -1, attended)


def of(task: Task, scan: Scan) -> str:
    """What the agents' hooks have said, or where there are none, what the processes show."""
    if states := {each.state for each in living_agents(task) if each.attended}:
        return next((each for each in (WAITING, WORKING, QUEUED) if each in states), IDLE)
    seen = activity.read(task.slot.directory)
    living = [] if subagent_has_left(task.slot, task.lease) else holders.living(task.lease)
    started = [Identity(*each.process) for each in seen]
    # A holder is at work by itself, unless it has started an agent that is now gone.
    if any(
        all(agent.start < holder.start or agent.boot != holder.boot for agent in started) for holder in living
    ):
        return WORKING
    # What a dead agent left running is not at work.
    others = [] if seen and not living else scan.others(scan.inside(task.record.path))
    return WORKING if any(map(_is_busy, others)) else IDLE if others or living else STOPPED


def _is_busy(process: Process) -> bool:
    return not (process.terminal and process.name.lstrip("-") in SHELLS)
