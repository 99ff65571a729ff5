"""Waiting for tasks' turns to end. A bell wakes the waiter, which uses no CPU meanwhile."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from treeward.pool import bell, runs
from treeward.pool.activity import WAITING, WORKING
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.pool.runs import QUEUED, Phase
from treeward.process import identity
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.process.watch import Watch
from treeward.tasks import standing
from treeward.tasks import task as tasks
from treeward.tasks.standing import DONE, FAILED
from treeward.tasks.task import Task

TIMED_OUT = "timeout"
STATUSES = {DONE: 0, WAITING: 5, FAILED: 6, TIMED_OUT: 124}
_UNATTENDED = 1.0  # seconds between looks at a task that has no runner to ring for it
_LONGEST = 3600.0


class Waited(NamedTuple):
    name: str
    result: str  # "done", "waiting", "failed" or "timeout"
    message: str = ""
    exit_status: int | None = None


def wait(
    pool: SlotPool, words: Sequence[str | None], *, any_one: bool = False, timeout: float | None = None
) -> list[Waited]:
    """With `any_one`, it leaves out those that are still at work, unless all are."""
    found = list({task.name: task for task in (tasks.require(pool, word) for word in words)}.values())
    results: list[Waited] = []

    def is_over() -> bool:
        results[:] = map(_look, found)
        return (any if any_one else all)(each.result != TIMED_OUT for each in results)

    if until([each for each in found if isinstance(each, Task)], is_over, timeout) and any_one:
        return [each for each in results if each.result != TIMED_OUT]
    return results


def exit_status(results: Sequence[Waited]) -> int:
    return max(STATUSES[each.result] for each in results)


def current(task: Task) -> Task | None:
    """As it is now, or None if it has left its slot."""
    now = tasks.in_slot(task.slot, task.slot.read())
    return now if now and now.lease.id == task.lease.id else None


def until(watched: Sequence[Task], is_over: Callable[[], bool], timeout: float | None) -> bool:
    """Ask again whenever something has changed in one of the tasks. False if the time ran out."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    with ExitStack() as stack:
        listeners = [stack.enter_context(bell.Listener(task.slot.directory)) for task in watched]
        watches: dict[identity.Identity, Watch] = {}
        while True:
            # A runner that is killed rings no bell. Watch it first, so that no death falls in between.
            descriptors, pause = [each.fileno() for each in listeners], _LONGEST
            for task in watched:
                run = runs.in_background(task.slot.directory)
                if run and run.phase != Phase.STARTING and run.holder not in watches:
                    watches[run.holder] = Watch(Process.named(run.holder.pid, run.holder.start))
                    stack.callback(watches[run.holder].close)
                if run and run.holder in watches and watches[run.holder].descriptors:
                    descriptors += watches[run.holder].descriptors
                else:
                    pause = _UNATTENDED
            if is_over():
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            bell.readable(descriptors, min(left, pause))
            for each in listeners:
                each.clear()


def _look(task: Task | Parked) -> Waited:
    now = current(task) if isinstance(task, Task) else task
    if now is None:
        return Waited(task.name, DONE, "The task has ended, or has been parked.")
    news = standing.of(now, Scan())
    if news.state in (WORKING, QUEUED) and not (news.outcome or news.cut_short):
        return Waited(task.name, TIMED_OUT)
    if news.state == WAITING:
        return Waited(task.name, WAITING, news.message)
    if news.cut_short and not news.outcome:
        return Waited(task.name, FAILED, "It was stopped before its turn had ended.")
    return Waited(task.name, news.outcome or DONE, news.message, news.exit_status)
