"""Give a task, and its branch, another name."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=target.TASK_HELP)
    parser.add_argument("new_name", metavar="NEW", help="its new name")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    old = tasks.rename(target.here(arguments), arguments.name, arguments.new_name)
    output.say(f"Renamed {text.printable(old)} to {text.printable(arguments.new_name)}.")
    return 0
