"""Renaming a task, and its branch with it."""

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord
from treeward.pool.rescue.parked import Parked
from treeward.tasks import bases, journal, lineage, naming
from treeward.tasks import task as tasks
from treeward.tasks.journal import Event, Fate
from treeward.tasks.pull_requests import last_seen
from treeward.tasks.start import check_name, claimed, require_no_clash
from treeward.tasks.task import Task


def rename(pool: SlotPool, task: Task | Parked, name: str) -> None:
    """The branch is renamed too, unless it was not named after the task, or has an open pull request."""
    check_name(pool, name)
    with pool.turn("task", name):
        if name != task.name and tasks.find(pool, name):
            raise TreewardError(f"a task is named {text.printable(name)} already")
        old = task.lease.branch
        branch = name if old == name else naming.new_branch(pool, name)
        if name != task.name and branch != old and pool.repository.find_branch(branch, pool.remote):
            raise TreewardError(f"the branch {text.printable(branch)} exists; choose another name")
        require_no_clash(pool, branch, old or task.name)
        if branch != old:
            bases.require_no_orphans(pool, branch)
        request = last_seen.requests(pool.store).get(task.lease.task_id)
        if request and request.is_open:  # GitHub cannot move it to another branch
            branch = old
            pool.notify(f"Its branch stays {text.printable(old)}, because of pull request #{request.number}.")
        if isinstance(task, Parked):
            lease = _renamed(pool, task.lease, task.name, name, branch, "")
            task._replace(lease=lease).write()
            if (saved := task.entry.read()).branch == old:
                task.entry.write(saved._replace(branch=lease.branch))
            return
        with task.slot.lock():
            record, lease = claimed(pool, tasks.reread(task), name)
            lease = _renamed(pool, lease, task.name, name, branch, record.path)
            task.slot.write(record._replace(lease=lease))


def _renamed(pool: SlotPool, lease: LeaseRecord, old: str, new: str, branch: str, path: str) -> LeaseRecord:
    if old == new or lease.branch not in (old, naming.new_branch(pool, old)):
        branch = lease.branch
    if branch != lease.branch and pool.repository.find_branch(lease.branch, ""):
        pool.branches.rename(lease.branch, branch, path)
        journal.add(pool.store, Event(Fate.RENAMED, lease.branch, branch))
        lineage.move_children(pool, lease.branch)
    holder = new if lease.holder == old else lease.holder
    return lease.with_task(name=new)._replace(branch=branch, holder=holder)
