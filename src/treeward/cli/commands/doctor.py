"""Check git, the config, the platform and every pool. Exits 1 if one is broken. Only --repair writes."""

import argparse
import os

from treeward import text
from treeward.cli import output, target
from treeward.doctor import BROKEN, NOTE, OK, WARNING, Check
from treeward.doctor.examine import examine, repair

_COLOURS = {OK: "green", NOTE: "dim", WARNING: "yellow", BROKEN: "bold red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array with an object for each check")
    parser.add_argument(
        "--repair", action="store_true", help="first mend what a power cut left in this clone"
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    for flaw in repair() if arguments.repair else ():
        output.say(f"Mended: {flaw}.")
    checks = list(examine(arguments.root))
    if arguments.json:
        output.emit_json([check._asdict() for check in checks])
    elif os.isatty(1):
        _show_table(checks)
    else:
        for check in checks:
            output.report(f"{check.status:<9}{check.name:<12}{_words(check)}".replace("\n", f"\n{'':21}"))
    broken, warnings = (sum(check.status == status for check in checks) for status in (BROKEN, WARNING))
    if not arguments.json:
        output.say(f"{broken or 'Nothing'} broken, {text.count(warnings, 'warning')}.")
    return int(broken > 0)


def _words(check: Check) -> str:
    return f"{check.detail}\nnext: {check.next_step}" if check.next_step else check.detail


def _show_table(checks: list[Check]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(highlight=False)
    for check in checks:
        row = Table.grid(Column(width=9), Column(width=12), Column(overflow="fold"))
        detail = "\n".join(map(text.printable, check.detail.split("\n")))
        row.add_row(Text(check.status, _COLOURS[check.status]), check.name, Text(detail))
        console.print(row)
        if check.next_step:  # left for the terminal to wrap, so that it can be copied in one piece
            console.print(Text(f"{'':21}next: {text.printable(check.next_step)}", "cyan"), soft_wrap=True)
