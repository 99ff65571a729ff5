"""Wait until the turn that was last asked of each task has ended, or its command has.

The exit status is 0 if all have finished, 5 if one needs an answer, 6 if one has failed, and 124 on timeout.
"""

import argparse

from treeward import text
from treeward.background import waiting
from treeward.cli import output, target
from treeward.cli.parser import seconds


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("names", nargs="+", metavar="NAME", help="a task's name")
    flag("--any", action="store_true", help="return as soon as one of them has")
    flag("--timeout", type=seconds, metavar="S", help="give up after S seconds; the tasks go on")
    flag("--json", action="store_true", help="print each task's result and message")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool = target.here(arguments)
    results = waiting.wait(pool, arguments.names, any_one=arguments.any, timeout=arguments.timeout)
    if arguments.json:
        output.emit_json([each._asdict() for each in results])
    else:
        for each in results:
            first_line = text.printable(each.message.strip().partition("\n")[0][:200])
            output.report(f"{text.printable(each.name)}: {each.result}{': ' * bool(first_line)}{first_line}")
    return waiting.exit_status(results)
