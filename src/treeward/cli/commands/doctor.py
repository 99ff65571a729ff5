"""Check git, the config, the platform and every pool. Exits 1 if one is broken. Only --repair writes."""

import argparse
import os
from collections.abc import Iterable, Iterator

from treeward import config, text, vcs
from treeward.cli import output, target
from treeward.doctor import BROKEN, NOTE, OK, WARNING, Check, clone, machine, pools
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool, pools_home
from treeward.vcs.protocol import NoRepository, Repository

_COLOURS = {OK: "green", NOTE: "dim", WARNING: "yellow", BROKEN: "bold red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print an array with an object for each check")
    parser.add_argument(
        "--repair", action="store_true", help="first mend what a power cut left in this clone"
    )
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    for flaw in clone.flaws(vcs.discover(os.getcwd())) if arguments.repair else ():
        if flaw.mend:
            flaw.mend()
            output.say(f"Mended: {flaw.what}.")
    checks = list(_examine(arguments.root))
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


def _examine(root: str | None) -> Iterator[Check]:
    yield from machine.programs()
    yield from _attempt("processes", machine.processes())
    yield from machine.kernel()
    yield from machine.treehouse_link()
    repository = None
    try:
        repository = vcs.discover(os.getcwd())
    except (TreewardError, OSError) as error:
        yield Check("repository", NOTE if isinstance(error, NoRepository) else BROKEN, text.failure(error))
    if repository:
        yield from _attempt("clone", clone.check(repository))
    try:
        settings = config.load(repository.root if repository else None)
        yield Check(
            "config", OK, ", ".join(map(text.short_path, settings.sources)) or "no file; the defaults"
        )
    except (TreewardError, OSError) as error:
        yield Check("config", BROKEN, text.failure(error))
        settings = config.Config()
    yield from (Check("config", WARNING, warning) for warning in settings.warnings)
    if settings.vcs == "jj" or (repository and repository.flavor == "jj"):
        yield from _attempt("jj", machine.jj())
    yield from _attempt("root", _examine_root(root or settings.root, repository, settings))


def _examine_root(root: str, repository: Repository | None, settings: config.Config) -> Iterator[Check]:
    home = pools_home(root, (repository.root or repository.store) if repository else None)
    sample = f"{repository.store}/HEAD" if repository else ""
    yield from machine.root(home, sample if os.path.isfile(sample) else "")
    homes = [home]
    if repository:
        # Site.at would reconnect the pool of a repository that was moved, so this one stands in.
        pool = SlotPool(
            f"{home}/POOL", repository.flavor, repository.store, repository.root, settings, _ignore
        )
        pool.repository = repository
        yield from _attempt("repository", pools.repository(pool))
        yield from _attempt("hooks", pools.trust(pool))
        yield from _attempt("import", pools.treehouse(pool))
        slots = filter(None, (each.slot for each in repository.registrations()))
        homes += (os.path.dirname(os.path.dirname(slot)) for slot in slots)
    for each in dict.fromkeys(homes):
        yield from _attempt("pool", pools.under(each, settings.warnings))
    yield from _attempt("rescues", pools.rescues([*homes, pools_home("", None)]))


def _ignore(notice: str) -> None:
    pass


def _attempt(name: str, checks: Iterable[Check]) -> Iterator[Check]:
    """A check that cannot be made is a finding, and the rest go on."""
    try:
        yield from checks
    except (TreewardError, OSError) as error:
        yield Check(name, BROKEN, text.failure(error))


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
