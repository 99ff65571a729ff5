"""Saves the selection as entries in Pi's session, and reads it back."""

from typing import Any, NamedTuple

from treeward.errors import TreewardError
from treeward.guard.saved import Selection
from treeward.migrate import pi_sessions

ENTRY_TYPE = "treeward-guard"


class Entry(NamedTuple):
    selection: Selection | None = None
    launch: str = ""  # the run of Pi that saved it
    problem: str = ""  # why it cannot be read
    foreign: bool = False  # whether pi-session-mode saved it


def newest(entries: list[dict[str, Any]], cwd: str) -> Entry:
    """The last entry, ours or pi-session-mode's. If it is unreadable, do not fall back on an older one."""
    ours = [entry for entry in entries if entry["type"] in (ENTRY_TYPE, pi_sessions.ENTRY_TYPE)]
    if not ours:
        return Entry()
    foreign, data = ours[-1]["type"] != ENTRY_TYPE, ours[-1].get("data")
    try:
        if foreign:
            return Entry(pi_sessions.read(data, cwd), foreign=True)
        match data:
            case {"launch": str(launch), **selection}:
                return Entry(Selection.from_json(selection), launch)
        raise TreewardError("the saved state is damaged")
    except TreewardError as error:
        return Entry(problem=str(error), foreign=foreign)


def entries(selection: Selection, launch: str) -> list[dict[str, object]]:
    """A plan entry goes first, so pi-session-mode resumes in plan, as do we if Pi stops half way."""
    return [
        {"type": pi_sessions.ENTRY_TYPE, "data": pi_sessions.PLAN_ENTRY},
        {"type": ENTRY_TYPE, "data": {**selection.to_json(), "launch": launch}},
    ]
