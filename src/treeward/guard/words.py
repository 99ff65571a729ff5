"""The arguments of a command typed into an agent."""

import shlex

from treeward.errors import TreewardError

MAX_LENGTH = 1 << 18


def split(line: str) -> list[str]:
    """Split on spaces, honouring quotes and backslashes. Nothing is expanded."""
    if len(line) > MAX_LENGTH:
        raise TreewardError("the arguments are too long")
    try:
        return shlex.split(line)
    except ValueError:
        raise TreewardError("the arguments have an unclosed quote, or end in a backslash") from None
