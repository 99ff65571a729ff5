"""Run a command in a task's worktree, with the task's variables, even while its agent is running."""

import argparse

from treeward import launch, text
from treeward.cli import output, target
from treeward.cli.commands import reap
from treeward.cli.parser import split_command
from treeward.errors import TreewardError
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s NAME|--all -- CMD..."
    parser.add_argument(
        "--all", action="store_true", help="in every task that is not parked, one after another"
    )
    target.add_root(parser)
    parser.add_argument(
        "command", nargs="...", metavar="CMD", help="the task's name, then -- and the command"
    )


def run(arguments: argparse.Namespace) -> int:
    word, command = split_command(arguments)
    if not command or "--" not in arguments.words or (arguments.all and word is not None):
        raise TreewardError("give a task or --all, then a command: treeward exec NAME -- CMD...")
    pool, worst = target.here(arguments), 0
    for name in tasks.names(pool, parked=False) if arguments.all else [tasks.name_of(pool, word)]:
        if arguments.all:
            output.say(f"== {text.printable(name)}")
        try:
            job = launch.beside_task(pool, name, command)
        except (TreewardError, OSError) as error:
            if not arguments.all:
                raise
            output.say(text.failure(error))
            worst = worst or 1
            continue
        status = reap.supervise(job)
        if status == 130:  # Ctrl-C stops the rest too
            return status
        worst = worst or status
    return worst
