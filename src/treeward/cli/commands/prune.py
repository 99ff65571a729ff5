"""Remove or, with --return, reset idle slots whose commits are pushed or merged. A dry run without --yes."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.cli.render import lease, removals
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import operations
from treeward.pool.release.prune import Outcome
from treeward.pool.verdict import Obstacle

_SKIPS = {
    Obstacle.DIRTY: "uncommitted changes",
    Obstacle.UNTRACKED: "uncommitted changes",
    Obstacle.UNLANDED: "unmerged (commits that are not merged or pushed)",
    Obstacle.ORPHANED: "orphaned (backing repository missing)",
    Obstacle.UNSEEN: "cannot check processes",
    Obstacle.IN_USE: "in use",
    Obstacle.HERE: "in use",
    Obstacle.UNREACHABLE: "origin unreachable (cannot verify)",
    Obstacle.KEPT: "locked with git worktree lock",
    Obstacle.NEEDED: "needed by git's hooks or config (destroy --include-in-use removes it anyway)",
    Obstacle.FAILED: "remove failed",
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
    if arguments.yes:
        lease.tidy_after_removal()
    copies = 0 if arguments.keep_warm else sum(operations.prune_copies(p, act=arguments.yes) for p in pools)
    if arguments.json:
        output.emit_json([removals.as_json(outcome, arguments.yes) for outcome in outcomes])
    else:
        chosen = [outcome for outcome in outcomes if not outcome.blocking]
        done = (_returned if arguments.keep_warm else _pruned)(chosen, arguments)
        lines = [*done, *_skipped(outcomes, arguments.verbose), *_next_steps(outcomes, arguments)]
        output.report("\n".join(lines))
    if copies:
        what = f"{text.count(copies, 'old copy', 'old copies')} of steps' outputs"
        tell = output.say if arguments.json else output.report
        tell(f"Dropped {what}." if arguments.yes else f"With --yes, it would drop {what}.")
    return int(any(Obstacle.FAILED in outcome.blocking for outcome in outcomes) and arguments.yes)


def _across(chosen: list[Outcome], everywhere: bool) -> str:
    pools = {outcome.slot.pool_directory for outcome in chosen}
    return f" across {text.count(len(pools), 'pool')}" if everywhere else ""


def _pruned(chosen: list[Outcome], arguments: argparse.Namespace) -> list[str]:
    if not chosen:
        return [f"No stale worktrees {'pruned' if arguments.yes else 'to prune'}."]
    kind = "stale/orphaned" if any(Obstacle.ORPHANED in each.found for each in chosen) else "stale"
    what = f"{text.count(len(chosen), f'{kind} worktree')}{_across(chosen, arguments.all)}"
    rows = (removals.row(each, _orphan_note(each)) for each in chosen)
    if arguments.yes:
        return [f"Pruned {what} and freed {removals.total(chosen)}.", *rows]
    return [f"Dry run: would prune {what} and reclaim {removals.total(chosen)}.", *rows]


def _returned(chosen: list[Outcome], arguments: argparse.Namespace) -> list[str]:
    if not chosen:
        return [f"No landed worktrees {'returned' if arguments.yes else 'to return'}."]
    what = f"{text.count(len(chosen), 'landed worktree')}{_across(chosen, arguments.all)} to the pool."
    headline = f"Returned {what}" if arguments.yes else f"Dry run: would return {what}"
    return [headline, *map(removals.short_row, chosen)]


def _orphan_note(outcome: Outcome) -> str:
    return "  (content could not be verified)" if Obstacle.ORPHANED in outcome.found else ""


def _skipped(outcomes: list[Outcome], verbose: bool) -> list[str]:
    groups: dict[str, list[str]] = {}
    for outcome in outcomes:
        for kind, reason in list(outcome.blocking.items())[:1]:
            lines = groups.setdefault(_SKIPS.get(kind, "cannot verify worktree"), [])
            lines.append(removals.short_row(outcome) + _orphan_note(outcome))
            step = "refresh origin before prune: " if kind == Obstacle.UNREACHABLE else ""
            if verbose or kind == Obstacle.FAILED:
                lines.append(f"      detail: {step}{text.printable(reason)}")
    return [line for heading, lines in groups.items() for line in (f"Skipped, {heading}:", *lines)]


def _next_steps(outcomes: list[Outcome], arguments: argparse.Namespace) -> list[str]:
    scope, steps = "--all " if arguments.all else "", []
    if not arguments.yes and any(not each.blocking for each in outcomes):
        orphans = "--prune-orphans " if arguments.prune_orphans else ""
        rest = "--return --yes to do it" if arguments.keep_warm else "--yes to delete these worktrees"
        steps.append(f"Re-run with {scope}{orphans}{rest}.")
    if not arguments.keep_warm and any(Obstacle.ORPHANED in each.blocking for each in outcomes):
        rest = "to move the orphaned slots to the rescue"
        if treehouse.is_command() and arguments.yes:
            rest = "to delete true orphans whose backing repository is missing"
        elif treehouse.is_command():
            rest = "to include true orphans in the dry run; add --yes to delete them"
        steps.append(f"Re-run with {scope}--prune-orphans {'--yes ' if arguments.yes else ''}{rest}.")
    return steps
