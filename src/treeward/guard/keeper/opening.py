"""The state that a session starts in. Where an earlier one may have been `plan`, so is this."""

import contextlib
from typing import NamedTuple

from treeward import config
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, PLAN, UNGUARDED, slot_access
from treeward.guard.keeper import client
from treeward.guard.saved import Selection, SessionFile
from treeward.guard.session import Session
from treeward.vcs import layout


class Opening(NamedTuple):
    """What is known as a session starts, in any host. Of the last three, the first that is set decides."""

    mode: str = ""  # asked for by a flag or a variable
    saved: Selection | None = None
    crash: str = ""  # how the process that held its write locks ended, if it did so unasked
    replaced: Selection | None = None  # of a session that could only read, and that this one takes over from
    doubt: str = ""  # any other reason to start in plan


def enter(session: Session, opening: Opening) -> None:
    if opening.mode == UNGUARDED:
        session.start(UNGUARDED)
    elif opening.crash:
        session.start(PLAN, opening.saved)
        session.lose(opening.crash)
    elif opening.replaced:
        session.start(PLAN, opening.replaced)
        session.reason = "it took over from a session that could only read"
    elif opening.doubt:
        session.start(PLAN, opening.saved)
        session.reason = session.reason or opening.doubt
    else:
        session.start(opening.mode, opening.saved)


def start(
    session: Session, keeper: client.Keeper, mode: str, source: str, follows: str, *, after_crash: bool
) -> bool:
    """Start the session of a host with hooks. Returns whether its state may be saved.

    `source` is the host's: "resume", "clear", "fork" or other. `follows` is the id of a session in plan
    that this one replaces, if the host's adapter has found one.
    """
    word = take_word(keeper.address)
    try:
        saved = _file_of(keeper).read()
    except (TreewardError, OSError) as error:
        enter(session, Opening(mode, doubt=str(error)))
        return False  # since a newer treeward may still be able to read the file
    if after_crash and saved and (saved.mode == IMPLEMENT or saved.files):
        crash = "its keeper was killed, so another agent may have written since"
        enter(session, Opening(mode, saved, crash=crash))
    elif saved or mode:
        enter(session, Opening(mode, saved))
    elif replaced := _replaced(session, keeper, source, follows, word):
        enter(session, Opening(replaced=replaced))
    else:
        enter(session, Opening(doubt=_doubt(session, keeper, source)))
    return True


def _replaced(
    session: Session, keeper: client.Keeper, source: str, follows: str, word: Selection | None
) -> Selection | None:
    if word and source in ("clear", "fork"):
        return word
    if source == "clear" and (planner := _still_planning(keeper, session)):
        return planner
    if follows:
        return _selection_in(SessionFile(f"{keeper.host}.{follows}")) or Selection(PLAN)
    return None


def _doubt(session: Session, keeper: client.Keeper, source: str) -> str:
    # Hosts do not say which session was forked. We guess, so the guess may only restrict.
    if source == "fork" and _follows_plan(keeper, session):
        return "it is a fork, and the session last used here was in plan mode"
    if source == "resume" and not config.variable("GUARD_START") and layout.root_of(session.origin):
        return "it was resumed, and treeward has no record of the state that it had"
    return ""


def leave_word(session: Session, name: str) -> None:
    """Tell the agent's next session if this one may only read."""
    with contextlib.suppress(TreewardError, OSError):
        session.refresh()  # its slot may have been taken back since its last call
    if session.selection().only_reads:
        _word_from(client.Keeper(name)).write(session.selection())


def take_word(name: str) -> Selection | None:
    """What `leave_word` has left for this agent, which is given out once."""
    keeper = client.Keeper(name)
    word = _selection_in(_word_from(keeper))
    with contextlib.suppress(OSError):
        _word_from(keeper).remove()
    return word


def _selection_in(file: SessionFile) -> Selection | None:
    try:
        return file.read()
    except (TreewardError, OSError):
        return Selection(PLAN)


def _still_planning(keeper: client.Keeper, session: Session) -> Selection | None:
    """A cleared session leaves no word if its keeper was killed, or if Codex has yet to end it."""
    here = layout.root_of(session.origin) or session.origin
    for other in keeper.siblings():
        with contextlib.suppress(TreewardError, OSError):
            saved = _file_of(other).read()
            if saved and saved.only_reads and here == (layout.root_of(saved.origin or "/") or saved.origin):
                return saved
    return None


def _follows_plan(keeper: client.Keeper, session: Session) -> bool:
    try:
        lease_id = slot_access.lease_id(session.origin)
    except TreewardError:
        return True
    return _file_of(keeper).follows_plan(session.origin, lease_id)


def _file_of(keeper: client.Keeper) -> SessionFile:
    return SessionFile(f"{keeper.host}.{keeper.session_id}")


def _word_from(keeper: client.Keeper) -> SessionFile:
    return SessionFile(f"replaced.{keeper.host}.{keeper.agent_pid}")
