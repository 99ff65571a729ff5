"""The tools that the extension gives the model."""

from typing import Any

from treeward import text
from treeward.agents.pi.link import Link
from treeward.agents.pi.packages import activation
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, handoff, reports
from treeward.guard.session import Session


def run(session: Session, link: Link, pi: dict[str, Any], name: str, arguments: dict[str, Any]) -> object:
    if not all(isinstance(value, str) for value in arguments.values()):
        raise TreewardError(f"every argument of {name} is a string")
    if name == "save_handoff":
        return _save_handoff(session, link, arguments)
    return _activate(session, link, pi, arguments)


def _save_handoff(session: Session, link: Link, arguments: dict[str, str]) -> object:
    content = arguments["content"].encode(errors="replace")
    note = handoff.prepare(arguments["slug"], content, arguments.get("date", ""))
    old = arguments.get("overwriteSha256", "")
    if old:
        if handoff.existing_sha256(note) != old:
            raise TreewardError(f"{text.short_path(note.path)} does not have that hash; nothing was written")
        new = f"{note.sha256} ({text.size(len(content))})"
        details = [note.path, f"old SHA-256: {old}", f"new SHA-256: {new}"]
        link.confirm("overwriting a handoff", "Overwrite this handoff?", details)
    return handoff.save(note, session.writer, old)


def _activate(session: Session, link: Link, pi: dict[str, Any], arguments: dict[str, str]) -> object:
    request = activation.Request(arguments["package"], arguments["version"], arguments["expectedCommit"])
    link.require_person("activation")
    _require_free_to_activate(session, link)
    with link.aside():
        plan = activation.prepare(pi["agentDirectory"], request)
    link.confirm("activation", f"Activate {request.key} {request.version} in Pi?", plan.details())
    with activation.write_locks(plan, session):
        with link.aside():
            if activation.prepare(pi["agentDirectory"], request) != plan:
                raise TreewardError("something changed while the question was open; nothing was installed")
        _require_free_to_activate(session, link)
        with link.aside():
            return activation.install(plan, pi["command"])


def _require_free_to_activate(session: Session, link: Link) -> None:
    if link.ask("cancelled"):
        raise TreewardError("the call was cancelled; nothing was installed")
    if not link.ask("alone"):
        raise TreewardError("activation must be the only call under way, with no message queued")
    session.refresh()
    if session.state != IMPLEMENT or not session.roots:
        raise TreewardError(f"activation needs /implement with a worktree held. {reports.situation(session)}")
