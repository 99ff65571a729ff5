"""The write decision. A check returns to allow, and raises TreewardError to refuse."""

import os
from collections.abc import Sequence

from treeward import files, text, writers
from treeward.errors import TreewardError
from treeward.guard import (
    IMPLEMENT,
    LOST,
    PLAN,
    UNGUARDED,
    own_commands,
    places,
    reports,
    shared,
    shell,
    slot_access,
)
from treeward.guard.question import Caller, Use
from treeward.guard.session import Session
from treeward.guard.shared.scene import Scene
from treeward.guard.tools import settings as tool_settings
from treeward.process import confinement
from treeward.vcs import layout

MAX_TARGETS = 4096


def check(session: Session, caller: Caller, use: Use) -> list[str]:
    """Allow a call, taking the write locks that it needs. Returns where each of its edits will land."""
    try:
        return _check(session, caller, use)
    except TreewardError as error:
        if use.tool:
            raise tool_settings.with_advice(session, use.tool, error) from None
        raise


def _check(session: Session, caller: Caller, use: Use) -> list[str]:
    # These two need no write lock, so they are allowed in a conflict. A new worktree even ends one.
    if use.changes_worktrees:
        _require_not_planning(session, caller, "No worktree may be made or removed.")
    if use.elsewhere:
        refusal = f"`{text.printable(use.tool[:80])}` is refused: it may change something."
        _require_not_planning(session, caller, refusal)
    if caller.subagent and session.state != UNGUARDED:
        _confine_subagent(session, caller, use)
    for found in use.commands:
        _check_command(session, caller, found)
    return _check_edits(session, caller, use.edits) if use.edits else []


def _require_not_planning(session: Session, caller: Caller, refusal: str) -> None:
    session.refresh()
    if caller.planning or session.state in (PLAN, LOST):
        raise TreewardError(f"{refusal} {_why_guarded(session)}")


def _confine_subagent(session: Session, caller: Caller, use: Use) -> None:
    """A subagent that was given a worktree of its own stays out of the repository's others."""
    paths = [*use.edits, *(path for each in use.commands for path in each.targets)]
    targets = [places.reachable(places.absolute(path, caller.cwd)) for path in paths]
    own = slot_access.isolated_worktree(session.origin, files.real_path(caller.cwd))
    if own is None:
        return
    if use.unplaced:  # it shares the session's servers, which do not run in its worktree
        raise TreewardError(
            f"`{text.printable(use.tool[:80])}` is refused: its server would write in the session's "
            f"worktree. This subagent works in {text.printable(own)}, so give the tool an absolute path "
            "there. If it takes none, use the edit tool or the shell."
        )
    slot_access.require_isolated(own, targets)


def _check_edits(session: Session, caller: Caller, paths: Sequence[str]) -> list[str]:
    """Allow writes to all of `paths` or to none."""
    cwd, planning = caller.cwd, caller.planning
    if len(paths) > MAX_TARGETS:
        raise TreewardError(f"one call may write at most {MAX_TARGETS} files")
    if session.state == UNGUARDED and not planning:
        return [files.real_path(places.absolute(path, cwd)) for path in paths]
    session.refresh()
    targets = [places.resolve(path, cwd) for path in paths]
    needed: dict[str, str] = {}
    for target in targets:
        if places.matches(target, session.host.own_files):
            continue
        root = _worktree_of(target)
        if root is None and places.is_temporary(target):
            continue
        if planning or not (session.state == IMPLEMENT or session.awaits_first_write):
            raise TreewardError(f"{text.printable(target)} may not be written. {_why_guarded(session)}")
        if (root is None or target in session.files) and places.is_granted(target, session.files):
            continue
        if root is None:
            raise TreewardError(reports.needs_grant(session, target))
        if root not in session.roots:
            needed.setdefault(root, target)
    if needed:
        shared.check(Scene(session, files.real_path(cwd)), (), list(needed.values()))
        _take_for_edit(session, needed, files.real_path(cwd))
    return targets


def _check_command(session: Session, caller: Caller, found: shell.Classification) -> None:
    cwd, planning = caller.cwd, caller.planning
    if session.state == UNGUARDED and not planning:
        return
    for arguments in found.controls:
        _check_control(session, arguments)
    if found.effect == shell.READS:
        return
    session.refresh()
    if planning or not (session.roots or session.awaits_first_write):
        raise TreewardError(f"{_fault(found)} {_why_guarded(session)}{_offer_readonly(session, found)}")
    cwd, targets = files.real_path(cwd), list(map(places.reachable, found.targets))
    shared.check(Scene(session, cwd), found.acts, targets)
    try:
        _check_removals(session, found.removals)
        _check_targets(session, targets, cwd)
    except TreewardError as error:
        raise TreewardError(f"{error}{_offer_readonly(session, found)}") from None


def _check_removals(session: Session, patterns: Sequence[str]) -> None:
    """Refuse to remove or move a directory that contains another writer's worktree."""
    if not patterns:
        return
    resolved = [os.path.join(places.reachable(folder), name) for folder, name in map(os.path.split, patterns)]
    ours = filter(None, [*session.roots, layout.root_of(session.origin)])
    for root in {root for one in ours for root in layout.worktrees_of(one)}.difference(session.roots):
        if any(places.covers(pattern, root) for pattern in resolved):
            _require_no_writer(writers.observe(root))


def _require_no_writer(seen: writers.Observation) -> None:
    if seen.state == writers.HELD:
        raise TreewardError(reports.with_advice(writers.Contended(seen)))
    if seen.state == writers.UNAVAILABLE and seen.supported:
        raise TreewardError(f"it cannot be told whether an agent is writing in {text.short_path(seen.root)}")


def _check_targets(session: Session, targets: Sequence[str], cwd: str) -> None:
    wanted = _first_worktree(session, cwd) if session.awaits_first_write else {}
    for target in targets:
        root = _worktree_of(target)
        if root is None or root in session.roots or root in wanted:
            continue
        if session.implicit and root == layout.root_of(session.origin):
            wanted[root] = target  # the first write was made from another directory
        else:
            _check_foreign(session, root, target, cwd, [*session.roots, *wanted])
    if wanted:
        _take(session, wanted, cwd)


def _worktree_of(target: str) -> str | None:
    if places.is_guard_state(target):
        raise TreewardError(f"{text.printable(target)} is part of the guard's own state")
    return layout.root_of(target)


def _take_for_edit(session: Session, needed: dict[str, str], cwd: str) -> None:
    if session.awaits_first_write:
        needed = _first_worktree(session, cwd) | needed
    elif not session.roots:
        target = next(iter(needed.values()))
        raise TreewardError(f"{text.printable(target)} may not be written. {_why_guarded(session)}")
    _take(session, needed, cwd)


def _first_worktree(session: Session, cwd: str) -> dict[str, str]:
    root = layout.root_of(cwd) or layout.root_of(session.origin)
    if root is None:
        raise TreewardError(f"{text.short_path(session.origin)} is no longer inside a worktree")
    return {root: cwd if files.within(cwd, root) else root}


def _take(session: Session, needed: dict[str, str], cwd: str) -> None:
    """Take write locks. `needed` maps each worktree's root to a path that will be written there."""
    for root, target in needed.items():
        session.tenant.require_may_enter(root, target, cwd)
    try:
        session.take_for_write(list(needed), next(iter(needed)))
    except writers.Contended as error:
        raise TreewardError(reports.with_advice(error, session)) from None


def _check_foreign(session: Session, root: str, target: str, cwd: str, held: list[str]) -> None:
    """Check a write to a worktree that the session does not hold. A shell command never takes its lock."""
    if any(files.within(target, layout.store_of(ours)) for ours in held):
        return  # git's own files are shared among worktrees, and no write lock covers them
    session.tenant.require_may_enter(root, target, cwd)
    seen = writers.observe(root)
    _require_no_writer(seen)
    nested = any(files.within(root, ours) for ours in held)
    if seen.state == writers.FREE and (nested or places.is_temporary(root) or session.tenant.owns(root)):
        return
    raise TreewardError(
        f"this command may write in the worktree {text.printable(root)}, which this session does not "
        "hold, and a shell command cannot add one. Change a file there with the edit tool first, or ask the "
        f"user to run: {session.host.implement} {text.command(root)}"
    )


def _check_control(session: Session, arguments: Sequence[str | None]) -> None:
    """Refuse the calls of treeward by which a model would widen its own authority."""
    words = list(arguments)
    while words and (words[0] or "").partition("=")[0] == "--root":
        del words[: 1 if "=" in (words[0] or "") else 2]
    if "--help" in words or "-h" in words:
        return
    if not words:
        return
    name, *rest = words
    if name is None:
        raise _user_only(session)  # it is computed, so it may be any command
    command = own_commands.named(name)
    if command.gives_back:
        session.tenant.note_return()
    if command.has_actions and not rest:
        return  # it only lists its actions, or asks on the terminal
    action = rest[0] if rest else ""
    if command.user_only and action not in command.observing_actions:
        raise _user_only(session)
    if name == "setup" and action != "treehouse" and ("--remove" in rest[1:] or None in rest[1:]):
        raise _user_only(session)


def _user_only(session: Session) -> TreewardError:
    return TreewardError(
        "only the user can widen what this session may write, or remove its guard. "
        f"Say what you need; they can run {session.host.implement} or {session.host.grant} FILE."
    )


def _why_guarded(session: Session) -> str:
    if session.guarded and not session.awaits_first_write:
        return reports.situation(session)
    return "This agent is in plan mode."


def _fault(found: shell.Classification) -> str:
    return f"`{text.printable(found.culprit)}` is refused: {text.printable(found.reason).rstrip('.')}."


def _offer_readonly(session: Session, found: shell.Classification) -> str:
    if found.effect != shell.UNKNOWN or not confinement.works(sandboxed=session.host.sandboxed):
        return ""
    return "\nIf the command only reads, run it with writes denied: treeward readonly -- COMMAND"
