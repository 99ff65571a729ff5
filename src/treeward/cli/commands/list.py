"""Show the tasks: who needs you, what each has changed, and what will conflict."""

import argparse
import os

from treeward import text
from treeward.cli import output, target
from treeward.cli.render import task_rows
from treeward.errors import TreewardError
from treeward.tasks.listing import TaskStatus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="the tasks of every repository")
    parser.add_argument(
        "--fetch", action="store_true", help="first fetch, and ask GitHub about pull requests"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print an array with an object for each task")
    form.add_argument(
        "--watch",
        action="store_true",
        help="open a screen from which to watch and run the tasks; ? lists its keys",
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.watch:
        return _watch(arguments)
    pools = target.pools(arguments)
    if arguments.fetch:
        from treeward.tasks.pull_requests import refreshing

        for pool in pools:
            refreshing.refresh(pool)
    listings = list(map(task_rows.listing_of, pools))
    listed = [task for each in listings for task in each.tasks]
    failed = [each for each in listings if each.error]
    if failed and not arguments.all:
        raise TreewardError(failed[0].error)
    if arguments.json:
        output.emit_json([_as_json(task) for task in listed])
    elif listed and os.isatty(1):
        from treeward.cli.render import task_table

        task_table.show([each for each in listings if each.tasks])
    elif listed:
        output.report("\n".join(task_rows.plain(task, repository=arguments.all) for task in listed))
    elif not failed:
        output.say(task_rows.NO_TASKS)
    for each in failed:
        output.say(f"{text.short_path(each.repository)}: {each.error}")
    return 1 if failed else 0


def _as_json(task: TaskStatus) -> dict[str, object]:
    return {
        **task._asdict(),
        "conflicts": [{"with": each.other, "paths": each.paths} for each in task.conflicts],
        "pr": task.pr and task.pr._asdict(),
    }


def _watch(arguments: argparse.Namespace) -> int:
    if not (os.isatty(0) and os.isatty(1)) or os.environ.get("TERM") == "dumb":
        raise TreewardError("--watch needs a terminal. From a program, call `treeward list --json`")
    from treeward.cli.dashboard import watching

    return watching.run(target.pools(arguments), arguments.root, everywhere=arguments.all)
