"""Take a clean, warm worktree. Opens a shell in it, or with --lease prints its path."""

import argparse

from treeward.cli import options
from treeward.errors import TreewardError
from treeward.migrate.treehouse import hint
from treeward.pool import holders
from treeward.pool.acquire.choose import acquire


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lease", action="store_true", help="print the path and hold the slot until returned"
    )
    options.add_holder_pid(parser)
    parser.add_argument("--json", action="store_true", help="with --lease, print the lease as JSON")
    options.add_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    pid = arguments.lease_holder_pid
    for flag, given in (("--json", arguments.json), ("--lease-holder-pid", pid is not None)):
        if given and not arguments.lease:
            raise TreewardError(f"{flag} requires --lease")
    process = None if pid is None else holders.ancestor(pid)
    pool, request = options.request(arguments)
    hint.mention_import(pool)
    if not arguments.lease:
        from treeward.cli.subshell import open_subshell

        return open_subshell(pool, request)
    options.hand_over(
        acquire(pool, request._replace(process=process, declared=bool(process))), arguments.json
    )
    return 0
