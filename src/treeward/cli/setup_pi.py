"""Install the guard as a Pi extension, in $PI_CODING_AGENT_DIR or ~/.pi/agent."""

import argparse
import os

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
    if steps := install.predecessors(os.getcwd()):
        output.say(
            "pi-session-mode is installed too. Its commands and flags clash with the guard's, and the two "
            "would lock each other out. Sessions that it saved will still resume. To remove it:"
        )
        for step in steps:
            output.say(f"  {step}")
    return 0
