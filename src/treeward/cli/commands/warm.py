"""Make and set up slots until N are available, so that the next N takers do not wait."""

import argparse
import os
from collections.abc import Iterable

from treeward import text
from treeward.cli import options, output
from treeward.errors import TreewardError
from treeward.pool import operations
from treeward.pool.operations import LeasedSlot


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("count", type=int, metavar="N", help="how many slots should be available")
    parser.add_argument("--json", action="store_true", help="print the slots that were made")
    options.add_making_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.count < 1:
        raise TreewardError("N must be 1 or more")
    pool, request = options.making(arguments)
    count = operations.shortfall(pool, arguments.count)
    made_slots: Iterable[LeasedSlot] = operations.make_slots(pool, count, request)
    if count and os.isatty(2):
        from rich.console import Console
        from rich.progress import track

        made_slots = track(made_slots, "Warming", total=count, console=Console(stderr=True), transient=True)
    made = sorted(made_slots, key=lambda leased: int(leased.slot.name))
    if arguments.json:
        output.emit_json([{"name": each.slot.name, "path": each.record.path} for each in made])
    else:
        for leased in made:
            output.emit_path(leased.record.path)
    output.say(f"Made {text.count(count, 'slot')}; at least {arguments.count} available.")
    return 0
