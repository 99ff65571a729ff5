"""Remove a slot, or with --all a whole pool, after rescuing its work. A dry run without --yes."""

import argparse

from treeward import text
from treeward.cli import output, target
from treeward.cli.render import lease, removals
from treeward.errors import TreewardError
from treeward.interop import treehouse
from treeward.pool import operations
from treeward.pool.operations import Found
from treeward.pool.release import prune
from treeward.pool.release.prune import Outcome
from treeward.pool.verdict import Obstacle

_TAGS = {
    Obstacle.UNTRACKED: "dirty",
    Obstacle.UNLANDED: "unmerged",
    **dict.fromkeys((Obstacle.ORPHANED, Obstacle.UNSEEN, Obstacle.LOCKED), "unverified"),
    Obstacle.HERE: Obstacle.IN_USE,
}
_FLAGS = {
    "--include-leased": {Obstacle.LEASED},
    "--include-in-use": {Obstacle.IN_USE, Obstacle.NEEDED},
    "--include-unlanded": prune.UNFINISHED,
    "--include-damaged": {Obstacle.DAMAGED},
}


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "target",
        nargs="?",
        help="a task's name, or a slot's number or path; with --all also a pool or the repository",
    )
    flag("--yes", action="store_true", help="do it")
    flag("--all", action="store_true", help="every slot of the target's pool")
    flag("--include-unlanded", action="store_true", help="also if it is dirty, unmerged or unverified")
    flag(
        "--include-in-use",
        action="store_true",
        help="also if processes are in it, which are ended, or git's hooks need it",
    )
    flag(
        "--include-damaged", action="store_true", help="also if it is damaged; its directory is left in place"
    )
    flag("--include-leased", action="store_true", help="also if it is leased (not with --all)")
    flag("--json", action="store_true", help="print an array with an object for each slot")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    given = [flag for flag in _FLAGS if getattr(arguments, flag[2:].replace("-", "_"))]
    allowed = frozenset(kind for flag in given for kind in _FLAGS[flag])
    targets = _whole_pool(arguments) if arguments.all else [target.slot(arguments, arguments.target)]
    outcomes = operations.destroy(targets, allowed, act=arguments.yes)
    if arguments.yes:
        lease.tidy_after_removal()
    if arguments.json:
        output.emit_json([removals.as_json(outcome, arguments.yes) for outcome in outcomes])
    else:
        _report(outcomes, arguments.yes)
    if not arguments.yes:
        return 0
    for outcome in outcomes:
        if outcome.blocking and (not arguments.all or Obstacle.FAILED in outcome.blocking):
            raise TreewardError(f"did not destroy {text.short_path(outcome.path)}: {_why(outcome)}")
    return 0


def _whole_pool(arguments: argparse.Namespace) -> list[Found]:
    if not arguments.target:
        raise TreewardError("--all requires a pool path, a slot, or the repository: treeward destroy . --all")
    if arguments.include_leased:
        raise TreewardError("--include-leased cannot be combined with --all; name each leased slot")
    return operations.find_all(arguments.target, arguments.root, output.say)


def _report(outcomes: list[Outcome], acted: bool) -> None:
    chosen = [outcome for outcome in outcomes if not outcome.blocking]
    number = text.count(len(chosen), "worktree")
    what = f"{number} and {'freed' if acted else 'reclaim'} {removals.total(chosen)}."
    lines = [f"Destroyed {what}" if acted else f"Dry run: would destroy {what}"]
    lines += (removals.row(outcome, _tags(outcome)) for outcome in chosen)
    if skipped := [outcome for outcome in outcomes if outcome.blocking]:
        lines.append(f"Skipped {text.count(len(skipped), 'worktree')}:")
        lines += (f"{removals.short_row(each)}{_tags(each)}: {_why(each)}" for each in skipped)
    output.report("\n".join([*lines, "Re-run with --yes to do it."] if chosen and not acted else lines))


def _tags(outcome: Outcome) -> str:
    tags = dict.fromkeys(_TAGS.get(kind, kind) for kind in outcome.found)
    pids = ",".join(map(str, outcome.pids))
    named = (f"{tag}:{pids}" if tag == Obstacle.IN_USE and pids else tag for tag in tags)
    return f"  [{','.join(named) or 'disposable'}]"


def _why(outcome: Outcome) -> str:
    flags = [flag for flag, kinds in _FLAGS.items() if not kinds.isdisjoint(outcome.blocking)]
    advice = f". It needs {' '.join(flags)}" if flags else ""
    if Obstacle.HERE in outcome.blocking:
        if treehouse.is_command():
            advice = f", so there would be worktree processes still running after termination{advice}"
        advice += ". Run this from another directory"
    return text.printable("; ".join(outcome.blocking.values())) + advice
