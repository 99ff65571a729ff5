"""Lease a slot as it stands, until it is returned. Nothing in it is touched."""

import argparse

from treeward.cli import options, target
from treeward.pool import recover
from treeward.pool.acquire.resume import lease_in_place


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slot", nargs="?", help=target.SLOT_HELP)
    options.add_holder(parser)
    parser.add_argument("--json", action="store_true", help="print the lease as JSON")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    pool, slot = target.slot(arguments, arguments.slot)
    recover.sweep(pool)
    options.hand_over(lease_in_place(pool, slot, options.holder(arguments)), arguments.json)
    return 0
