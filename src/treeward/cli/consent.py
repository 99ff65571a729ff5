"""Asks the user for consent, in a way that a model cannot answer."""

import os
import signal

from treeward.agents import discovery
from treeward.cli import output
from treeward.errors import TreewardError

TIME_LIMIT = 60


def require_person(action: str) -> None:
    if discovery.inside_agent():
        raise TreewardError(
            f"only the user can {action}, and this command came from inside an agent. "
            "Run it in a terminal of your own."
        )


def confirm(action: str, question: str) -> None:
    """Return only on a yes typed at the terminal, within the time limit."""
    require_person(action)
    if not output.interactive():
        raise TreewardError(f"to {action}, run this in a terminal: it needs your confirmation")
    signal.signal(signal.SIGALRM, _time_out)
    signal.alarm(TIME_LIMIT)
    try:
        agreed = output.confirm(question)
    finally:
        signal.alarm(0)
    if not agreed:
        raise TreewardError("not confirmed; nothing was changed")


def take_terminal() -> None:
    """Read answers from the terminal, if there is one, now that stdin has been used for content."""
    try:
        terminal = os.open("/dev/tty", os.O_RDONLY)
    except OSError:
        return
    os.dup2(terminal, 0)
    os.close(terminal)


def _time_out(*_: object) -> None:
    raise TreewardError(f"\nno answer in {TIME_LIMIT} s; nothing was changed")
