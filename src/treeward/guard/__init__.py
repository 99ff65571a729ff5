"""One writer per worktree, and a plan mode that holds. Nothing here knows a particular host.

Start at `session.Session`, which has the states, and `checks`, which allows or refuses each write.
A session holds its write locks in the process that made it, so that process must end with the agent.
That is Pi's long-lived child, or else a keeper. Every host asks through `keeper.client.Keeper`.

Every refusal and expected failure is a TreewardError, worded for the model or the user. An adapter must
also refuse on any other exception. Nothing here is thread-safe.
"""

from enum import StrEnum


class State(StrEnum):
    """A session's. The words are stored, printed, and sent by keepers."""

    LAZY = "lazy"  # its first write takes its worktree
    PLAN = "plan"  # it may only read
    IMPLEMENT = "implement"  # it holds worktrees or grants
    CONFLICT = "conflict"  # another writer has what it wants
    LOST = "lost"  # what it held was taken away
    UNGUARDED = "unguarded"


LAZY = State.LAZY
PLAN = State.PLAN
IMPLEMENT = State.IMPLEMENT
CONFLICT = State.CONFLICT
LOST = State.LOST
UNGUARDED = State.UNGUARDED
