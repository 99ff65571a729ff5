"""Show the tasks: who needs you, what each has changed, and what will conflict."""

import argparse
import os

from treeward import files, text
from treeward.cli import output, target
from treeward.cli.render import task_rows
from treeward.cli.render.task_rows import Listing
from treeward.errors import TreewardError
from treeward.pool import activity, operations
from treeward.pool.operations import SlotPool
from treeward.tasks import operations as tasks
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
        help="keep the list up to date, and ring when a task needs you; q quits",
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
    listings = [_listing(pool) for pool in pools]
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


def _listing(pool: SlotPool) -> Listing:
    """One repository's failure must not hide the tasks of the others."""
    try:
        return Listing(pool.repo or pool.store, tasks.list_tasks(pool))
    except (TreewardError, OSError) as error:
        return Listing(pool.repo or pool.store, [], text.failure(error))


def _as_json(task: TaskStatus) -> dict[str, object]:
    return {
        **task._asdict(),
        "conflicts": [{"with": each.other, "paths": each.paths} for each in task.conflicts],
        "pr": task.pr and task.pr._asdict(),
    }


def _watch(arguments: argparse.Namespace) -> int:
    if not os.isatty(1) or os.environ.get("TERM") == "dumb":
        raise TreewardError("--watch needs a terminal. From a program, call `treeward list --json`")
    from treeward.cli.render import watch
    from treeward.tasks.pull_requests.watching import Refresher

    pools, refresher = target.pools(arguments), Refresher()
    _step_out(pools)

    def look(notify: watch.Notify) -> list[Listing]:
        # Opened afresh, since a pool remembers what it has learnt about its repository.
        pools[:] = (
            operations.all_pools(arguments.root, notify)
            if arguments.all
            else [
                SlotPool(old.directory, old.flavor, old.store, old.repo, old.config, notify) for old in pools
            ]
        )
        for notice in refresher.keep_up(pools):
            notify(notice)
        return [_listing(pool) for pool in pools]

    watch.run(look, lambda: (_questions(pools), refresher.changes))
    return 0


def _step_out(pools: list[SlotPool]) -> None:
    """A process that stays in a task's worktree would count as work there, and keep the task from ending."""
    for pool in pools:
        if any(record and files.within(os.getcwd(), record.path) for _, record in pool.slots()):
            os.chdir(pool.repo or pool.store)


def _questions(pools: list[SlotPool]) -> set[int]:
    """The agents that have said that they wait. This starts no git, so it can be asked often."""
    try:
        noted = [each for pool in pools for slot, _ in pool.slots() for each in activity.read(slot.directory)]
    except (TreewardError, OSError):
        return set()
    return {each.pid for each in noted if each.state == activity.WAITING}
