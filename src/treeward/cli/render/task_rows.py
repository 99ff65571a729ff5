"""The words that `list` uses, on a terminal and in a pipe."""

from collections.abc import Sequence
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.activity import IDLE, STOPPED, WORKING
from treeward.pool.operations import SlotPool, seconds_since
from treeward.pool.runs import QUEUED
from treeward.tasks.listing import TaskStatus
from treeward.tasks.operations import list_tasks
from treeward.tasks.pull_requests.last_seen import PullRequest

NO_TASKS = "No tasks. To start one: treeward run NAME -- claude"
FAILED, LANDED = "failed", "landed"
_REVIEWS = {"approved": "approved", "changes_requested": "changes requested", "required": "needs review"}
_LONGEST = 120  # of a message


class Listing(NamedTuple):
    """One repository's tasks, or why they could not be listed."""

    repository: str
    tasks: Sequence[TaskStatus]
    error: str = ""


def listing_of(pool: SlotPool) -> Listing:
    """One repository's failure must not hide the tasks of the others."""
    try:
        return Listing(pool.repo or pool.store, list_tasks(pool))
    except (TreewardError, OSError) as error:
        return Listing(pool.repo or pool.store, [], text.failure(error))


def age(task: TaskStatus) -> str:
    return text.age(seconds_since(task.active_at))


def state(task: TaskStatus) -> str:
    """An agent that has failed, or a task that has landed, is more than idle or stopped."""
    if task.state not in (IDLE, STOPPED):
        return task.state
    return LANDED if task.landed else FAILED if task.outcome == "failed" else task.state


def request_needs_you(task: TaskStatus) -> bool:
    return bool(task.pr and task.pr.needs_you) and task.state not in (WORKING, QUEUED)


def request_words(request: PullRequest) -> list[str]:
    """Those that matter most come first. Once it is closed, its checks and review are history."""
    if not request.is_open:
        return [request.state]
    words = [_REVIEWS.get(request.review, ""), request.checks and f"checks {request.checks}"]
    words = words[::-1] if request.checks == "failed" else words
    return list(filter(None, [*words, "draft" if request.state == "draft" else ""])) or ["open"]


def seen_ago(request: PullRequest) -> str:
    return f"seen {text.age(seconds_since(request.seen_at))} ago"


def fix_advice(task: TaskStatus) -> str:
    return f"to have its agent address that: {text.command('treeward', 'pr', task.name, '--fix')}"


def first_line(message: str) -> str:
    line = message.strip().partition("\n")[0]
    return text.printable(line if len(line) <= _LONGEST else f"{line[:_LONGEST]}...")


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
    notes += [state(task)] if state(task) != task.state else []
    notes += ["unread"] if task.unread else []
    if task.pr:
        notes.append(f"#{task.pr.number}: {', '.join(request_words(task.pr))}; {seen_ago(task.pr)}")
    notes += [stopped_in(task)] if task.operation else []
    notes += [f"cannot be read: {text.printable(task.error)}"] if task.error else conflicts(task, 5)
    notes += [lost_base(task)] if task.base_gone else []
    return "  ".join([*fields, *(f"({note})" for note in notes)])
