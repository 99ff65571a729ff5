"""Check git, the config, the platform and every pool. Exits 1 if one is broken. Only --repair writes."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator

from treeward import text
from treeward.cli import output, target
from treeward.doctor import BROKEN, NOTE, OK, WARNING, Check
from treeward.doctor.examine import examine, repair
from treeward.errors import TreewardError

_COLOURS = {OK: "green", NOTE: "dim", WARNING: "yellow", BROKEN: "bold red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array with an object for each check")
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--repair", action="store_true", help="first mend what a power cut left in this clone"
    )
    either.add_argument(
        "--self-test", action="store_true", help="try the real commands in a scratch directory instead"
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    mended = repair() if arguments.repair else []
    for flaw in mended:
        output.say(f"Mended: {flaw}.")
    checks = []
    for check in _self_test(arguments.root) if arguments.self_test else list(examine(arguments.root)):
        checks.append(check)
        if not arguments.json:
            _show(check)
    if arguments.json:
        output.emit_json([check._asdict() for check in checks])
    broken, warnings = (sum(check.status == status for check in checks) for status in (BROKEN, WARNING))
    if not arguments.json:
        output.say(f"{broken or 'Nothing'} broken, {text.count(warnings, 'warning')}.")
        if broken and arguments.self_test:
            output.say("Please report it as a bug, with all of the lines above.")
    return int(broken > 0)


def _self_test(root: str | None) -> Iterator[Check]:
    from treeward.doctor.self_test.report import self_test

    if root and not os.path.isdir(root := os.path.expanduser(root)):
        raise TreewardError(f"{text.short_path(root)} is not a directory")
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the scratch directory is still removed
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    return self_test(root or None)


def _show(check: Check) -> None:
    if os.isatty(1):
        _show_in_colour(check)
    else:
        words = f"{check.detail}\nnext: {check.next_step}" if check.next_step else check.detail
        output.report(f"{check.status:<9}{check.name:<12}{words}".replace("\n", f"\n{'':21}"))


def _show_in_colour(check: Check) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(highlight=False)
    row = Table.grid(Column(width=9), Column(width=12), Column(overflow="fold"))
    detail = "\n".join(map(text.printable, check.detail.split("\n")))
    row.add_row(Text(check.status, _COLOURS[check.status]), check.name, Text(detail))
    console.print(row)
    if check.next_step:  # left for the terminal to wrap, so that it can be copied in one piece
        console.print(Text(f"{'':21}next: {text.printable(check.next_step)}", "cyan"), soft_wrap=True)
