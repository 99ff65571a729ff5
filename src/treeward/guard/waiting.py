"""Waiting for another writer, which a person may choose. It runs in the caller, so a keeper never blocks."""

import time
from collections.abc import Callable

from treeward import writers
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, State
from treeward.guard.keeper import client

DEFAULT = 300.0  # seconds
LONGEST = 1800.0
_INTERVAL = 0.25


def seconds(word: str) -> float:
    """A time limit that a person typed."""
    try:
        if 0 < float(word) <= LONGEST:
            return float(word)
    except ValueError:
        pass
    raise TreewardError(f"the time to wait must be a number of seconds, above 0 and at most {LONGEST:.0f}")


def until_taken(
    take: Callable[[], object],
    state: Callable[[], State],
    limit: float = DEFAULT,
    announce: Callable[[str], object] = lambda holder: None,
    pause: Callable[[float], object] = time.sleep,
) -> None:
    """Call `take`, such as a session's `implement`, until no other writer is in its way.

    `state` gives the session's state. `announce` is told once who has the lock, if there is a wait. `pause`
    may raise to cancel. When the time is up, the session is as a single failed `take` would leave it.
    """
    deadline = time.monotonic() + limit
    before: State | None = None
    while True:
        try:
            take()
            return
        except (writers.Contended, client.Busy) as error:
            if time.monotonic() >= deadline:
                raise TreewardError(f"after {limit:g} s, {error}") from None
            if before is None:
                before = state()
                announce(str(error))
        pause(_INTERVAL)
        # A `plan` from another terminal must not be undone by the next try.
        if (now := state()) not in (before, IMPLEMENT):
            raise TreewardError(f"stopped waiting, since the session is now in the state {now}")
