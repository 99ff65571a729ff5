"""Giving a task another base. Its own commits stay its own, and no others become so."""

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import journal, lineage
from treeward.pool.lineage import Line, Lineage
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.tasks import park
from treeward.tasks import task as tasks
from treeward.tasks.task import Task
from treeward.vcs import branches as vcs_branches


def change(pool: SlotPool, task: Task | Parked, base: str) -> Task | Parked:
    if isinstance(task, Parked):
        old = Line.of(task)
        new = changed(pool, old, park.head_of(pool, task), base)
        task = task._replace(base=new.base, lease=new.lease)
        task.write()
    else:
        with task.slot.lock():
            task = tasks.reread(task)
            if task.record.intent:
                return task  # whoever goes on with it is told why not
            old = Line.of(task.record)
            new = changed(pool, old, vcs_branches.of(pool.repository).head_of(old.path), base)
            task = task._replace(record=task.slot.write(lineage.stored(task.record, new)), lease=new.lease)
    if new.base != old.base:
        name, was = text.printable(task.name), text.printable(old.base)
        pool.notify(f"The base of {name} is now {text.printable(new.base)}, in place of {was}.")
    return task


def changed(pool: SlotPool, line: Line, head: str, base: str) -> Line:
    line = Lineage(pool).note(line, head)
    if base == line.base:
        return line
    if base == line.lease.branch:
        raise TreewardError(f"{text.printable(base)} is the task's own branch, so it cannot be its base")
    lease = line.lease._replace(on_default=False, heard=journal.latest(pool.store), checked="")
    return line._replace(base=pool.base(base).name, lease=lease)
