"""Run a command, then end every process that it left, however it ends."""

# A bare `reap -- CMD` must start quickly, so the functions import what only other uses need.
from __future__ import annotations

import os

from treeward.errors import TreewardError
from treeward.process import terminate
from treeward.reaper.job import KILLED, TIMED_OUT, Job, Result
from treeward.reaper.leaks import SPARED
from treeward.reaper.supervisor import Supervisor

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse


def shortcut(argv: list[str]) -> int | None:
    return supervise(Job(argv[1:])) if len(argv) > 1 and argv[0] == "--" else None


def configure(parser: argparse.ArgumentParser) -> None:
    from treeward.cli import reap_options

    parser.usage = '%(prog)s [options] -- CMD...\n       eval "$(%(prog)s --shell)"'
    reap_options.add(parser)
    parser.add_argument(
        "--shell",
        action="store_true",
        help="print shell code that defines treeward_reap PID, for test suites",
    )
    parser.add_argument("command", nargs="...", metavar="CMD", help="the command and its arguments")


def run(arguments: argparse.Namespace) -> int:
    from treeward.cli.parser import command_in

    command = command_in(arguments)
    if arguments.shell:
        return _print_shell_code(arguments, command)
    if not command:
        raise TreewardError("reap needs a command: treeward reap -- CMD...")
    return supervise(Job(command), arguments)


def supervise(job: Job, flags: argparse.Namespace | None = None) -> int:
    """Run the job under this process, report its leaks, and return the exit status."""
    if flags:
        job.timeout, job.grace, job.spare = flags.timeout, flags.grace, [*job.spare, *flags.spare]

    def report(result: Result) -> None:
        if flags and flags.fail_on_leak and any(leak.fate != SPARED for leak in result.leaks):
            result.status = result.status or 1
        path = flags.report if flags else None
        if path or result.error or result.leaks or result.ending in (TIMED_OUT, KILLED):
            from treeward.cli.render import reap_report

            reap_report.tell(job, result)
            if path:
                reap_report.write(path, job, result)

    return Supervisor(job, report).run().status


def _print_shell_code(arguments: argparse.Namespace, command: list[str]) -> int:
    from treeward.reaper import shell_suite

    given = (arguments.timeout, arguments.fail_on_leak, arguments.spare, arguments.report)
    if command or any(given) or arguments.grace != terminate.GRACE:
        raise TreewardError('--shell takes no command and no other flag: eval "$(treeward reap --shell)"')
    os.write(1, os.fsencode(shell_suite.shell_code()))
    return 0
