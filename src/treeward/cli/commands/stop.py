"""End a task's agent or command, and all that it has started. The task keeps its work and its worktree."""

import argparse

from treeward import text
from treeward.background import stopping
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=target.TASK_HELP)
    parser.add_argument(
        "--all", action="store_true", help="every task that runs in the background or is queued"
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool, status = target.here(arguments), 0
    if arguments.all and arguments.names:
        raise TreewardError("--all takes no name")
    if arguments.all:
        names = stopping.in_background(pool)
    else:
        names = [tasks.name_of(pool, word) for word in arguments.names or [None]]
    for name in stopping.queued_first(pool, names):
        shown = text.printable(name)
        try:
            stopped = stopping.stop(pool, name)
        except (TreewardError, OSError) as error:
            output.say(f"{shown}: {text.failure(error)}")
            status = 1
            continue
        if stopped.ended:
            output.say(f"Stopped {shown}.")
            continue
        again = text.command("treeward", "resume", name)
        output.say(
            f"Stopped {shown}. To go on: {again}" if stopped.was_running else f"{shown} was not running."
        )
        if stopped.unsent:
            show = text.command("treeward", "show", name)
            output.say(f"It had not taken {text.count(len(stopped.unsent), 'message')}; see: {show}")
    return status
