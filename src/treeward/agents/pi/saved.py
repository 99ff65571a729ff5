"""The selection, as entries in Pi's session."""

from typing import Any, NamedTuple

from treeward.errors import TreewardError
from treeward.guard.saved import Selection
from treeward.migrate import pi_sessions

ENTRY_TYPE = "treeward-guard"


class SessionFile(NamedTuple):
    selection: Selection | None = None
    launch: str = ""  # the run of Pi that saved it
    problem: str = ""  # why it cannot be read
    foreign: bool = False  # whether pi-session-mode saved it


def newest(entries: list[dict[str, Any]], cwd: str) -> SessionFile:
    """What the last entry of either kind says. An older one never stands in for one that is unreadable."""
    ours = [entry for entry in entries if entry["type"] in (ENTRY_TYPE, pi_sessions.ENTRY_TYPE)]
    if not ours:
        return SessionFile()
    foreign, data = ours[-1]["type"] != ENTRY_TYPE, ours[-1].get("data")
    try:
        if foreign:
            return SessionFile(pi_sessions.read(data, cwd), foreign=True)
        match data:
            case {"launch": str(launch), **selection}:
                return SessionFile(Selection.from_json(selection), launch)
        raise TreewardError("the saved state is damaged")
    except TreewardError as error:
        return SessionFile(problem=str(error), foreign=foreign)


def entries(selection: Selection, launch: str) -> list[dict[str, object]]:
    """pi-session-mode reads only the first of these, and so does anybody if Pi stops between them."""
    return [
        {"type": pi_sessions.ENTRY_TYPE, "data": pi_sessions.PLAN_ENTRY},
        {"type": ENTRY_TYPE, "data": {**selection.to_json(), "launch": launch}},
    ]
