"""Fetch, and rebase tasks on their bases, with their uncommitted work. Then bring their packages up to date.

A task that conflicts is left as it was. The exit status is then 3.
"""

import argparse

from treeward import text
from treeward.background.syncing import sync_each
from treeward.cli import output, signals, target
from treeward.cli.render.tasks import asking_agent
from treeward.errors import TreewardError, WorkKept
from treeward.pool.operations import SlotPool
from treeward.tasks.syncing.outcome import Outcome, Synced

_PASSED_OVER = (Outcome.WORKING, Outcome.PARKED)


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("names", nargs="*", metavar="NAME", help=target.TASK_HELP)
    flag("--all", action="store_true", help="sync every task of this repository that is not parked")
    flag("--ask-agent", action="store_true", help="ask the agent of a task that conflicts to resolve that")
    flag("--no-fetch", action="store_true", help="go on with what was last fetched")
    flag("--json", action="store_true", help="print an array with an object for each task")
    target.add_root(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.all and arguments.names:
        raise TreewardError("give names or --all, and not both")
    signals.unwind_on_termination()
    words = None if arguments.all else arguments.names or [None]
    pool, results = target.here(arguments), []
    for synced in sync_each(pool, words, fetch=not arguments.no_fetch, ask_agent=arguments.ask_agent):
        output.say(_done(synced) if synced.is_done else _not_done(pool, synced))
        results.append(synced)
    if not results:
        output.say("There is no task to sync.")
    if arguments.json:
        output.emit_json([each._asdict() for each in results])
    return min(filter(None, (_status(each, was_named=not arguments.all) for each in results)), default=0)


def _status(synced: Synced, *, was_named: bool) -> int:
    if synced.is_done or synced.outcome == Outcome.FAILED:
        return int(bool(synced.reason))
    return WorkKept.exit_code if was_named or synced.outcome not in _PASSED_OVER else 0


def _done(synced: Synced) -> str:
    name, base = text.printable(synced.name), text.printable(synced.base)
    if synced.outcome == Outcome.MERGED:
        return f"{name} needs no sync: {base} has its work."
    lines = [f"{name} is up to date with {base}."]
    if synced.outcome == Outcome.SYNCED:
        gains = [f"{text.count(synced.pulled, 'commit')} from {base}"] if synced.pulled else []
        gains += [f"{text.count(synced.taken, 'commit')} that others had pushed"] if synced.taken else []
        otherwise = (
            "it follows its remote branch" if synced.withdrawn else f"only its own commits are on {base}"
        )
        gained = " and ".join(gains) or otherwise
        carried = " Its uncommitted work came along." if synced.uncommitted else ""
        lines = [f"Synced {name}: {gained}. It was at {synced.previous[:10]}.{carried}"]
    if synced.withdrawn:
        gone = text.some([commit[:10] for commit in synced.withdrawn])
        lines.append(f"A force-push had replaced or dropped {gone}, so that has left the task too.")
    if synced.seeds:
        lines.append(f"Refreshed {text.some(synced.seeds)} from the main checkout.")
    if synced.reason:
        lines.append(f"Its worktree is not fully set up: {synced.reason}")
    return "\n".join(lines)


def _not_done(pool: SlotPool, synced: Synced) -> str:
    verb = "was passed over" if synced.outcome in _PASSED_OVER else "was not synced"
    lines = [f"{text.printable(synced.name)} {verb}: {synced.reason.rstrip('.')}.", synced.advice]
    if synced.asked:
        lines.append("Its agent has been asked to resolve that.")
    else:
        lines.append(asking_agent(pool, synced.name, synced.fix))
    return "\n".join(filter(None, lines))
