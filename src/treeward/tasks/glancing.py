"""What the agents are doing, with no call of git."""

from collections.abc import Container

from treeward.pool.pool import SlotPool
from treeward.process.residents import Scan
from treeward.tasks import standing
from treeward.tasks import task as tasks
from treeward.tasks.listing import TaskStatus, _facts


def at_a_glance(pool: SlotPool, places: Container[str] | None = None) -> list[TaskStatus]:
    scan, found = Scan(), tasks.every(pool)
    return [_facts(pool, task, scan) for task in found if places is None or standing.place_of(task) in places]
