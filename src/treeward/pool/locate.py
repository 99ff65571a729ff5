"""Finds the slot that a path lies in. Hooks load this, so it starts no program and imports little."""

import json
import os

from treeward import files
from treeward.vcs import markers

RECORD = "treeward-slot.json"


def slot_directory(path: str) -> str:
    """The directory of the innermost slot that holds `path`, which need not exist, or ""."""
    directory = files.real_path(path)
    while True:
        for place in (directory, os.path.dirname(directory)):  # most checkouts lie just inside their slot
            if os.path.basename(place).isdigit() and os.path.lexists(f"{place}/{RECORD}"):
                return place
        # Under `worktree_path` only the marker leads to the slot. A copy of a checkout has it too.
        if (slot := markers.slot_of(directory)) and checkout_of(slot) in ("", directory):
            return slot
        if directory == "/":
            return ""
        directory = os.path.dirname(directory)


def checkout_of(slot: str) -> str:
    """The checkout that the slot's record names, or "" if that cannot be read."""
    try:
        path = json.loads(files.read_bytes(f"{slot}/{RECORD}") or b"")["path"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ""
    return path if isinstance(path, str) else ""
