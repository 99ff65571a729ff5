"""Every key of the screen, for what it does, the last line and `?`."""

from typing import NamedTuple


class Key(NamedTuple):
    shown: str
    actions: dict[str, str]  # by Textual's names for the keys
    purpose: str
    brief: str = ""  # for the last line


KEYS = (
    Key("Up Down", {"up,k": "move(-1)", "down,j": "move(1)"}, "choose a task; also j, k, or a click"),
    Key("Enter", {"enter": "enter"}, "go to its terminal; Ctrl-Z there comes back here", "attach"),
    Key("n", {"n": "new"}, "start a task in the background", "new"),
    Key("m", {"m": "act('send')"}, "send its agent a message", "message"),
    Key(
        "a v",
        {"a": "view('answer')", "v": "view('screen')"},
        "show its question or answer, or its live screen",
    ),
    Key("d", {"d": "view('diff')"}, "show its diff"),
    Key("o", {"o": "view('output')"}, "show all that the commands from here have said"),
    Key("Tab", {"tab": "next_view"}, "show the next of those"),
    Key(
        "PgUp PgDn",
        {"pageup": "scroll('page_up')", "pagedown,space": "scroll('page_down')", "home,g": "scroll('home')"}
        | {"end,G": "scroll('end')", "left": "scroll('page_left')", "right": "scroll('page_right')"},
        "scroll that; also Space, Home, End, Left, Right, the wheel",
    ),
    Key("s", {"s": "act('sync')"}, "sync it with its base", "sync"),
    Key("S", {"S": "sync_all"}, "sync every task of its repository"),
    Key("l", {"l": "act('land')"}, "land it", "land"),
    Key("p", {"p": "act('pr')"}, "push it, and open or update its pull request", "pr"),
    Key("f", {"f": "act('fix')"}, "ask its agent to address the request's checks and review"),
    Key("x", {"x": "act('stop')"}, "stop its agent, and keep the work", "stop"),
    Key("P", {"P": "act('park')"}, "park it, which frees its worktree"),
    Key("X", {"X": "act('return')"}, "return it: end it without landing"),
    Key("c", {"c": "interrupt"}, "interrupt the last command from here that still runs"),
    Key(
        "/",
        {"slash": "filter", "escape": "clear"},
        "filter by name, state or agent; Esc shows all again",
        "filter",
    ),
    Key("r", {"r": "refresh"}, "look again now", "refresh"),
    Key("?", {"question_mark": "keys"}, "list the keys", "keys"),
    Key("q", {"q,ctrl+c": "quit", "ctrl+z": "suspend_process"}, "quit; tasks keep running", "quit"),
)
ACTIONS = {name: action for key in KEYS for names, action in key.actions.items() for name in names.split(",")}


def brief(width: int) -> list[Key]:
    """As many as fit, and always the last two."""
    found = [key for key in KEYS if key.brief]
    while len(found) > 2 and sum(len(key.shown) + len(key.brief) + 3 for key in found) - 2 > width:
        del found[-3]
    return found
