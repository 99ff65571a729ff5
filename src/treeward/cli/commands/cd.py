"""Go to a task's worktree, or from there to the main checkout. This needs `treeward shell-init`."""

import argparse
import os

from treeward import text
from treeward.cli import output, picker, target
from treeward.cli.commands import shell_init
from treeward.errors import TreewardError
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        help="a task's name (default: ask, or from a task, the main checkout)",
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    by_function = os.environ.pop(shell_init.CALLED_BY_FUNCTION, "")
    pool = target.here(arguments)
    name = picker.name(pool, arguments.name, otherwise="the main checkout")
    path = (pool.repo or pool.store) if name is None else tasks.visit(pool, name).path
    if not by_function:
        shell = os.path.basename(os.environ.get("SHELL", ""))
        file, line = shell_init.SETUP.get(shell, shell_init.SETUP["bash"])
        raise TreewardError(
            f"Only your shell can change its directory. Add this to {file}, and open a new shell:\n"
            f"  {line}\nFor now: {text.command('cd', path)}"
        )
    output.emit_path(f"{path}/")  # a shell would drop a line break at the end of the name
    return 0
