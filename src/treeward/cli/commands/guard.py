"""See or change what a Claude Code or Codex session may write."""

import argparse
import json
import os
import select

from treeward import text, writers
from treeward.agents import discovery
from treeward.cli import consent, output
from treeward.errors import TreewardError
from treeward.vcs import layout


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    added = {}
    for name, act, summary in (
        ("plan", _plan, "release every worktree and file, and only read"),
        ("implement", _implement, "become the one writer of the session's worktree, or of those named"),
        ("grant", _grant, "allow writes to exact files outside git; asks on the terminal"),
        ("leases", _report, "print the session's worktrees as JSON"),
        ("grants", _report, "print the session's granted files as JSON"),
        ("who", _who, "say whether a worktree has a writer: held, free or unavailable"),
        ("segment", _segment, "print one short line for a status line"),
    ):
        added[name] = actions.add_parser(name, help=summary, description=summary)
        added[name].set_defaults(act=act, action=name)
        if name != "who":
            meaning = "its id, or the start of it (default: the one here)"
            added[name].add_argument("--session", default="", metavar="ID", help=meaning)
    added["implement"].add_argument("paths", nargs="*", metavar="PATH", help="the root of a worktree")
    added["grant"].add_argument("paths", nargs="+", metavar="FILE")
    for name in ("leases", "grants", "who"):
        added[name].add_argument("path", nargs="?", default="", metavar="PATH", help="the path to look at")
        added[name].add_argument("--json", action="store_true", help="print JSON on one line")


def run(arguments: argparse.Namespace) -> int:
    arguments.act(arguments, os.getcwd())
    return 0


def _plan(arguments: argparse.Namespace, cwd: str) -> None:
    from treeward.guard import reports  # loads all of the guard, which a status line does not need

    keeper = discovery.choose(arguments.session, cwd).keeper
    if [own.address for own in discovery.own()] != [keeper.address]:
        consent.require_person("release another session's worktrees")  # which would free them for this one
    warning = reports.uncommitted(keeper.plan())
    output.say(keeper.describe().situation)
    if warning:
        output.say(warning)


def _implement(arguments: argparse.Namespace, cwd: str) -> None:
    consent.require_person("widen what a session may write")
    keeper = discovery.choose(arguments.session, cwd).keeper
    keeper.implement(arguments.paths, cwd if arguments.paths else "")
    output.say(keeper.describe().situation)


def _grant(arguments: argparse.Namespace, cwd: str) -> None:
    consent.require_person("grant a file")
    session = discovery.choose(arguments.session, cwd)
    granted = session.keeper.grantable(arguments.paths, cwd)
    listed = "".join(f"  {text.printable(path)}\n" for path in granted)
    name = f"{session.host} session {text.printable(session.session)}"
    consent.confirm("grant a file", f"{listed}Let {name} write {text.count(len(granted), 'file')}?")
    session.keeper.grant(granted)
    output.say(session.keeper.describe().situation)


def _report(arguments: argparse.Namespace, cwd: str) -> None:
    keeper = discovery.choose(arguments.session, cwd).keeper
    report = keeper.report(arguments.action, arguments.path, cwd)
    if arguments.json:
        output.emit_json(report)
    else:
        output.report(json.dumps(report, indent=2))


def _who(arguments: argparse.Namespace, cwd: str) -> None:
    seen = writers.who_writes(arguments.path or cwd)
    if arguments.json:
        output.emit_json({"root": seen.root, "state": seen.state, "holder": seen.holder})
    else:
        output.report(f"{seen.state} by {text.printable(seen.holder)}" if seen.holder else seen.state)


def _segment(arguments: argparse.Namespace, cwd: str) -> None:
    """Print the calling session's state. Outside a session, print whether the worktree has a writer."""
    session_id = arguments.session or _piped_session()
    root = layout.root_of(os.path.realpath(cwd))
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
