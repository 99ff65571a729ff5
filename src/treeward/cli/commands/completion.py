"""Print a script that completes treeward's commands and flags in your shell."""

import argparse
import sys

import shtab

from treeward.cli import parser as parsers
from treeward.cli.commands import COMMANDS

_EXAMPLES = (
    'In ~/.bashrc: eval "$(treeward completion bash)". In ~/.zshrc: eval "$(treeward completion zsh)". '
    "In config.fish: treeward completion fish | source"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that will read the script")
    parser.epilog = _EXAMPLES


def run(arguments: argparse.Namespace) -> int:
    parser = parsers.build(COMMANDS)
    if sys.argv[0].rpartition("/")[2] == "treehouse":
        parser.prog = "treehouse"
    _complete_paths(parser)
    print(shtab.complete(parser, arguments.shell))
    return 0


def _complete_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                _complete_paths(inner)
        elif action.metavar == "DIR" or (action.dest in ("slot", "target") and not action.option_strings):
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.metavar in ("FILE", "PATH") or action.nargs == argparse.REMAINDER:
            vars(action)["complete"] = shtab.FILE
        elif not action.option_strings and not action.choices:
            # Without an empty list for such an operand, zsh shows a matching flag but does not type it.
            vars(action)["complete"] = {"bash": "", "zsh": "()", "fish": ""}
