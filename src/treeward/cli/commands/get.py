"""Take a clean, warm worktree. Opens a shell in it, or with --lease prints its path."""

import argparse

from treeward import text
from treeward.cli import options, output
from treeward.cli.render import lease
from treeward.errors import TreewardError
from treeward.migrate.treehouse import hint
from treeward.pool import operations
from treeward.pool.operations import Request, SlotPool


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
    process = None if pid is None else operations.holder_process(pid)
    pool, request = options.request(arguments)
    hint.mention_import(pool)
    if not arguments.lease:
        return _open_subshell(pool, request)
    request = request._replace(holder=request.holder._replace(process=process, declared=bool(process)))
    lease.hand_over(operations.take(pool, request), arguments.json)
    return 0


def _open_subshell(pool: SlotPool, request: Request) -> int:
    # `get --lease` would spend several milliseconds loading these.
    import shutil

    from treeward import launch
    from treeward.cli.commands import reap

    output.say("Setting up worktree...")
    holder = request.holder._replace(subshell=True)
    shell = launch.in_lease(pool, options.login_shell(), request._replace(holder=holder))
    output.say(lease.banner("Entered", shell.leased, " Type 'exit' to return it."))
    status = reap.supervise(shell.job())
    try:
        operations.leave_subshell(pool, shell.leased, output.confirm_by_default)
    except operations.ConditionFailed:
        output.say(
            f"Not returning {text.short_path(shell.leased.record.path)}: it is no longer this shell's."
        )
        return 0
    output.say("Worktree returned to pool.")
    return int(status in (126, 127) and shutil.which(shell.command[0]) is None)
