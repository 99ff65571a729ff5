"""The words that `list` uses, on a terminal and in a pipe."""

from collections.abc import Sequence
from typing import NamedTuple

from treeward import text
from treeward.pool.operations import seconds_since
from treeward.tasks.listing import TaskStatus

NO_TASKS = "No tasks. To start one: treeward run NAME -- claude"


class Listing(NamedTuple):
    """One repository's tasks, or why they could not be listed."""

    repository: str
    tasks: Sequence[TaskStatus]
    error: str = ""


def age(task: TaskStatus) -> str:
    return text.age(seconds_since(task.active_at))


def conflicts(task: TaskStatus, limit: int) -> list[str]:
    """A phrase for each set of files. The base has its own, since that conflict stops a landing."""
    rivals: dict[tuple[bool, tuple[str, ...]], list[str]] = {}
    for each in task.conflicts:
        rivals.setdefault((each.other == task.base, each.paths), []).append(each.other)
    return [
        f"conflicts with {text.some(names, limit)} in {text.some(paths, limit)}"
        for (_, paths), names in rivals.items()
    ]


def lost_base(task: TaskStatus) -> str:
    another = text.command("treeward", "run", task.name, "--base", "BRANCH", "--", "true")
    return f"its base, {text.printable(task.base)}, is gone; to give it another: {another}"


def stopped_in(task: TaskStatus) -> str:
    end = "reset" if task.operation == "bisect" else "--continue"
    command = text.command("treeward", "exec", task.name, "--", "git", task.operation, end)
    return f"stopped in git {task.operation}; to finish it: {command}"


def plain(task: TaskStatus, *, repository: bool) -> str:
    """No field before the notes is empty or has a space, so that `awk` and `read` can take it apart."""
    fields = [text.printable(task.name), task.state, text.printable(task.agent) or "-", task.work]
    fields += [
        f"ahead:{task.ahead}",
        f"behind:{task.behind}",
        f"+{task.added}",
        f"-{task.removed}",
        age(task),
    ]
    notes = [f"in {text.short_path(task.repository)}"] if repository else []
    notes += [stopped_in(task)] if task.operation else []
    notes += [f"cannot be read: {text.printable(task.error)}"] if task.error else conflicts(task, 5)
    notes += [lost_base(task)] if task.base_gone else []
    return "  ".join([*fields, *(f"({note})" for note in notes)])
