"""Start a task's last agent again, with its conversation, or enter it if it is running in the background.

If the task has had no agent, open a shell there. Any words after -- go to the agent.
"""

import argparse

from treeward import text
from treeward.agents import plans
from treeward.background import sending, viewing
from treeward.background import starting as background
from treeward.cli import options, output, picker, reap_options, starting, target
from treeward.cli.commands import attach
from treeward.cli.commands.run import run_task
from treeward.cli.parser import split_command
from treeward.errors import TreewardError
from treeward.pool.operations import Holder, Request, SlotPool
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [NAME] [options] [-- ARGS...]\n       %(prog)s --all -d"
    parser.set_defaults(start="", with_changes=False, discard=False)
    starting.add_flags(parser)
    parser.add_argument(
        "--all", action="store_true", help="with -d: every background task that a restart has cut off"
    )
    reap_options.add(parser)
    target.add_root(parser)
    parser.add_argument("command", nargs="...", metavar="NAME", help=target.TASK_HELP)


def run(arguments: argparse.Namespace) -> int:
    word, extra = split_command(arguments, name_alone=True)
    prompt = starting.prompt(arguments)
    plans.checked(prompt)
    if arguments.all:
        if word is not None or extra or prompt or not arguments.detach:
            raise TreewardError("--all goes with -d, and takes no name or prompt: treeward resume --all -d")
        return _resume_all(arguments)
    pool = target.here(arguments)
    word = picker.name(pool, word)
    task = tasks.with_slot(pool, word)  # which conversation is its own depends on which slot it gets
    if viewing.is_running(task):
        return _enter(pool, task.name, extra, prompt, arguments)
    plan, request = plans.resumed(pool, task, extra, prompt), Request(Holder(spare=tuple(arguments.spare)))
    if plan is None and (extra or prompt):
        rest = ("--", "AGENT", *extra) if extra else (f"--prompt={prompt}", "--")
        start = text.command("treeward", "run", task.name, *rest)
        raise TreewardError(
            f"{text.printable(task.name)} has had no agent to pass that to. To start one: {start}"
        )
    if arguments.detach:
        return starting.report([background.resume(pool, task, plan, request, starting.limits(arguments))])
    plan = plan or plans.Plan(options.login_shell(), resumes=True)
    return run_task(pool, task.name, plan, request._replace(fetch=False), arguments)


def _enter(pool: SlotPool, name: str, extra: list[str], prompt: str | None, flags: argparse.Namespace) -> int:
    if len(extra) == 1 and prompt is None and plans.is_prompt(extra[0]):
        prompt = extra[0]
    elif extra:
        stop = text.command("treeward", "stop", name)
        raise TreewardError(f"{text.printable(name)} is running, so it takes no new arguments. First: {stop}")
    if prompt:
        output.say(str(sending.send(pool, name, prompt)))
    elif flags.detach:
        output.say(f"{text.printable(name)} is running in the background already.")
    return 0 if flags.detach or (prompt and not output.interactive()) else attach.enter(pool, name)


def _resume_all(arguments: argparse.Namespace) -> int:
    pool, limits, launched, status = target.here(arguments), starting.limits(arguments), [], 0
    for task in background.interrupted(pool):
        try:
            launched.append(background.resume(pool, task, plans.resumed(pool, task), limits=limits))
        except (TreewardError, OSError) as error:
            output.say(f"{text.printable(task.name)}: {text.failure(error)}")
            status = 1
    if not (launched or status):
        output.say("No background task has been cut off.")
    return starting.report(launched) or status
