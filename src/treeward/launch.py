"""Running a command in a lease. The command line and the Python API both go this way.

Each function makes the slot ready and gives a job. Its caller runs that under the reaper, and then finishes.
"""

import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from treeward.agents import registry
from treeward.agents.variables import applied
from treeward.pool import helping, holders, operations
from treeward.pool.operations import LeasedSlot, Request, SlotPool
from treeward.pool.release import policy
from treeward.pool.verdict import Obstacles
from treeward.reaper.job import Job

if TYPE_CHECKING:
    from treeward.agents.plans import Plan
    from treeward.pool import runs
    from treeward.tasks.listing import TaskStatus
    from treeward.tasks.start import Opened, Start


class Run(NamedTuple):
    """This process holds the lease until it has called one of the last two methods."""

    pool: SlotPool
    leased: LeasedSlot
    command: list[str]
    directory: str
    variables: Mapping[str, str | None] = {}  # put over the slot's; None unsets one
    run: "runs.Run | None" = None  # a task's

    def job(self) -> Job:
        record = self.leased.record
        with applied(self.variables):
            for notice in registry.prepare_slot(record.path, record.repo, self.command):
                self.pool.notify(notice)
        wanted = {**operations.environment(self.leased), **self.variables}
        environment = {name: value for name, value in wanted.items() if value is not None}
        spare = operations.spared_names(self.pool, self.leased)
        return _job(
            registry.kept_apart(self.command, environment), environment, self.directory, record.path, spare
        )

    def give_back(self, *, discard: bool) -> Obstacles:
        """Returns why the lease was kept. Raises ConditionFailed if it has ended already."""
        return operations.finish(self.pool, self.leased, policy.DISCARD if discard else policy.HOLDER_LEFT)

    def leave_task(self, status: int | None) -> "TaskStatus | None":
        """`status` is the command's. Returns where the task stands, or None if it has ended."""
        from treeward.pool import runs
        from treeward.tasks import operations as tasks

        def over(run: runs.Run) -> runs.Run:
            run = run.given_up("the agent did not start")
            return run._replace(phase=runs.Phase.OVER, status=status, ended=time.time())

        assert self.run is not None
        try:
            task = tasks.let_go(self.pool, self.leased)
        finally:
            runs.change(self.leased.slot.directory, self.run, over)
            helping.keep_ready(self.pool, self.leased.slot)
        return task and tasks.status(self.pool, task)


def in_lease(pool: SlotPool, command: list[str], request: Request) -> Run:
    agent = request.agent._replace(host=registry.host_of(command))
    leased = operations.take(pool, _held_by_us(request._replace(agent=agent)))
    return Run(pool, leased, command, leased.record.path)


def in_task(
    pool: SlotPool,
    name: str,
    plan: "Plan",
    request: Request,
    start: "Start",
    detach: "Callable[[runs.Run], runs.Run] | None" = None,
) -> "tuple[Run, Opened]":
    """Start the task, go on with it, or bring it back. `detach` completes the record of a background run."""
    from treeward.pool import runs  # a lease with no name needs none of the tasks' code
    from treeward.tasks import start as starting

    command, request = plan.with_prompt(), _held_by_us(request._replace(agent=plan.agent))
    opened = starting.open_task(pool, name, request, start)
    directory = starting.starting_directory(opened.leased, request, start.place)
    place, root = opened.leased.slot.directory, opened.leased.record.path
    run = runs.Run(holders.own(), time.time(), prompt=plan.prompt, new_branch=opened.how == starting.How.NEW)
    run = run._replace(prompted=run.began, directory=os.path.relpath(directory, root))
    if earlier := runs.read(place):
        run = run.after(earlier, resumes=plan.resumes, repeats=plan.repeats)
    run = detach(run) if detach else run.given_up("the task was resumed in a terminal")
    runs.begin(place, run)
    return Run(pool, opened.leased, command, directory, plan.variables, run), opened


def beside_task(pool: SlotPool, word: str | None, command: list[str]) -> Job:
    """For a visitor, who holds no lease and so has nothing to finish."""
    from treeward.tasks import operations as tasks

    path, environment, spare = tasks.visit(pool, word)
    return _job(registry.kept_apart(command, environment), environment, path, path, spare)


def _held_by_us(request: Request) -> Request:
    return request._replace(holder=request.holder._replace(process=holders.own(), supervised=True))


def _job(command: list[str], environment: dict[str, str], directory: str, slot: str, spare: list[str]) -> Job:
    job = Job(command, environment, directory, spare=spare)
    job.slot = slot
    return job
