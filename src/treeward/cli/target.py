"""The arguments that name a pool or a slot."""

import argparse
import os

from treeward.cli import output
from treeward.pool import operations
from treeward.pool.operations import Found, SlotPool
from treeward.vcs.protocol import NoRepository

SLOT_HELP = "a task's name, or a slot's number or path (default: the slot you are in, else $TREEWARD_DIR)"
TASK_HELP = "a task's name (default: the task you are in)"


def add_root(parser: argparse.ArgumentParser) -> None:
    # With no default of its own, it leaves a --root given before the command in force.
    help_text = "keep pools under DIR/.treeward (default: your home)"
    parser.add_argument("--root", metavar="DIR", default=argparse.SUPPRESS, help=help_text)


def here(arguments: argparse.Namespace) -> SlotPool:
    return SlotPool.at(os.getcwd(), arguments.root, output.say)


def pools(arguments: argparse.Namespace) -> list[SlotPool]:
    """With --all, every pool under the root."""
    if arguments.all:
        return operations.all_pools(arguments.root, output.say)
    try:
        return [here(arguments)]
    except NoRepository as error:
        raise NoRepository(f"{error}\nFor every repository that has a pool, add --all.") from None


def slot(arguments: argparse.Namespace, word: str | None) -> Found:
    return operations.find_slot(word, arguments.root, output.say)
