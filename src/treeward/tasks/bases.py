"""Giving a task another base. Its own commits stay its own, and no others become so."""

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.tasks import journal, lineage, naming, park
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.task import Task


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
            new = changed(pool, old, pool.branches.head_of(old.path), base)
            task = task._replace(record=task.slot.write(lineage.stored(task.record, new)), lease=new.lease)
    if new.base != old.base:
        name, was = text.printable(task.name), text.printable(old.base)
        pool.notify(f"The base of {name} is now {text.printable(new.base)}, in place of {was}.")
    return task


def changed(pool: SlotPool, line: Line, head: str, base: str) -> Line:
    history, base = Lineage(pool), naming.branch_meant(pool, base)
    line = history.note(line, head)
    if base == line.base:
        return line
    if base == line.lease.branch:
        raise TreewardError(f"{text.printable(base)} is the task's own branch, so it cannot be its base")
    _require_not_built_on(history, line, head, base)
    lease = line.lease.with_task(on_default=False, heard=journal.latest(pool.store), checked="")
    return line._replace(base=pool.base(base).name, lease=lease)


def _require_not_built_on(history: Lineage, line: Line, head: str, base: str) -> None:
    """The task would count as merged there, and the other would then land without its commits."""
    if not (other := history.task_on(base)):
        return
    name, branch = text.printable(base), line.lease.branch
    above: Line | None = other
    passed = {branch}
    while above and above.lease.branch not in passed:
        passed.add(above.lease.branch)
        if above.base == branch:
            raise TreewardError(f"{name} is stacked on this task, so it cannot be its base")
        above = history.task_on(above.base)
    theirs = history.own(other, history.base(base).onto)
    if set(theirs.left_out).intersection(history.own(line, head).commits):
        begin, onto = theirs.begins[0][:12], text.printable(other.base)
        raise TreewardError(
            f"{name} is built on this task's commits, so it cannot be its base. "
            f"First rebase only its own commits, which follow {begin}, onto {onto}"
        )


def require_no_orphans(pool: SlotPool, name: str) -> None:
    """A task whose base is gone would take a new branch of that name for it."""
    for task in tasks.every(pool):
        line = tasks.line_of(task)
        if line.base == name and Lineage(pool).followed(line).base == name:
            another = text.command("treeward", "run", task.name, "--base", "BRANCH", "--", "true")
            raise TreewardError(
                f"{text.printable(name)} was the base of {text.printable(task.name)}. "
                f"Choose another name, or first give that task another base: {another}"
            )
