"""Save all of a task, ignored files too, and free its worktree. `run` or `resume` brings it back."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=target.TASK_HELP)
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    for name in dict.fromkeys([tasks.name_of(pool, word) for word in arguments.names or [None]]):
        tasks.park(pool, name)
        output.say(
            f"Parked {text.printable(name)}. To bring it back: {text.command('treeward', 'resume', name)}"
        )
    return 0
