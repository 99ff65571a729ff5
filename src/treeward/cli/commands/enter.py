"""Open a shell in a slot. Nothing is reserved or reset."""

import argparse
import os
import signal

from treeward import text
from treeward.cli import options, output, target
from treeward.errors import TreewardError
from treeward.pool import hooks, recover


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slot", nargs="?", help=target.SLOT_HELP)
    parser.add_argument("--print-path", action="store_true", help="print the path, and open no shell")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool, slot = target.slot(arguments, arguments.slot)
    recover.sweep(pool)
    record = slot.require()
    if not os.path.isdir(record.path):
        raise TreewardError(f"the directory of slot {slot.name} is gone: {text.short_path(record.path)}")
    if arguments.print_path:
        output.emit_path(record.path)
        return 0
    output.say(f"Entered worktree at {text.short_path(record.path)}.")
    environment, shell = hooks.environment(slot, record, tag=False), options.login_shell()
    os.chdir(record.path)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the shell would inherit that
        signal.signal(number, signal.SIG_DFL)
    return os.execvpe(shell[0], shell, environment)
