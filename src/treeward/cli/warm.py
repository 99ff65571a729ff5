"""Make and set up slots until N are available, so that the next N takers do not wait."""

import argparse
import os
from collections.abc import Iterable

from treeward import text
from treeward.cli import output, taking
from treeward.errors import TreewardError
from treeward.pool import warming
from treeward.pool.request import Grant


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("count", type=int, metavar="N", help="how many slots should be available")
    parser.add_argument("--json", action="store_true", help="print the slots that were made")
    taking.add_making_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.count < 1:
        raise TreewardError("N must be 1 or more")
    site, request = taking.making(arguments)
    count = warming.shortfall(site, arguments.count)
    grants: Iterable[Grant] = warming.warm(site, count, request)
    if count and os.isatty(2):
        from rich.console import Console
        from rich.progress import track

        grants = track(grants, "Warming", total=count, console=Console(stderr=True), transient=True)
    made = sorted(grants, key=lambda grant: int(grant.slot.name))
    if arguments.json:
        output.emit_json([{"name": each.slot.name, "path": each.record.path} for each in made])
    for grant in () if arguments.json else made:
        output.emit_path(grant.record.path)
    output.say(f"Made {text.count(count, 'slot')}; at least {arguments.count} available.")
    return 0
