"""A task's name and its branch. They differ with `branch_prefix`, and on a branch that was there before."""

from treeward.pool.pool import SlotPool
from treeward.tasks import task as tasks


def new_branch(pool: SlotPool, name: str) -> str:
    prefix = pool.config.branch_prefix
    return name if name.startswith(prefix) else prefix + name


def short_name(pool: SlotPool, branch: str) -> str:
    name = branch.removeprefix(pool.config.branch_prefix)
    return name if name and not name.isdigit() else branch


def branch_meant(pool: SlotPool, word: str) -> str:
    """For `--base` and `--from`, which take a task's name as well as a branch's."""
    task = tasks.find(pool, word) if word else None
    return task.lease.branch if task and task.lease.branch else word
