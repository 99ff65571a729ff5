"""The lines with which a task's `run` begins and ends, and the advice to ask its agent."""

from typing import TYPE_CHECKING

from treeward import text
from treeward.pool.operations import SlotPool
from treeward.tasks.start import How, Opened

if TYPE_CHECKING:
    from treeward.tasks.listing import TaskStatus


def opening(opened: Opened) -> str:
    record, lease = opened.leased.record, opened.leased.lease
    name, place = text.printable(lease.task.name), text.short_path(record.path)
    branch = text.printable(lease.branch) if lease.branch != lease.task.name else ""
    if opened.how == How.CONTINUED:
        return f"Going on with {name} in {place}."
    if opened.how == How.UNPARKED:
        return f"Brought {name} back, in {place}."
    if opened.how == How.TAKEN:
        return f"Started {name} on the existing branch {branch or 'of that name'}, in {place}."
    origin = opened.origin or f"{record.base} at {record.base_commit[:10]}"
    copied = f", with a copy of {text.count(opened.copied, 'uncommitted file')}" if opened.copied else ""
    what = f"a new task on the branch {branch}," if branch else "a new task and branch"
    return f"Started {name}, {what} from {text.printable(origin)}{copied}, in {place}."


def closing(name: str, task: "TaskStatus | None", pool: SlotPool) -> str:
    if task is None:
        return f"{text.printable(name)} has ended."
    verbs = ["resume", "return"] if task.work == "none" else ["diff", "resume", _way_out(task, pool)]
    commands = ", ".join(text.command("treeward", verb, task.name) for verb in verbs)
    stopped = f", stopped in git {task.operation}" if task.operation else ""
    return f"{text.printable(task.name)}: {task.error or _changes(task)}{stopped}.\nNext: {commands}"


def _way_out(task: "TaskStatus", pool: SlotPool) -> str:
    if task.pr or task.work == "pushed" or (pool.remote and pool.config.land_style == "pr"):
        return "pr"
    return "pr" if pool.remote and pool.branches.tips(task.branch, pool.remote).remote else "land"


def asking_agent(pool: SlotPool, name: str, fix: str) -> str:
    """How to have `fix` done in the task, or "" if there is none."""
    from treeward.tasks import operations as tasks  # a task starts without the code that lists tasks

    if not fix:
        return ""
    if tasks.conversation(pool, name).host:
        return f"To have its agent fix that: {text.command('treeward', 'send', name, fix)}"
    return f"{text.printable(fix)}\nFor a shell in the task: {text.command('treeward', 'resume', name)}"


def _changes(task: "TaskStatus") -> str:
    if task.work == "none":
        return "no changes yet"
    parts = [f"{text.count(task.files, 'file')} changed (+{task.added} -{task.removed})"]
    parts += [text.count(task.ahead, "commit")] if task.ahead else []
    parts += (
        [{"uncommitted": "not all committed", "pushed": "pushed"}[task.work]]
        if task.work != "committed"
        else []
    )
    parts += (
        f"conflicts with {text.printable(each.other)} in {text.some(each.paths, 3)}"
        for each in task.conflicts
    )
    return ", ".join(parts)
