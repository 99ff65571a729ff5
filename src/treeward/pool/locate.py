"""Finding the slot that a path lies in, whatever the root or the config."""

import os

from treeward.pool.slot import RECORD, Slot
from treeward.vcs import markers


def slot_at(path: str) -> Slot | None:
    """The innermost slot that holds `path`, which need not exist. Starts no program."""
    directory = os.path.realpath(path)
    while True:
        if os.path.lexists(f"{directory}/{RECORD}") and os.path.basename(directory).isdigit():
            return Slot(directory)
        if (claimed := markers.slot_of(directory)) and _claims(Slot(claimed), directory):
            return Slot(claimed)
        if directory == "/":
            return None
        directory = os.path.dirname(directory)


def _claims(slot: Slot, checkout: str) -> bool:
    # A copy of a slot carries the same marker.
    record = slot.peek()
    return record is None or record.path == checkout
