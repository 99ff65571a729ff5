"""Connect treeward to an agent, or add a `treehouse` command that runs treeward.

With no target, it finds the agents that are installed, and offers to connect each.
"""

import argparse
import shutil
from collections.abc import Iterator, Mapping
from functools import partial

from treeward import text
from treeward.agents import skill
from treeward.agents.hooks import protection
from treeward.agents.installer import Status, installer_of
from treeward.agents.registry import HOSTS
from treeward.cli import output
from treeward.errors import TreewardError
from treeward.migrate.treehouse import command_link


def configure(parser: argparse.ArgumentParser) -> None:
    targets = parser.add_subparsers(title="targets", metavar="[TARGET]")
    parser.set_defaults(set_up=None)

    def add(
        name: str, summary: str, description: str | None, set_up: object, flags: Mapping[str, str]
    ) -> None:
        target = targets.add_parser(name, help=summary, description=description)
        flags = {"remove": "undo the setup", **flags}
        for flag, meaning in flags.items():
            target.add_argument(f"--{flag}", action="store_true", help=meaning)
        target.set_defaults(set_up=set_up, flags=list(flags))

    for name, host in HOSTS.items():
        installer = installer_of(name)
        add(name, f"guard {host.title}'s writes", installer.__doc__, partial(_connect, name), installer.flags)
    add("treehouse", "add a treehouse command beside treeward", _treehouse.__doc__, _treehouse, {})


def run(arguments: argparse.Namespace) -> int:
    if arguments.set_up is None:
        return _offer_all()
    for message in arguments.set_up(**{flag: getattr(arguments, flag) for flag in arguments.flags}):
        output.say(message)
    return 0


def _connect(name: str, *, remove: bool, **flags: bool) -> Iterator[str]:
    host = HOSTS[name]
    if not remove and (gap := host.gap()) and not gap.pending:
        raise protection.refusal(host.title, gap)
    installer = installer_of(name)(**flags)
    if remove:
        yield from installer.remove()
        skill.remove(name, installer)
    else:
        yield from installer.add()
        yield from skill.add(name, installer)


def _offer_all() -> int:
    """Exits 1 if a host could not be connected, or if there was no terminal on which to ask."""
    installed = [name for name, host in HOSTS.items() if shutil.which(host.program)]
    if not installed:
        programs = ", ".join(host.program for host in HOSTS.values())
        raise TreewardError(f"none of these is on PATH: {programs}. To name a host: treeward setup HOST")
    status = 0
    for name in installed:
        try:
            _offer(name)
        except (TreewardError, OSError) as error:
            output.say(f"{HOSTS[name].title}: {text.failure(error)}")
            status = 1
    return status


def _offer(name: str) -> None:
    host = HOSTS[name]
    installer = installer_of(name)()
    status = installer.status()
    if (gap := host.gap()) and (status is Status.CURRENT or not gap.pending):
        raise protection.refusal(host.title, gap)
    if status is Status.CURRENT:
        output.say(f"{host.title}: connected.")
        question = f"Give {host.title} a skill for starting tasks?"
        if not skill.is_current(name, installer) and output.confirm_by_default(question):
            output.say("\n".join(skill.add(name, installer)))
    elif not output.interactive():
        found = "not connected" if status is Status.MISSING else "its hooks are out of date"
        raise TreewardError(f"{found}. Run: treeward setup {name}")
    elif output.confirm_by_default(
        f"Connect {host.title}?" if status is Status.MISSING else f"Update {host.title}'s hooks?"
    ):
        for message in (*installer.add(), *skill.add(name, installer)):
            output.say(message)


def _treehouse(remove: bool) -> Iterator[str]:
    """Add a `treehouse` command that runs treeward, in the directory that the `treeward` command is in."""
    place = text.short_path(command_link.destination())
    if remove:
        yield f"Removed {place}" if command_link.remove() else f"treeward has no link at {place} to remove."
        return
    if command_link.install():
        yield f"Added {place}, which runs treeward."
        yield "To take over the slots that treehouse made: treeward import --all"
    else:
        yield f"{place} runs treeward already."
    if problem := command_link.path_problem():
        yield f"But {problem}."
