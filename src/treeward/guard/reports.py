"""Describes a session: in sentences, for a status line, and as JSON."""

import os
from typing import Any

from treeward import text, writers
from treeward.errors import TreewardError, VcsError
from treeward.guard import CONFLICT, LAZY, LOST, PLAN, UNGUARDED, places
from treeward.guard.keeper import client
from treeward.guard.session import Session
from treeward.guard.write_locks import Writer
from treeward.process import confinement
from treeward.vcs import layout


def with_advice(error: TreewardError, session: Session | None = None) -> str:
    """The message of a conflict with another writer, followed by the ways out."""
    # An idle session keeps its locks, and so does the one that Codex's /new leaves behind.
    other = Writer.session_in(error.label) if isinstance(error, writers.Contended) else ""
    steerable = other if any(keeper.session_id == other for keeper in client.keepers()) else ""
    release = f" If it is idle, the user can release it: `treeward guard plan --session {steerable}`."
    wait = ""
    if session and isinstance(error, writers.Contended) and layout.root_of(error.path) == error.path:
        named = "" if error.path == layout.root_of(session.origin) else f" {text.command(error.path)}"
        wait = f" To wait for it, the user can run `{session.host.implement}{named} --wait`."
    return (
        f"{error}. Reading is fine, and writing can go ahead once that writer is done."
        f"{release if steerable else ''}{wait} To work at the same time, the user can start this agent in a "
        "worktree of its own: treeward run -- AGENT"
    )


def situation(session: Session) -> str:
    """The state, and the way out of it if it is guarded."""
    reason = text.printable(session.reason)
    way_out = f"Only the user can change that, with: {session.host.implement}"
    if session.state == UNGUARDED:
        return f"This session is unguarded: {reason}."
    if session.state == CONFLICT and session.conflict:
        return f"This session is in conflict: {with_advice(session.conflict, session)}"
    if session.state == LOST:
        return f"This session has lost its write lock, so it may only read: {reason}. {way_out}"
    if session.in_host_plan:
        return f"This session is in {session.host.name}'s plan mode, so it may only read."
    if session.state == PLAN:
        return f"This session is in plan mode, so it may only read{reason and ': '}{reason}. {way_out}"
    granted = f" The user has granted: {_listed(session.files)}." if session.files else ""
    if session.state == LAZY:
        return f"This session holds no worktree yet. Its first write takes the current one, if free.{granted}"
    if session.roots:
        return f"This session is the one writer of: {_listed(session.roots)}.{granted}"
    return f"This session may write only what was granted to it: {_listed(session.files)}. {way_out}"


def needs_grant(session: Session, target: str) -> str:
    """Why a place outside git is refused, and what to ask for."""
    wanted = target
    while not os.path.lexists(os.path.dirname(wanted)):
        wanted = os.path.dirname(wanted)
    # A grant needs a directory to lock, so a file in a new folder needs the nearest folder that exists.
    wanted = places.as_grant(target if wanted == target else os.path.dirname(wanted))
    try:
        places.require_grantable(wanted)
    except TreewardError as error:
        return f"{text.printable(target)} is outside git, and cannot be granted: {error}"
    return (
        f"{text.printable(target)} is outside git, so it needs a grant. "
        f"Ask the user to run: {session.host.grant} {text.command(wanted)}"
    )


def grant_summary(granted: list[str]) -> str:
    """What a person is asked to confirm, such as "2 files and all that is in 1 folder"."""
    folders = sum(path.endswith("/") for path in granted)
    parts = [text.count(len(granted) - folders, "file")] if len(granted) > folders else []
    return " and ".join(parts + ([f"all that is in {text.count(folders, 'folder')}"] if folders else []))


def note(session: Session) -> str:
    """What the model is told."""
    _refresh(session)
    if session.guarded:
        other = " For any other command that only reads, use `treeward readonly -- COMMAND`."
        offer = other if confinement.works(sandboxed=session.host.sandboxed) else ""
        rules = f" Shell commands known to be readers will run.{offer} Do not look for a way round a refusal."
    elif session.state != UNGUARDED:
        rules = " A file outside git, and outside the temp directory, needs a grant from the user."
    else:
        rules = ""
    return f"treeward: {situation(session)}{rules}"


def segment(session: Session) -> str:
    """One short line, such as `implement leases:1 grants:2`."""
    shown = counts(session)  # first, since it may change the state
    return " ".join([session.state, *shown.values()])


def counts(session: Session) -> dict[str, str]:
    """The parts of `segment` that follow the state, by name."""
    _refresh(session)
    held = {"leases": session.roots, "grants": session.files}
    return {name: f"{name}:{len(paths)}" for name, paths in held.items() if paths}


def uncommitted(released: list[str]) -> str:
    """A warning for each released worktree that is not known to be clean."""
    lines = []
    for root in released:
        try:
            finding = "has" if layout.has_changes(root) else ""
        except VcsError:
            finding = "may have"
        if finding:
            where = text.short_path(root)
            lines.append(f"{where} {finding} uncommitted changes, and another agent can now write there.")
    return "\n".join(lines)


def leases(session: Session, path: str = "", cwd: str = "") -> dict[str, Any]:
    """What the session holds, and who holds those worktrees, or the one that contains `path`."""
    _refresh(session)
    requested = list(session.requested.roots) if session.requested else []
    if path:
        observed = [writers.who_writes(places.typed(path, cwd or session.origin))]
    else:
        roots = session.roots or requested or filter(None, [layout.root_of(session.origin)])
        observed = [writers.observe(root) for root in roots]
    observations = [{"root": seen.root, "state": seen.state, "holder": seen.holder} for seen in observed]
    return _summary(session, session.roots, requested) | {"observations": observations}


def grants(session: Session, path: str = "", cwd: str = "") -> dict[str, Any]:
    """The files that the session holds, and whether each of them, or `path`, can be written."""
    _refresh(session)
    requested = list(session.requested.files) if session.requested else []
    paths = (
        [places.as_grant(places.typed(path, cwd or session.origin))] if path else session.files or requested
    )
    return _summary(session, session.files, requested) | {"inspected": [_inspect(session, p) for p in paths]}


def _inspect(session: Session, path: str) -> dict[str, Any]:
    granted, problem = path in session.files, None
    try:
        granted = places.is_granted(os.path.normpath(path), session.files)
        if not granted:
            places.require_grantable(path)
    except TreewardError as error:
        problem = str(error)
    seen = writers.observe(path, file=True)
    facts = {"file": path, "granted": granted, "exists": os.path.lexists(path)}
    return facts | {"problem": problem, "state": seen.state, "holder": seen.holder}


def _summary(session: Session, held: list[str], requested: list[str]) -> dict[str, Any]:
    return {
        "state": session.state,
        "reason": session.reason or None,
        "held": held,
        "requested": requested,
        "lastFailure": session.last_failure or None,
    }


def _refresh(session: Session) -> None:
    try:
        session.refresh()
    except (TreewardError, OSError) as error:
        session.last_failure = str(error)  # a report must still be given; the next write is refused


def _listed(paths: list[str]) -> str:
    return ", ".join(map(text.printable, paths))
