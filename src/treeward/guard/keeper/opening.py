"""The state that a keeper's session starts in. Where an earlier one may have been `plan`, so is this."""

import contextlib

from treeward import config
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, PLAN, UNGUARDED, slot_access
from treeward.guard.keeper import client
from treeward.guard.saved import Selection, SessionFile
from treeward.guard.session import Session
from treeward.vcs import layout


def start(session: Session, name: str, mode: str, source: str, follows: str, *, after_crash: bool) -> bool:
    """Returns whether the state may be saved. `source` is the host's: "resume", "clear", "fork" or other.

    `follows` is the id of a session in plan that this one replaces, if the host's adapter has found one.
    """
    keeper = client.Keeper(name)
    earlier = take_word(name)
    try:
        saved = _file_of(keeper).read()
    except (TreewardError, OSError) as error:
        session.start(mode or PLAN)
        session.reason = session.reason or str(error)
        return False  # since a newer treeward may still be able to read the file
    if after_crash and saved and (saved.mode == IMPLEMENT or saved.files) and mode != UNGUARDED:
        session.start(PLAN, saved)
        session.lose("its keeper was killed, so another agent may have written since")
    elif saved or mode:
        session.start(mode, saved)
    elif source in ("clear", "fork") and (earlier := earlier or _still_planning(keeper, session, source)):
        take_over(session, earlier)
    elif follows:
        take_over(session, _selection_in(SessionFile(f"{keeper.host}.{follows}")) or Selection(PLAN))
    elif source == "fork" and _follows_plan(keeper, session):
        # Hosts do not say which session was forked. We guess, so the guess may only restrict.
        session.start(PLAN)
        session.reason = "it is a fork, and the session last used here was in plan mode"
    elif source == "resume" and not config.variable("GUARD_START") and layout.root_of(session.origin):
        session.start(PLAN)
        session.reason = "it was resumed, and treeward has no record of the state that it had"
    else:
        session.start()
    return True


def leave_word(session: Session, name: str) -> None:
    """Tell the agent's next session if this one may only read."""
    with contextlib.suppress(TreewardError, OSError):
        session.refresh()  # its slot may have been taken back since its last call
    if session.selection().only_reads:
        _word_from(client.Keeper(name)).write(session.selection())


def take_over(session: Session, earlier: Selection) -> None:
    session.start(PLAN, earlier)
    session.reason = "it took over from a session that could only read"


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


def _still_planning(keeper: client.Keeper, session: Session, source: str) -> Selection | None:
    """A cleared session leaves no word if its keeper was killed, or if Codex has yet to end it."""
    here = layout.root_of(session.origin) or session.origin
    for other in client.keepers() if source == "clear" else ():
        if (other.agent_pid, other.host) == (keeper.agent_pid, keeper.host):
            with contextlib.suppress(TreewardError, OSError):
                saved = _file_of(other).read()
                if (
                    saved
                    and saved.only_reads
                    and here == (layout.root_of(saved.origin or "/") or saved.origin)
                ):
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
