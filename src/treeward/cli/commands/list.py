"""Show the tasks: who needs you, what each has changed, and what will conflict."""

import argparse

from treeward.cli import output, target
from treeward.tasks import operations as tasks
from treeward.tasks.listing import TaskStatus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="the tasks of every repository")
    parser.add_argument("--json", action="store_true", help="print an array with an object for each task")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    listed = [task for pool in target.pools(arguments) for task in tasks.list_tasks(pool)]
    if arguments.json:
        output.emit_json([_as_json(task) for task in listed])
        return 0
    for task in listed:
        output.report(f"{task.name}  {task.state}  {task.work}")
    return 0


def _as_json(task: TaskStatus) -> dict[str, object]:
    return {
        **task._asdict(),
        "conflicts": [{"with": each.other, "paths": each.paths} for each in task.conflicts],
    }
