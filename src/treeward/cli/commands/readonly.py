"""Run a command with writes denied by the kernel. Only a private temp directory stays writable."""

import argparse

from treeward.cli import output
from treeward.cli.parser import command_in
from treeward.errors import TreewardError
from treeward.process import readonly


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] -- COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the program to run")


def run(arguments: argparse.Namespace) -> int:
    argv = command_in(arguments)
    if not argv:
        raise TreewardError("Name a command: treeward readonly -- COMMAND")
    try:
        return readonly.run(argv)
    except readonly.CannotStart as error:
        output.say(str(error))
        if " " in argv[0] or "=" in argv[0]:
            output.say("Shell syntax needs a shell: treeward readonly -- sh -c 'COMMAND'")
        return error.exit_code
