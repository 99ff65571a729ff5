"""Print the commands that give your shell a slot's variables. They do not change its directory."""

import argparse
import shlex

from treeward.cli import output, target
from treeward.pool import environment, operations


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slot", nargs="?", help=target.SLOT_HELP)
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--shell", choices=("sh", "bash", "zsh", "fish"), default="sh", help="who will read it (default: sh)"
    )
    form.add_argument("--json", action="store_true", help="print JSON")
    target.add_root(parser)
    parser.epilog = 'In sh, bash or zsh: eval "$(treeward env)". In fish: treeward env --shell fish | source'


def run(arguments: argparse.Namespace) -> int:
    found = target.slot(arguments, arguments.slot)
    wanted = operations.visit(found).environment
    values, dropped = environment.changes(found.slot, wanted)
    if arguments.json:
        output.emit_json({"set": values, "unset": dropped})
        return 0
    fish = arguments.shell == "fish"
    for name in dropped:
        output.emit_path(f"set -e {name};" if fish else f"unset {name};")
    for name, value in values.items():
        output.emit_path(
            f"set -gx {name} {_for_fish(value)};" if fish else f"export {name}={shlex.quote(value)};"
        )
    return 0


def _for_fish(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
