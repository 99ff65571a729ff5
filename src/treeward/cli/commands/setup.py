"""Connect treeward to an agent, or add a `treehouse` command that runs treeward."""

import argparse
import importlib

# Each has a module setup_<name> with `configure` and `run`, as a command has.
TARGETS = {
    "claude-code": "guard Claude Code's writes",
    "codex": "guard Codex's writes",
    "pi": "guard Pi's writes",
    "treehouse": "add a treehouse command beside treeward",
}


def configure(parser: argparse.ArgumentParser) -> None:
    targets = parser.add_subparsers(title="targets", metavar="TARGET", required=True)
    for name, summary in TARGETS.items():
        module = importlib.import_module(f"treeward.cli.setup_{name.replace('-', '_')}")
        target = targets.add_parser(name, help=summary, description=module.__doc__)
        target.add_argument("--remove", action="store_true", help="undo the setup")
        target.set_defaults(set_up=module.run)
        module.configure(target)


def run(arguments: argparse.Namespace) -> int:
    status: int = arguments.set_up(arguments)
    return status
