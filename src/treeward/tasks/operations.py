"""What the command line and the Python API can ask of tasks. A task is named as the user typed it.

A command loads only the modules that it needs, so that `list` does not wait for those of `land`.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import holders, operations
from treeward.pool.operations import Condition, ConditionFailed, Found, LeasedSlot, Request, SlotPool, Visit
from treeward.pool.recovery import recover
from treeward.pool.rescue.parked import Parked
from treeward.tasks import ending, listing
from treeward.tasks import park as parking
from treeward.tasks import task as tasks
from treeward.tasks.listing import TaskStatus
from treeward.tasks.task import Conversation

if TYPE_CHECKING:
    from treeward.tasks.land import Landed, Options


def names(pool: SlotPool, *, parked: bool = True) -> list[str]:
    """Quick, and with no sweep, for completion."""
    return [each.name for each in tasks.every(pool) if parked or not isinstance(each, Parked)]


def name_of(pool: SlotPool, word: str | None) -> str:
    return tasks.require(pool, word).name


def name_here(pool: SlotPool) -> str:
    """The task whose worktree the caller stands in, or ""."""
    try:
        return name_of(pool, None)
    except TreewardError:
        return ""


def with_slot(pool: SlotPool, word: str | None) -> tasks.Task:
    """The task, brought back first if it is parked."""
    from treeward.tasks.start import Start, open_task

    task = tasks.require(pool, word)
    if isinstance(task, Parked):
        open_task(pool, task.name, Request(fetch=False), Start())
        task = tasks.require(pool, task.name)
        pool.notify(f"Brought back the parked task {text.printable(task.name)}.")
    return parking.require_slot(task)


def conversation(pool: SlotPool, name: str) -> Conversation:
    return tasks.conversation(tasks.require(pool, name))


def status(pool: SlotPool, task: tasks.Task) -> TaskStatus | None:
    return next(iter(listing.survey(pool, [task])), None)


def let_go(pool: SlotPool, leased: LeasedSlot) -> tasks.Task | None:
    """The task's command is done. Returns the task, or None if it has ended."""
    slot = leased.slot
    if slot.peek() is None:
        return None
    with suppress(ConditionFailed):
        operations.finish(pool, leased)
    with slot.lock():
        task = tasks.in_slot(slot, slot.read())
        if task is None or task.lease.id != leased.lease.id:
            return None
        with suppress(TreewardError):  # the listing below says what is wrong with the slot
            branches = pool.branches
            branches.catch_up(task.lease.branch, branches.head_of(task.record.path))
            if ending.end_if_merged(pool, slot, task.record):
                return None
    return task


def list_tasks(pool: SlotPool) -> list[TaskStatus]:
    if holders.asking_sessions():  # the guard counts this as a reader, and allows it in plan
        return listing.survey(pool)
    recover.sweep(pool)
    listed = listing.survey(pool)
    clean = {each.path for each in listed if each.work != "uncommitted"}
    return listing.survey(pool) if recover.end_merged_tasks(pool, clean) else listed


def diff(pool: SlotPool, word: str | None, options: Sequence[str], *, capture: bool) -> tuple[int, str]:
    from treeward.tasks import diffing

    return diffing.diff(pool, tasks.require(pool, word, sweep=False), options, capture=capture)


def visit(pool: SlotPool, word: str | None) -> Visit:
    return operations.visit(Found(pool, parking.require_slot(tasks.require(pool, word)).slot))


def land(pool: SlotPool, word: str | None, options: "Options") -> "Landed":
    from treeward.tasks import land as landing
    from treeward.tasks import refusals

    task = tasks.require(pool, word)
    landing.require_possible(pool, options)
    if isinstance(task, Parked) and not options.dry_run:
        # It is refused before it takes a slot. Work that is a commit may have a description of its own.
        if task.changed and not options.message and not pool.traits.commits_working_copy:
            raise refusals.uncommitted_work(task.changed)
        task = with_slot(pool, word)
    return landing.land(pool, parking.require_slot(task), options)


def land_each(
    pool: SlotPool, words: list[str], options: "Options"
) -> "Iterator[tuple[str, Landed | TreewardError | OSError]]":
    """A task that cannot land does not hold up the next."""
    for word in words:
        try:
            yield word, land(pool, word, options)
        except (TreewardError, OSError) as error:
            yield word, error


def park(pool: SlotPool, word: str | None) -> str:
    """Returns the task's name."""
    task = tasks.require(pool, word)
    if not isinstance(task, Parked):
        parking.park(pool, task)
    return task.name


def rename(pool: SlotPool, word: str | None, name: str) -> str:
    """Returns the old name."""
    from treeward.tasks import renaming

    task = tasks.require(pool, word)
    renaming.rename(pool, task, name)
    return task.name


def end(pool: SlotPool, word: str, *, force: bool) -> None:
    task = tasks.require(pool, word)
    if isinstance(task, Parked):
        parking.end_parked(pool, task, force=force)
    else:
        operations.give_back(Found(pool, task.slot), Condition(task.lease.id), force=force)
