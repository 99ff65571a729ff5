"""Connect treeward to an agent, or add a `treehouse` command that runs treeward."""

import argparse
from collections.abc import Iterator

from treeward import text
from treeward.agents.registry import HOSTS
from treeward.cli import output
from treeward.migrate.treehouse import command_link


def configure(parser: argparse.ArgumentParser) -> None:
    targets = parser.add_subparsers(title="targets", metavar="TARGET", required=True)

    def add(name: str, summary: str, description: str | None, set_up: object, flags: dict[str, str]) -> None:
        target = targets.add_parser(name, help=summary, description=description)
        flags = {"remove": "undo the setup", **flags}
        for flag, meaning in flags.items():
            target.add_argument(f"--{flag}", action="store_true", help=meaning)
        target.set_defaults(set_up=set_up, flags=list(flags))

    for name, host in HOSTS.items():
        installer = host.load("install")
        add(name, f"guard {host.title}'s writes", installer.__doc__, installer.set_up, installer.FLAGS)
    add("treehouse", "add a treehouse command beside treeward", _treehouse.__doc__, _treehouse, {})


def run(arguments: argparse.Namespace) -> int:
    for message in arguments.set_up(**{flag: getattr(arguments, flag) for flag in arguments.flags}):
        output.say(message)
    return 0


def _treehouse(remove: bool) -> Iterator[str]:
    """Add a `treehouse` command that runs treeward, in the directory that the `treeward` command is in."""
    place = text.short_path(command_link.destination())
    if remove:
        yield f"Removed {place}" if command_link.remove() else f"treeward has no link at {place} to remove."
        return
    if command_link.install():
        yield f"Added {place}, which runs treeward."
        yield "To take over the slots that treehouse made, run this in each clone: treeward import"
    else:
        yield f"{place} runs treeward already."
    if problem := command_link.path_problem():
        yield f"But {problem}."
