"""Show all of a task's work since it left the base: commits, uncommitted changes and new files.

With another task or a commit after the name, show what would turn the first into that.
"""

import argparse

from treeward.cli import picker, target
from treeward.tasks import operations as tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [NAME [OTHER]] [git diff's options] [-- PATH...]"
    parser.set_defaults(passes_on_flags=True)
    target.add_root(parser)
    parser.add_argument("command", nargs="...", metavar="NAME", help=target.TASK_HELP)


def run(arguments: argparse.Namespace) -> int:
    words = arguments.command
    named = bool(words) and not words[0].startswith("-")
    options = [*arguments.other_flags, *words[named:]]
    pool = target.here(arguments)
    status, _ = tasks.diff(pool, words[0] if named else picker.name(pool, None), options, capture=False)
    return min(status, 1)  # git has 129 for a bad flag
