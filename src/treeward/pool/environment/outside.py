"""A slot's own subfolder of a build folder that lies outside the checkouts. It goes when the slot does."""

import os
import re
import zlib
from contextlib import suppress

from treeward import files, mounts
from treeward.errors import TreewardError
from treeward.pool.slot import RECORD
from treeward.vcs import trees

_ANY_SLOTS = re.compile(r"treeward-[0-9]+-[0-9a-f]{8}")


def _name(slot: str, worktree_id: str) -> str:
    """A later slot with the same number gets another."""
    return f"treeward-{os.path.basename(slot)}-{zlib.crc32(os.fsencode(f'{slot} {worktree_id}')):08x}"


def _list(slot: str, is_warm: bool) -> str:
    return f"{slot}/{RECORD}.{'outside' if is_warm else 'programs'}"


def _listed(slot: str, is_warm: bool) -> list[str]:
    return os.fsdecode(files.read_bytes(_list(slot, is_warm)) or b"").split("\0")


def shared(path: str) -> str:
    """The folder that the user chose. A command started from a slot inherits that slot's subfolder."""
    parent, name = os.path.split(path := os.path.normpath(path))
    return parent if _ANY_SLOTS.fullmatch(name) else path


def without_subfolder(inner: str) -> str:
    """What a path has after the shared folder, less any slot's subfolder."""
    first, slash, rest = inner[1:].partition("/")
    return slash + rest if _ANY_SLOTS.fullmatch(first) else inner


def subfolder(slot: str, worktree_id: str, path: str, *, is_warm: bool) -> str:
    """The tool makes it, and so can mark it as a cache. One that `is_warm` outlasts the lease."""
    own = os.path.join(shared(path), _name(slot, worktree_id))
    with suppress(OSError):  # a sandbox may forbid the note, and the folder then outlasts the slot
        if own not in _listed(slot, is_warm):
            with open(_list(slot, is_warm), "ab", buffering=0) as file:
                file.write(b"\0" + os.fsencode(own))
    return own


def remove(slot: str, worktree_id: str, *, warm_too: bool = True) -> None:
    """Delete the slot's subfolders, as far as they are ours to delete."""
    for path in [*_listed(slot, False), *(_listed(slot, True) if warm_too else [])]:
        if os.path.basename(path) == _name(slot, worktree_id) and files.is_directory(path):
            with suppress(TreewardError, OSError):
                mounts.require_none(path)
                # Half of a build would pass for a whole one.
                os.rename(path, aside := f"{path}.{os.urandom(4).hex()}")
                trees.remove(aside)
