"""Run a command in a worktree of its own, under the reaper.

With a NAME, that is a task: it has a branch of that name, and keeps its worktree until you land or return it.
Without one, the worktree goes back when the command ends, unless it holds work; the exit status is then 3.
With -d, -p or --agent, a task needs no command, and starts an agent.
"""

import argparse
import os
from typing import TYPE_CHECKING

from treeward import launch, text
from treeward.cli import options, output, reap_options, starting
from treeward.cli.commands import reap
from treeward.cli.parser import split_command
from treeward.cli.render import lease
from treeward.errors import TreewardError, WorkKept
from treeward.pool import operations
from treeward.pool.operations import ConditionFailed, LeasedSlot, Request, SlotPool
from treeward.pool.verdict import Obstacle, Obstacles

if TYPE_CHECKING:
    from treeward.agents.plans import Plan


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [NAME] [options] -- CMD...\n       %(prog)s NAME [-d] [--agent AGENT] -p TEXT"
    starting.add_flags(parser)
    flag = parser.add_argument
    flag(
        "--agent",
        action="append",
        default=[],
        help="the agent to start (default: the `agent` setting); several start a background task each",
    )
    flag("--from", dest="start", default="", metavar="REV", help="start a new task at REV, pr:N or mr:N")
    flag("--with-changes", action="store_true", help="start a new task with a copy of your uncommitted work")
    flag("--discard", action="store_true", help="rescue unfinished work, and return the worktree anyway")
    options.add_flags(parser)
    reap_options.add(parser)
    flag("command", nargs="...", metavar="CMD", help="the task's name, then -- and the command")


def run(arguments: argparse.Namespace) -> int:
    name, command = split_command(arguments, name_alone=_begins_with_a_name(arguments))
    prompt = starting.prompt(arguments)
    wants_task = arguments.detach or arguments.agent or prompt is not None
    if not (command or wants_task):
        raise TreewardError(
            "run needs a command or a prompt: treeward run NAME -- CMD..., or NAME -d -p TEXT"
        )
    if wants_task and name is None:
        raise TreewardError("-d, -p and --agent are for a task, which needs a name: treeward run NAME -d ...")
    pool, request = options.request(arguments)
    request = request._replace(holder=request.holder._replace(spare=tuple(arguments.spare)))
    if name is not None:
        return _start_task(pool, name, command, prompt, request, arguments)
    if arguments.start or arguments.with_changes:
        raise TreewardError("--from and --with-changes are for a task: treeward run NAME -- CMD...")
    running = launch.in_lease(pool, command, request)
    status = _supervise(running, lease.banner("Leased", running.leased), arguments)
    if status == 127 and "--" not in arguments.words:
        again = text.command("treeward", "run", command[0], "--", "CMD")
        output.say(f"If {text.printable(command[0])} is a task's name: {again}")
    return _give_back(running, status, discard=arguments.discard)


def _begins_with_a_name(arguments: argparse.Namespace) -> bool:
    """With no `--`, the words are a command, unless the flags for an agent show them to begin with a name."""
    first, *rest = arguments.command or [""]
    flags = {"-d": "--detach", "-p": "--prompt", "-dp": "--agent"}
    given = {flags.get(word, word.partition("=")[0]) for word in rest}
    given &= {"--detach", "--prompt", "--prompt-file", "--agent"}
    if arguments.detach or arguments.agent or arguments.prompt is not None or arguments.prompt_file:
        return True
    if "--" in arguments.words or not given:
        return False
    import shutil

    if given in ({"--detach"}, {"--prompt"}) and shutil.which(first):
        program, task = (
            text.command("treeward", "run", *words) for words in (["--", first, *rest], [first, *rest, "--"])
        )
        raise TreewardError(
            f"{text.printable(first)} is also a program. To run that: {program}\n"
            f"For a task of that name: {task}"
        )
    return True


def _start_task(
    pool: SlotPool,
    name: str,
    command: list[str],
    prompt: str | None,
    request: Request,
    flags: argparse.Namespace,
) -> int:
    # An unnamed run needs none of this, and would spend several milliseconds loading it.
    from treeward.agents import plans
    from treeward.cli.render import tasks as wording
    from treeward.tasks.start import Start

    named = plans.for_agents(pool, name, command, flags.agent, prompt)
    if not flags.detach and len(named) == 1:
        return run_task(pool, name, named[name], request, flags)
    from treeward.background import starting as background

    limits, start = starting.limits(flags), Start(flags.start, flags.with_changes, os.getcwd())
    for each in named:
        background.require_not_running(pool, each)
    launched = []
    try:
        for each, plan in named.items():
            launched.append(background.start(pool, each, plan, request, start, limits))
            output.say(wording.opening(launched[-1].opened))
            request = request._replace(fetch=False)  # so that all begin at the same commit
        operations.mention_init(pool)
        operations.mention_identity(pool, launched[0].opened.leased)
    except TreewardError:
        starting.report(launched)
        raise
    return starting.report(launched)


def run_task(pool: SlotPool, name: str, plan: "Plan", request: Request, arguments: argparse.Namespace) -> int:
    from treeward.cli.render import tasks as wording
    from treeward.tasks.start import Start

    start = Start(arguments.start, arguments.with_changes, os.getcwd())
    running, opened = launch.in_task(pool, name, plan, request, start)
    status = _supervise(running, wording.opening(opened), arguments)
    if arguments.discard:
        return _give_back(running, status, discard=True)
    try:
        output.say(wording.closing(opened.leased.lease.task.name, running.leave_task(status), running.pool))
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
