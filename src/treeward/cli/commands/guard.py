"""See or change what an agent's session may write."""

import argparse
import json
import os
import select

from treeward import files, text, writers
from treeward.agents import commands, discovery
from treeward.cli import consent, output
from treeward.errors import TreewardError
from treeward.guard import waiting
from treeward.vcs import layout


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, summary: str, act: object, *, session: bool = True) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary[0].lower() + summary[1:], description=summary)
        action.set_defaults(act=act, action=name, paths=[], wait=None)
        if session:
            meaning = "its id, or the start of it (default: the one here)"
            action.add_argument("--session", default="", metavar="ID", help=meaning)
        return action

    for name, command in commands.COMMANDS.items():
        action = add(name, command.description, _steer)
        if command.paths:
            action.add_argument("paths", nargs=command.paths, default=[], metavar="PATH")
        if command.waits:
            meaning = f"wait for another writer to finish (default: {waiting.DEFAULT:g} seconds)"
            action.add_argument("--wait", nargs="?", const=waiting.DEFAULT, metavar="SECONDS", help=meaning)
        if not command.changes:
            action.add_argument("--json", action="store_true", help="print JSON on one line")
    who = add("who", "Say whether a worktree has a writer: held, free or unavailable", _who, session=False)
    who.add_argument("path", nargs="?", default="", metavar="PATH", help="the path to look at")
    who.add_argument("--json", action="store_true", help="print JSON on one line")
    add("segment", "Print one short line for a status line", _segment)


def run(arguments: argparse.Namespace) -> int:
    arguments.act(arguments, os.getcwd())
    return 0


def _steer(arguments: argparse.Namespace, cwd: str) -> None:
    command = commands.COMMANDS[arguments.action]
    paths: list[str] = arguments.paths
    if command.widens:
        consent.require_person("widen what a session may write")
    session = discovery.choose(arguments.session, cwd)
    if command.changes and [own.address for own in discovery.own()] != [session.keeper.address]:
        consent.require_person("release another session's worktrees")  # which would free them for this one

    def confirm(action: str, shown: list[str]) -> None:
        listed = "".join(f"  {text.printable(path)}\n" for path in shown)
        name = f"{session.host} session {text.printable(session.session)}"
        consent.confirm("make a grant", f"{listed}Let {name} {action}?")

    def announce(holder: str) -> None:
        output.say(f"{holder}. Waiting for up to {wait:g} s.")

    wait = 0 if arguments.wait is None else waiting.seconds(arguments.wait)
    call = commands.Call(session.keeper, paths, cwd if paths else "", confirm, wait, announce)
    outcome = commands.run(command, arguments.action, call)
    if outcome.report is None:
        output.say(f"{session.keeper.describe().situation}\n{outcome.warning}".strip())
    elif arguments.json:
        output.emit_json(outcome.report)
    else:
        output.report(json.dumps(outcome.report, indent=2))


def _who(arguments: argparse.Namespace, cwd: str) -> None:
    seen = writers.who_writes(arguments.path or cwd)
    if arguments.json:
        output.emit_json({"root": seen.root, "state": seen.state, "holder": seen.holder})
    else:
        output.report(f"{seen.state} by {text.printable(seen.holder)}" if seen.holder else seen.state)


def _segment(arguments: argparse.Namespace, cwd: str) -> None:
    """Print the calling session's state. Outside a session, print whether the worktree has a writer."""
    session_id = arguments.session or _piped_session()
    root = layout.root_of(files.real_path(cwd))
    worktree = writers.observe(root).state if root else ""
    try:
        found = discovery.fitting(session_id, cwd) if session_id else discovery.describe(discovery.own())
    except TreewardError:
        output.report(writers.UNAVAILABLE)
        return
    if len(found) == 1:
        taken = worktree == writers.HELD and root not in found[0].roots
        output.report(found[0].segment + (" (another writer)" if taken else ""))
    elif worktree:
        output.report(worktree)


def _piped_session() -> str:
    """The session that Claude Code names in the JSON that it gives a status line."""
    try:
        if os.isatty(0) or not select.select([0], [], [], 0.02)[0]:
            return ""
        return str(json.loads(os.read(0, 1 << 20))["session_id"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ""
