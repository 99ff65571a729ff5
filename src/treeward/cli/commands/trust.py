"""Show this repository's hooks and allow them to run, in this clone, until their text changes."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.errors import TreewardError
from treeward.pool import operations


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask on a terminal")
    parser.add_argument("--remove", action="store_true", help="withdraw the trust")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    if arguments.remove:
        operations.distrust(pool)
        output.say("This repository's hooks will not run.")
        return 0
    lines = [(hook, line) for hook, each in (pool.config.repo_hooks or {}).items() for line in each]
    if not lines:
        output.say("This repository has no hooks.")
        return 0
    output.report("\n".join(f"{hook}: {text.printable(line)}" for hook, line in lines))
    if output.interactive() and not arguments.yes and not output.confirm("Let these commands run as you?"):
        raise TreewardError("Not trusted.")
    operations.trust(pool)
    output.say("Trusted, in this clone, until their text changes.")
    return 0
