"""The commands that the user types."""

import json

from treeward import text
from treeward.agents.pi.link import Link
from treeward.errors import TreewardError
from treeward.guard import CONFLICT, places, reports
from treeward.guard.session import Session

MODE_COMMANDS = ("plan", "lazy", "implement", "grant-file")


def run(session: Session, link: Link, name: str, line: str) -> None:
    paths = places.split_typed(line)
    if name not in MODE_COMMANDS:
        if len(paths) > 1:
            raise TreewardError(f"/{name} takes one path at most; quote a path that has spaces")
        report = (reports.leases if name == "leases" else reports.grants)(session, *paths)
        link.notify(json.dumps(report, indent=2))
        return
    _require_idle(link, name)
    if name == "implement":
        _implement(session, paths)
    elif name == "grant-file":
        _grant(session, link, paths)
    elif paths:
        raise TreewardError(f"/{name} takes no arguments; send your request as the next message")
    else:
        released = session.roots
        (session.plan if name == "plan" else session.lazy)()
        if warning := reports.uncommitted(released):
            link.notify(f"{reports.situation(session)}\n{warning}", "warning")
            return
    if not session.reason:  # a state with a reason is announced anyway
        link.notify(reports.situation(session))


def _require_idle(link: Link, name: str) -> None:
    # A tool that was allowed a moment ago may still be writing.
    if not link.ask("idle"):
        raise TreewardError(f"/{name} needs an idle agent with no queued messages; wait, or press Esc")


def _implement(session: Session, paths: list[str]) -> None:
    before = session.state, session.reason
    try:
        session.implement(paths)
    except TreewardError as error:
        if session.reason != str(error) or (session.state, session.reason) == before:
            message = reports.with_advice(error) if session.state == CONFLICT else str(error)
            raise TreewardError(message) from None


def _grant(session: Session, link: Link, paths: list[str]) -> None:
    granted = session.grantable(paths)
    before = session.selection()
    question = f"Let this session write {text.count(len(granted), 'file')} outside git?"
    link.confirm("a grant", question, granted)
    _require_idle(link, "grant-file")
    if session.selection() != before:
        raise TreewardError("the session changed while the question was open; nothing was granted")
    session.grant(granted)
