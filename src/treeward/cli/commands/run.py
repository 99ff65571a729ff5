"""Lease a worktree, run a command there under the reaper, and give the worktree back.

Unfinished work keeps the lease. The exit status is the command's, or 3 if it passed and work was kept.
"""

import argparse

from treeward import text
from treeward.cli import options, output, reap_options
from treeward.cli.commands import reap
from treeward.cli.parser import command_in
from treeward.cli.render import lease
from treeward.errors import TreewardError, WorkKept
from treeward.pool import operations
from treeward.pool.operations import ConditionFailed, LeasedSlot, SlotPool
from treeward.pool.verdict import IN_USE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- CMD..."
    parser.add_argument("--discard", action="store_true", help="rescue unfinished work, and return it anyway")
    options.add_flags(parser)
    reap_options.add(parser)
    parser.add_argument("command", nargs="...", metavar="CMD", help="the command and its arguments")


def run(arguments: argparse.Namespace) -> int:
    command = command_in(arguments)
    if not command:
        raise TreewardError("run needs a command: treeward run -- CMD...")
    pool, request = options.request(arguments)
    leased = operations.take_for_command(pool, request._replace(spare=tuple(arguments.spare)))
    output.say(lease.banner("Leased", leased))
    status = reap.supervise(
        command,
        arguments,
        directory=leased.record.path,
        environment=operations.environment(leased),
        spare=operations.spared_names(pool, leased),
    )
    try:
        _give_back(pool, leased, arguments.discard)
    except ConditionFailed:
        output.say(f"Not returning {text.short_path(leased.record.path)}: it is no longer this run's.")
    except TreewardError as error:
        output.say(str(error))
        return status or error.exit_code
    return status


def _give_back(pool: SlotPool, leased: LeasedSlot, discard: bool) -> None:
    record = leased.record
    if objections := operations.finish(pool, leased, discard=discard):
        when = "they have left" if list(objections) == [IN_USE] else "its work is pushed or merged"
        raise WorkKept(
            f"Kept {text.short_path(record.path)}: {'; '.join(objections.values())}.\n"
            f"To go on with it: {text.command('cd', record.path)}\n"
            f"It is freed once {when}; {operations.force_return(record)}"
        )
    output.say("Worktree returned to pool.")
