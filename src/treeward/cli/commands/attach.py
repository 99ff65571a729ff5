"""Enter the terminal of a task that runs in the background. Ctrl-Z leaves, and the task keeps running."""

import argparse

from treeward import text
from treeward.background import viewing
from treeward.cli import output, picker, target
from treeward.pool.operations import SlotPool


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=target.TASK_HELP)
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    return enter(pool, picker.name(pool, arguments.name, background=True))


def enter(pool: SlotPool, word: str | None) -> int:
    name, is_running = viewing.attach(pool, word)
    if is_running:
        output.say(
            f"{text.printable(name)} keeps running. To end it: {text.command('treeward', 'stop', name)}"
        )
    else:
        output.say(f"{text.printable(name)} has stopped.")
    return 0
