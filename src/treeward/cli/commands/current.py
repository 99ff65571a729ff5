"""Show the slot that you are in. Outside a slot it exits 1. It changes nothing, so it suits a prompt."""

import argparse

from treeward import files
from treeward.cli import output, target
from treeward.cli.commands import status
from treeward.errors import TreewardError
from treeward.pool import operations


def configure(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group().add_argument
    form("--path", action="store_true", help="print only its path, and nothing outside a slot")
    form("--json", action="store_true", help="print its object from `status --json`, with `in_worktree`")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    # TREEWARD_DIR is not asked, because a terminal keeps that variable after it has left the slot.
    found = operations.slot_around(files.working_directory())
    if found is None:
        if arguments.json:
            output.emit_json({"in_worktree": False})
        elif not arguments.path:
            raise TreewardError("the working directory is not in a slot; see `treeward status`")
        return 1
    slot, record = found
    if arguments.path:
        output.emit_path(record.path)
        return 0
    listed = operations.describe(slot, record, output.say, work=arguments.json)
    if arguments.json:
        output.emit_json({"in_worktree": True, **status.as_json(listed.status)})
    else:
        output.report(status.row(listed))
    return 0
