"""Stopping a task's agent, and all that it has started. The work stays."""

from typing import NamedTuple

from treeward import text
from treeward.background import waiting
from treeward.errors import TreewardError
from treeward.pool import activity, runs
from treeward.pool.pool import SlotPool
from treeward.pool.recovery import recover
from treeward.pool.release import processes, runners
from treeward.pool.rescue.parked import Parked
from treeward.pool.runs import Phase, Run
from treeward.process import identity, table, terminate
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.tasks import states
from treeward.tasks import task as tasks
from treeward.tasks.task import Task

_PATIENCE = 30.0  # for a `run` in a terminal to let go of the task


class Stopped(NamedTuple):
    name: str
    was_running: bool = False
    unsent: tuple[str, ...] = ()  # the messages that were still held
    ended: bool = False  # it had landed, and only its agent had kept it


def in_background(pool: SlotPool) -> list[str]:
    return [task.name for task in tasks.every(pool) if _run_of(task)]


def queued_first(pool: SlotPool, names: list[str]) -> list[str]:
    """Or stopping one task would start the next."""
    queued = {task.name for task in tasks.every(pool) if (run := _run_of(task)) and run.phase == Phase.QUEUED}
    return sorted(dict.fromkeys(names), key=lambda name: name not in queued)


def _run_of(task: Task | Parked) -> Run | None:
    return runs.in_background(task.slot.directory) if isinstance(task, Task) else None


def stop(pool: SlotPool, word: str | None) -> Stopped:
    task = tasks.require(pool, word)
    if not isinstance(task, Task):
        return Stopped(task.name)
    place = task.slot.directory
    with task.slot.lock():
        task = tasks.reread(task)
        run = runs.read(place)
        is_live = bool(run and runs.is_live(place, run))
        if run and run.socket and (is_live or run.interrupted or run.status is None):
            runners.stop(task.slot, run)  # one that a restart has ended is then not resumed with the others
        elif run and is_live:
            is_at_work = states.of(task, Scan()) != activity.IDLE
            runs.change(place, run, lambda run: run._replace(stopped=True, cut_short=is_at_work))
        has_ended = _end_agents(pool, task) | processes.end(pool, task.record, processes.TAGGED)
        if run and is_live and not (run.socket or has_ended):
            _end_command(pool, task, run)

    def has_let_go() -> bool:
        now = runs.read(place)
        return not (now and runs.is_live(place, now))

    if run and is_live and not (run.socket or waiting.until([task], has_let_go, _PATIENCE) or has_ended):
        raise TreewardError(f"the command of {text.printable(task.name)} still runs. End it in its terminal.")
    recover.sweep(pool)
    if (now := waiting.current(task)) and any(each.attended for each in states.living_agents(now)):
        raise TreewardError(
            f"the agent of {text.printable(task.name)} still runs, in a process that may serve other work. "
            "End its session yourself."
        )
    held = {each.id for each in run.open_messages} if run else set()
    after = runs.read(place)
    unsent = tuple(
        each.text for each in (after.messages if after else ()) if each.is_given_up and each.id in held
    )
    is_over = task.lease.task.landed and recover.end_merged_tasks(pool, [task.record.path])
    return Stopped(task.name, is_live or has_ended, unsent, is_over)


def _end_agents(pool: SlotPool, task: Task) -> bool:
    """One that was started by hand in the checkout has no tag. A subagent's process is its parent's."""
    place = task.slot.directory
    own = (each for each in activity.read(place) if not (each.shared or each.subagent))
    alive = (each for each in own if identity.liveness(each.process) == identity.ALIVE)
    roots = [Process.named(each.pid, each.start) for each in alive if not activity.has_ended(place, each)]
    # One process can serve sessions in several places, so it must also stand in this task.
    inside = Scan().inside(task.record.path) if roots else []
    return _end_families(pool, task, [each for each in roots if each in inside])


def _end_command(pool: SlotPool, task: Task, run: Run) -> None:
    """macOS hides the tags of its own programs. This ends what `run` has started in the checkout."""
    started = table.with_descendants([Process.named(run.holder.pid, run.holder.start)], table.snapshot())
    inside = Scan().inside(task.record.path) if identity.liveness(run.holder) == identity.ALIVE else []
    _end_families(pool, task, [each for each in inside if each in started and each.pid != run.holder.pid])


def _end_families(pool: SlotPool, task: Task, roots: list[Process]) -> bool:
    def find() -> list[Process]:
        family = Scan().others(table.with_descendants(filter(terminate.may_live, roots), table.snapshot()))
        return processes.less_spared(pool, task.record, family, patient=False)

    return bool(roots and terminate.end_all(find).ended)
