"""Take a clean, warm worktree. Opens a shell in it, or with --lease prints its path."""

import argparse

from treeward import text
from treeward.cli import options, output
from treeward.cli.render import lease
from treeward.errors import TreewardError
from treeward.migrate.treehouse import hint
from treeward.pool import taking
from treeward.pool.taking import Request, SlotPool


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
    process = None if pid is None else taking.holder_process(pid)
    pool, request = options.request(arguments)
    hint.mention_import(pool)
    if not arguments.lease:
        return _open_subshell(pool, request)
    request = request._replace(process=process, declared=bool(process))
    lease.hand_over(taking.take(pool, request), arguments.json)
    return 0


def _open_subshell(pool: SlotPool, request: Request) -> int:
    # `get --lease` would spend several milliseconds loading these.
    import shutil

    from treeward.cli.commands import reap
    from treeward.pool import operations

    output.say("Setting up worktree...")
    leased, shell = operations.take_for_command(pool, request._replace(subshell=True)), options.login_shell()
    output.say(lease.banner("Entered", leased, " Type 'exit' to return it."))
    lease.prepare_for_hosts(leased)
    status = reap.supervise(
        shell,
        None,
        slot=leased.record.path,
        directory=leased.record.path,
        environment=operations.environment(leased),
        spare=operations.spared_names(pool, leased),
    )
    try:
        operations.leave_subshell(pool, leased, output.confirm_by_default)
    except operations.ConditionFailed:
        output.say(f"Not returning {text.short_path(leased.record.path)}: it is no longer this shell's.")
        return 0
    output.say("Worktree returned to pool.")
    return int(status in (126, 127) and shutil.which(shell[0]) is None)
