"""The lines with which a task's `run` begins and ends."""

from treeward import text
from treeward.tasks.listing import TaskStatus
from treeward.tasks.start import How, Opened


def opening(opened: Opened) -> str:
    record, lease = opened.leased.record, opened.leased.lease
    name, place = text.printable(lease.task.name), text.short_path(record.path)
    if opened.how == How.CONTINUED:
        return f"Going on with {name} in {place}."
    if opened.how == How.UNPARKED:
        return f"Brought {name} back, in {place}."
    if opened.how == How.TAKEN:
        return f"Started {name} on the existing branch of that name, in {place}."
    origin = opened.origin or f"{record.base} at {record.base_commit[:10]}"
    copied = f", with a copy of {text.count(opened.copied, 'uncommitted file')}" if opened.copied else ""
    return f"Started {name}, a new task and branch from {text.printable(origin)}{copied}, in {place}."


def closing(name: str, task: TaskStatus | None) -> str:
    if task is None:
        return f"{text.printable(name)} has ended."
    verbs = ["resume", "return"] if task.work == "none" else ["diff", "resume", "land"]
    commands = ", ".join(text.command("treeward", verb, task.name) for verb in verbs)
    stopped = f", stopped in git {task.operation}" if task.operation else ""
    return f"{text.printable(task.name)}: {task.error or _changes(task)}{stopped}.\nNext: {commands}"


def _changes(task: TaskStatus) -> str:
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
