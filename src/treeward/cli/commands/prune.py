"""Remove or, with --return, reset idle slots whose commits are pushed or merged. A dry run without --yes."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.cli.render import removals
from treeward.errors import TreewardError
from treeward.pool import operations, verdict
from treeward.pool.release import prune
from treeward.pool.release.prune import Outcome

_SKIPS = {
    verdict.DIRTY: "uncommitted changes",
    verdict.UNTRACKED: "uncommitted changes",
    verdict.UNLANDED: "unmerged",
    verdict.ORPHANED: "orphaned (backing repository missing)",
    verdict.UNSEEN: "cannot check processes",
    verdict.IN_USE: "in use",
    prune.UNREACHABLE: "origin unreachable (cannot verify)",
    prune.KEPT: "locked with git worktree lock",
    prune.NEEDED: "needed by git's hooks or config (destroy --include-in-use removes it anyway)",
    prune.FAILED: "remove failed",
}


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--yes", action="store_true", help="do it")
    flag("--all", "--global", action="store_true", help="every pool under the root")
    flag(
        "--prune-orphans",
        action="store_true",
        help="also slots whose repository is gone or no longer knows them; they are saved whole",
    )
    flag("--return", dest="keep_warm", action="store_true", help="reset those slots and keep them warm")
    flag("-v", "--verbose", action="store_true", help="say why each slot was skipped")
    flag("--json", action="store_true", help="print an array with an object for each slot")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.keep_warm and arguments.prune_orphans:
        raise TreewardError("--return cannot be combined with --prune-orphans")
    options = {"act": arguments.yes, "orphans": arguments.prune_orphans, "keep_warm": arguments.keep_warm}
    pools = target.pools(arguments)
    outcomes = [each for pool in pools for each in operations.prune(pool, **options)]
    copies = 0 if arguments.keep_warm else sum(operations.prune_copies(p, act=arguments.yes) for p in pools)
    if arguments.json:
        output.emit_json([removals.as_json(outcome, arguments.yes) for outcome in outcomes])
    else:
        chosen = [outcome for outcome in outcomes if not outcome.blocking]
        output.report("\n".join((_returned if arguments.keep_warm else _pruned)(chosen, arguments)))
        _report_skips(outcomes, arguments.verbose)
    if copies:
        what = f"{text.count(copies, 'old copy', 'old copies')} of steps' outputs"
        tell = output.say if arguments.json else output.report
        tell(f"Dropped {what}." if arguments.yes else f"With --yes, it would drop {what}.")
    return int(any(prune.FAILED in outcome.blocking for outcome in outcomes) and arguments.yes)


def _across(chosen: list[Outcome], everywhere: bool) -> str:
    pools = {outcome.slot.pool_directory for outcome in chosen}
    return f" across {text.count(len(pools), 'pool')}" if everywhere else ""


def _pruned(chosen: list[Outcome], arguments: argparse.Namespace) -> list[str]:
    if not chosen:
        return [f"No stale worktrees {'pruned' if arguments.yes else 'to prune'}."]
    what, rows = f"{len(chosen)} stale worktree(s){_across(chosen, arguments.all)}", map(removals.row, chosen)
    if arguments.yes:
        return [f"Pruned {what} and freed {removals.total(chosen)}.", *rows]
    return [
        f"Dry run: would prune {what} and reclaim {removals.total(chosen)}.",
        *rows,
        "Re-run with --yes to do it.",
    ]


def _returned(chosen: list[Outcome], arguments: argparse.Namespace) -> list[str]:
    if not chosen:
        return [f"No landed worktrees {'returned' if arguments.yes else 'to return'}."]
    what = f"{text.count(len(chosen), 'landed worktree')}{_across(chosen, arguments.all)} to the pool."
    rows = (f"  {outcome.slot.name:<4}{text.short_path(outcome.path)}" for outcome in chosen)
    if arguments.yes:
        return [f"Returned {what}", *rows]
    return [f"Dry run: would return {what}", *rows, "Re-run with --return --yes to do it."]


def _report_skips(outcomes: list[Outcome], verbose: bool) -> None:
    groups: dict[str, list[str]] = {}
    for outcome in outcomes:
        for kind, reason in list(outcome.blocking.items())[:1]:
            why = f"  ({text.printable(reason)})" if verbose or kind == prune.FAILED else ""
            line = f"  {outcome.slot.name:<4}{text.short_path(outcome.path)}{why}"
            groups.setdefault(_SKIPS.get(kind, "cannot verify worktree"), []).append(line)
    for heading, lines in groups.items():
        output.report("\n".join([f"Skipped, {heading}:", *lines]))
