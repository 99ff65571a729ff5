"""The mode commands in Pi, whose session lives in this process."""

import json
import os
from typing import Any

from treeward import writers
from treeward.agents import commands
from treeward.agents.pi.link import Link
from treeward.errors import TreewardError
from treeward.guard import CONFLICT, places, reports
from treeward.guard.keeper.service import InProcess
from treeward.guard.session import Session
from treeward.interop import pi_session_mode

# Where pi-session-mode's name differs from the table's.
_NAMES = {"grant-file": "grant", "grant-folder": "grant", "revoke-grants": "revoke"}


def run(session: Session, link: Link, name: str, line: str) -> bool:
    """Returns whether the user has chosen a state."""
    if name == "lease-holders":
        link.notify(json.dumps(_holders(session), indent=2))
        return False
    command, paths = commands.COMMANDS[_NAMES.get(name, name)], places.split_typed(line)
    if name == "grant-folder":
        paths = [path and os.path.join(path, "") for path in paths]  # so that a file is refused
    if command.changes:
        _require_idle(link, name)

    def confirm(action: str, shown: list[str]) -> None:
        selection = session.selection()
        link.confirm("a grant", f"Let this session {action} outside git?", shown)
        _require_idle(link, name)
        if session.selection() != selection:
            raise TreewardError("the session changed while the question was open; nothing was granted")

    before = session.state, session.reason
    try:
        call = commands.Call(InProcess(session), paths, "", confirm, 0, link.announce_wait, link.pause)
        outcome = commands.run(command, f"/{name}", call)
    except TreewardError as error:
        if session.reason == str(error) and (session.state, session.reason) != before:
            return True  # a new state with a reason is announced anyway
        if session.state == CONFLICT and isinstance(error, writers.Contended):
            raise TreewardError(reports.with_advice(error)) from None
        raise
    if outcome.report is not None:
        link.notify(json.dumps(outcome.report, indent=2))
    elif outcome.warning:
        link.notify(f"{reports.situation(session)}\n{outcome.warning}", "warning")
    elif not session.reason:
        link.notify(reports.situation(session))
    return command.changes


def _holders(session: Session) -> dict[str, object]:
    """Every host records its paths where pi-session-mode does. The kernel says which are still held."""
    found: dict[str, dict[str, Any]] = {}
    for path, file in pi_session_mode.recorded():
        if (seen := writers.observe(path, file=file)).state == writers.HELD:
            own = path in (*session.roots, *session.files)
            entry = {"holder": seen.holder, "self": own, "worktrees": [], "grants": []}
            found.setdefault(seen.holder, entry)["grants" if file else "worktrees"].append(path)
    return {"sessions": sorted(found.values(), key=lambda each: not each["self"])}


def _require_idle(link: Link, name: str) -> None:
    # A tool that was allowed a moment ago may still be writing.
    if not link.ask("idle"):
        raise TreewardError(f"/{name} needs an idle agent with no queued messages; wait, or press Esc")
