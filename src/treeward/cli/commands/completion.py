"""Print a script that completes treeward's commands, flags and tasks' names. `shell-init` includes it."""

import argparse
import os

from treeward.cli import output
from treeward.cli import parser as parsers
from treeward.cli.commands import COMMANDS
from treeward.errors import TreewardError

_EXAMPLES = (
    'In ~/.bashrc: eval "$(treeward completion bash)". In ~/.zshrc: eval "$(treeward completion zsh)". '
    "In config.fish: treeward completion fish | source"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that will read the script")
    parser.epilog = _EXAMPLES


def shortcut(argv: list[str]) -> int | None:
    """The scripts call `completion --names WORD...` with the words that stand before the cursor."""
    if argv[:1] != ["--names"]:
        return None
    try:
        names = _names_after(argv[1:])
    except (TreewardError, OSError):
        names = []
    for name in names:
        output.emit_path(name)
    return 0


def run(arguments: argparse.Namespace) -> int:
    from treeward.cli.render import completions

    parser = parsers.build(COMMANDS)
    print(completions.script(parser, arguments.shell))
    return 0


def _names_after(words: list[str]) -> list[str]:
    from treeward.pool.operations import SlotPool
    from treeward.tasks import operations as tasks

    root, parser, operands = None, None, []
    # bash makes three words of --flag=value.
    rest = iter(word for word in words if word != "=")
    for word in rest:
        flag, _, value = word.partition("=")
        if word == "--":
            return []
        if flag == "--root":
            root = os.path.expanduser(value or next(rest, ""))
        elif parser is None:
            parser = parsers.of_command(word) if word in COMMANDS else None
        elif not word.startswith("-"):
            operands.append(word)
        elif (action := parser._option_string_actions.get(word)) and action.nargs is None:
            next(rest, "")
    if parser is None:
        return []
    if operands and not any(each.nargs == "*" for each in parser._get_positional_actions()):
        return []
    pool = SlotPool.at(os.getcwd(), root, lambda _: None)
    return sorted(set(tasks.names(pool)) - set(operands))
