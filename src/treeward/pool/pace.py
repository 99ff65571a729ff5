"""How long to wait for a set-up that somebody else has begun. If they are stuck, we do it ourselves."""

from contextlib import suppress

from treeward import files
from treeward.pool.pool import SlotPool

_FILE = "set-up.seconds"


def longest(pool: SlotPool) -> float:
    """The most seconds that a slot's steps and hooks have taken in this pool, or 0."""
    with suppress(ValueError, OSError):
        return float(int(files.read_bytes(f"{pool.directory}/{_FILE}") or b""))
    return 0


def note(pool: SlotPool, seconds: float) -> None:
    if int(seconds) > longest(pool):
        with suppress(OSError):
            files.replace_file(f"{pool.directory}/{_FILE}", b"%d" % seconds, synced=False)


def for_helper(pool: SlotPool) -> float:
    """The helper has yet to do at most what a new slot would, but at a lower priority."""
    return 2 * longest(pool) + 5


def for_step(pool: SlotPool) -> float:
    """New packages may take far longer than the last, and a second download would only slow the first."""
    return 2 * longest(pool) + 600
