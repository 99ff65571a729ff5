"""Add a `treehouse` command that runs treeward, in the directory that the `treeward` command is in."""

import argparse

from treeward import text
from treeward.cli import output


def configure(parser: argparse.ArgumentParser) -> None:
    """This setup has no flags of its own."""


def run(arguments: argparse.Namespace) -> int:
    from treeward.migrate.treehouse import command_link as command

    place = text.short_path(command.destination())
    if arguments.remove:
        output.say(f"Removed {place}" if command.remove() else f"treeward has no link at {place} to remove.")
        return 0
    if command.install():
        output.say(f"Added {place}, which runs treeward.")
        output.say("To take over the slots that treehouse made, run this in each clone: treeward import")
    else:
        output.say(f"{place} runs treeward already.")
    if problem := command.path_problem():
        output.say(f"But {problem}.")
    return 0
