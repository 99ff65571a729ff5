"""Run a command in a worktree of its own, under the reaper.

With a NAME, that is a task: it has a branch of that name, and keeps its worktree until you land or return it.
Without one, the worktree goes back when the command ends, unless it holds work; the exit status is then 3.
"""

import argparse
import os

from treeward import launch, text
from treeward.cli import options, output, reap_options
from treeward.cli.commands import reap
from treeward.cli.parser import split_command
from treeward.cli.render import lease
from treeward.errors import TreewardError, WorkKept
from treeward.pool import operations
from treeward.pool.operations import ConditionFailed, LeasedSlot, Request, SlotPool
from treeward.pool.verdict import Obstacle, Obstacles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [NAME] [options] -- CMD..."
    flag = parser.add_argument
    flag("--from", dest="start", default="", metavar="REV", help="start a new task at REV, pr:N or mr:N")
    flag("--with-changes", action="store_true", help="start a new task with a copy of your uncommitted work")
    flag("--discard", action="store_true", help="rescue unfinished work, and return the worktree anyway")
    options.add_flags(parser)
    reap_options.add(parser)
    flag("command", nargs="...", metavar="CMD", help="the task's name, then -- and the command")


def run(arguments: argparse.Namespace) -> int:
    name, command = split_command(arguments)
    if not command:
        raise TreewardError("run needs a command: treeward run [NAME] -- CMD...")
    pool, request = options.request(arguments)
    request = request._replace(holder=request.holder._replace(spare=tuple(arguments.spare)))
    if name is not None:
        return run_task(pool, name, command, request, arguments)
    if arguments.start or arguments.with_changes:
        raise TreewardError("--from and --with-changes are for a task: treeward run NAME -- CMD...")
    running = launch.in_lease(pool, command, request)
    status = _supervise(running, lease.banner("Leased", running.leased), arguments)
    if status == 127 and "--" not in arguments.words:
        again = text.command("treeward", "run", command[0], "--", "CMD")
        output.say(f"If {text.printable(command[0])} is a task's name: {again}")
    return _give_back(running, status, discard=arguments.discard)


def run_task(
    pool: SlotPool, name: str, command: list[str], request: Request, arguments: argparse.Namespace
) -> int:
    # An unnamed run needs none of this, and would spend several milliseconds loading it.
    from treeward.cli.render import tasks as wording
    from treeward.tasks.start import Start

    start = Start(arguments.start, arguments.with_changes, os.getcwd())
    running, opened = launch.in_task(pool, name, command, request, start)
    status = _supervise(running, wording.opening(opened), arguments)
    if arguments.discard:
        return _give_back(running, status, discard=True)
    try:
        output.say(wording.closing(name, running.leave_task()))
    except (TreewardError, OSError) as error:
        output.say(text.failure(error))
    return status


def _supervise(running: launch.Run, opening: str, flags: argparse.Namespace) -> int:
    operations.mention_init(running.pool)
    output.say(opening)
    operations.mention_identity(running.pool, running.leased)
    return reap.supervise(running.job(), flags)


def _give_back(running: launch.Run, status: int, *, discard: bool) -> int:
    try:
        if objections := running.give_back(discard=discard):
            raise WorkKept(_kept(running.leased, objections))
        output.say("Worktree returned to pool.")
    except ConditionFailed:
        output.say(
            f"Not returning {text.short_path(running.leased.record.path)}: it is no longer this run's."
        )
    except TreewardError as error:
        output.say(str(error))
        return status or error.exit_code
    return status


def _kept(leased: LeasedSlot, objections: Obstacles) -> str:
    record, name = leased.record, leased.lease.task.name or operations.left_name(leased.lease)
    lines = [f"Kept {text.short_path(record.path)}: {'; '.join(objections.values())}."]
    if list(objections) == [Obstacle.IN_USE]:
        lines.append(f"It is freed once they have left; {operations.force_return(record)}")
    else:
        resume, cd = text.command("treeward", "resume", name), text.command("cd", record.path)
        lines.append(f"It is listed as the task {text.printable(name)}. To go on with it: {resume}, or {cd}")
        lines.append(f"It is freed once its work is pushed or merged; {operations.force_return(record)}")
    return "\n".join(lines)
