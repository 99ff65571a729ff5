"""Lease a slot as it stands, until it is returned. Nothing in it is touched."""

import argparse

from treeward.cli import options, target
from treeward.cli.render import lease
from treeward.pool import operations


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slot", nargs="?", help=target.SLOT_HELP)
    options.add_holder(parser)
    parser.add_argument("--json", action="store_true", help="print the lease as JSON")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    leased = operations.take_as_it_stands(target.slot(arguments, arguments.slot), options.holder(arguments))
    lease.hand_over(leased, arguments.json)
    return 0
