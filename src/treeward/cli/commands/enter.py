"""Open a shell in a slot. Nothing is reserved or reset."""

import argparse
import os
import signal

from treeward import text
from treeward.cli import options, output, target
from treeward.pool import operations


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slot", nargs="?", help=target.SLOT_HELP)
    parser.add_argument("--print-path", action="store_true", help="print the path, and open no shell")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    found = target.slot(arguments, arguments.slot)
    path, environment, _ = operations.visit(found)
    if arguments.print_path:
        output.emit_path(path)
        return 0
    output.say(f"Entered worktree {found.slot.name} at {text.short_path(path)}. Pool state unchanged.")
    shell = options.login_shell()
    os.chdir(path)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the shell would inherit that
        signal.signal(number, signal.SIG_DFL)
    return os.execvpe(shell[0], shell, environment)
