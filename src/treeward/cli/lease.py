"""Lease a slot as it stands, until it is returned. Nothing in it is touched."""

import argparse

from treeward.cli import naming, taking
from treeward.pool import reclaim
from treeward.pool.retaking import lease_in_place


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slot", nargs="?", help=naming.SLOT_HELP)
    taking.add_holder(parser)
    parser.add_argument("--json", action="store_true", help="print the lease as JSON")
    naming.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    site, slot = naming.slot(arguments, arguments.slot)
    reclaim.sweep(site)
    taking.hand_over(lease_in_place(site, slot, taking.holder(arguments)), arguments.json)
    return 0
