"""Lease a worktree, run a command there under the reaper, and give the worktree back.

Unfinished work keeps the lease. The exit status is the command's, or 3 if it passed and work was kept.
"""

import argparse

from treeward import text
from treeward.cli import output, reap, reap_flags, taking
from treeward.cli.parser import command_in
from treeward.errors import TreewardError, WorkKept
from treeward.pool import ending, eviction, holders, hooks
from treeward.pool.acquire import acquire
from treeward.pool.request import Grant
from treeward.pool.site import Site
from treeward.pool.verdict import IN_USE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- CMD..."
    parser.add_argument("--discard", action="store_true", help="rescue unfinished work, and return it anyway")
    taking.add_flags(parser)
    reap_flags.add(parser)
    parser.add_argument("command", nargs="...", metavar="CMD", help="the command and its arguments")


def run(arguments: argparse.Namespace) -> int:
    command = command_in(arguments)
    if not command:
        raise TreewardError("run needs a command: treeward run -- CMD...")
    site, request = taking.request(arguments)
    grant = acquire(
        site, request._replace(process=holders.own(), supervised=True, spare=tuple(arguments.spare))
    )
    output.say(taking.banner("Leased", grant))
    status = reap.supervise(
        command,
        arguments,
        directory=grant.record.path,
        environment=hooks.environment(grant.slot, grant.record, new=grant.new),
        spare=eviction.spared_names(site, grant.record),
    )
    try:
        _give_back(site, grant, arguments.discard)
    except ending.ConditionFailed:
        output.say(f"Not returning {text.short_path(grant.record.path)}: it is no longer this run's.")
    except TreewardError as error:
        output.say(str(error))
        return status or error.exit_code
    return status


def _give_back(site: Site, grant: Grant, discard: bool) -> None:
    record = grant.record
    how = ending.DISCARD if discard else ending.DONE
    objections = ending.end_lease(
        site, grant.slot, how, ending.Condition.of(record), leaver=grant.lease.process
    )
    if objections:
        when = "they have left" if list(objections) == [IN_USE] else "its work is pushed or merged"
        raise WorkKept(
            f"Kept {text.short_path(record.path)}: {'; '.join(objections.values())}.\n"
            f"To go on with it: {text.command('cd', record.path)}\n"
            f"It is freed once {when}; {ending.way_out(record)}"
        )
    output.say("Worktree returned to pool.")
