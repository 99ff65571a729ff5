"""Remembering which tasks' merges had conflicts, so that `list` tries only the pairs that have changed.

This serves what `list` shows, and nothing that lands, ends or deletes. A file that is damaged, or that cannot
be read or written, only costs time.
"""

import hashlib
import json
from contextlib import suppress

from treeward import files
from treeward.pool.pool import SlotPool

Forecasts = dict[str, list[str]]  # the paths in conflict, by a digest of all that decides the merge
FILE = "forecasts"
_LARGEST = 4 << 20  # bytes; enough for 400 tasks that all share a file
_FORMAT = b"1"


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def read(pool: SlotPool) -> Forecasts:
    with suppress(OSError):
        checksum, _, content = files.read_if_plain(f"{pool.directory}/{FILE}").partition(b"\n")
        if checksum == _checksum(content):
            found: Forecasts = json.loads(content)
            return found
    return {}


def write(pool: SlotPool, forecasts: Forecasts) -> None:
    """They replace all that was remembered."""
    kept = list(forecasts.items())
    while len(content := json.dumps(dict(kept), separators=(",", ":")).encode()) > _LARGEST:
        kept = sorted(kept, key=lambda each: len(each[1]))[: len(kept) * 3 // 4]
    with suppress(OSError):
        whole = _checksum(content) + b"\n" + content
        files.replace_file(f"{pool.directory}/{FILE}", whole, 0o600, synced=False)


def _checksum(content: bytes) -> bytes:
    return hashlib.blake2b(content, person=_FORMAT).hexdigest().encode()
