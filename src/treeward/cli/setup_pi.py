"""Install the guard as a Pi extension, in $PI_CODING_AGENT_DIR or ~/.pi/agent."""

import argparse

from treeward import text
from treeward.cli import output


def configure(parser: argparse.ArgumentParser) -> None:
    """Pi's setup has no flags of its own."""


def run(arguments: argparse.Namespace) -> int:
    from treeward.agents.pi import install

    place = text.short_path(install.destination())
    if arguments.remove:
        removed = install.remove()
        output.say(f"Removed the guard from {place}" if removed else f"There is no guard in {place}")
        return 0
    if install.install():
        output.say(f"Installed the guard in {place}\nA Pi that is running takes it up on /reload.")
    else:
        output.say(f"The guard in {place} is up to date.")
    return 0
