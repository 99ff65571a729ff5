"""Running a command in a lease. The command line and the Python API both go this way.

Each function makes the slot ready and gives a job. Its caller runs that under the reaper, and then finishes.
"""

from typing import TYPE_CHECKING, NamedTuple

from treeward.agents import registry
from treeward.pool import helping, holders, operations
from treeward.pool.operations import LeasedSlot, Request, SlotPool
from treeward.pool.release import policy
from treeward.pool.verdict import Obstacles
from treeward.reaper.job import Job

if TYPE_CHECKING:
    from treeward.tasks.listing import TaskStatus
    from treeward.tasks.start import Opened, Start


class Run(NamedTuple):
    """This process holds the lease until it has called one of the last two methods."""

    pool: SlotPool
    leased: LeasedSlot
    command: list[str]
    directory: str

    def job(self) -> Job:
        record = self.leased.record
        for notice in registry.prepare_slot(record.path, record.repo, self.command):
            self.pool.notify(notice)
        environment = operations.environment(self.leased)
        spare = operations.spared_names(self.pool, self.leased)
        return _job(
            registry.kept_apart(self.command, environment), environment, self.directory, record.path, spare
        )

    def give_back(self, *, discard: bool) -> Obstacles:
        """Returns why the lease was kept. Raises ConditionFailed if it has ended already."""
        return operations.finish(self.pool, self.leased, policy.DISCARD if discard else policy.HOLDER_LEFT)

    def leave_task(self) -> "TaskStatus | None":
        """Returns where the task stands, or None if it has ended."""
        from treeward.tasks import operations as tasks

        try:
            return tasks.finish(self.pool, self.leased)
        finally:
            helping.keep_ready(self.pool, self.leased.slot)


def in_lease(pool: SlotPool, command: list[str], request: Request) -> Run:
    leased = operations.take(pool, _held_by_us(request, command))
    return Run(pool, leased, command, leased.record.path)


def in_task(
    pool: SlotPool, name: str, command: list[str], request: Request, start: "Start"
) -> "tuple[Run, Opened]":
    """Start the task, go on with it, or bring it back."""
    from treeward.tasks import start as starting  # a lease with no name needs none of the tasks' code

    request = _held_by_us(request, command)
    opened = starting.open_task(pool, name, request, start)
    directory = starting.starting_directory(opened.leased, request, start.place)
    return Run(pool, opened.leased, command, directory), opened


def beside_task(pool: SlotPool, word: str | None, command: list[str]) -> Job:
    """For a visitor, who holds no lease and so has nothing to finish."""
    from treeward.tasks import operations as tasks

    path, environment, spare = tasks.visit(pool, word)
    return _job(registry.kept_apart(command, environment), environment, path, path, spare)


def _held_by_us(request: Request, command: list[str]) -> Request:
    return request._replace(
        holder=request.holder._replace(process=holders.own(), supervised=True),
        agent=request.agent._replace(host=registry.host_of(command)),
    )


def _job(command: list[str], environment: dict[str, str], directory: str, slot: str, spare: list[str]) -> Job:
    job = Job(command, environment, directory, spare=spare)
    job.slot = slot
    return job
