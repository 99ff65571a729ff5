"""Saves a note for a later session. This is allowed in every state, so it writes to one directory only."""

import datetime
import hashlib
import os
import re
from typing import Any, NamedTuple

from treeward import files, text
from treeward.errors import TreewardError
from treeward.guard import places
from treeward.guard.write_locks import WriteLock, Writer

MAX_CONTENT = 64 * 1024
MAX_SLUG = 120
SCHEMA = "wrap-up-save/v1"


class Note(NamedTuple):
    path: str
    date: str
    slug: str
    content: bytes
    sha256: str


def prepare(slug: str, content: bytes, date: str = "") -> Note:
    """Validate a note. Nothing is written. `date` is YYYY-MM-DD, and today if empty."""
    if len(slug) > MAX_SLUG or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", slug):
        raise TreewardError(
            f"the slug must be lower-case words joined by hyphens, {MAX_SLUG} characters at most"
        )
    date = date or datetime.date.today().isoformat()
    if not _is_date(date):
        raise TreewardError(f"the date must be a real one, as YYYY-MM-DD, not {text.printable(date[:40])}")
    if len(content) > MAX_CONTENT:
        raise TreewardError("the note is larger than 64 KiB")
    if not content.strip():
        raise TreewardError("the note is empty")
    return Note(_path(date, slug), date, slug, content, hashlib.sha256(content).hexdigest())


def existing_sha256(note: Note) -> str:
    """The hash of the file that `note` would replace, or "" if there is none."""
    if not os.path.lexists(note.path):
        return ""
    with open(places.require_grantable(note.path), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save(note: Note, writer: Writer, overwrite_sha256: str = "") -> dict[str, Any]:
    """Save the note and return its receipt, whose `status` is "saved" or "collision".

    An existing file is replaced only if `overwrite_sha256` is its hash. Pass that only after a person has
    confirmed it.
    """
    _make_directories(os.path.dirname(note.path))
    with WriteLock(places.require_grantable(note.path), writer, file=True):
        existing = existing_sha256(note)
        if overwrite_sha256 and existing != overwrite_sha256:
            raise TreewardError(f"{text.short_path(note.path)} does not have that hash; nothing was written")
        if existing and not overwrite_sha256:
            found = {"existingSha256": existing, "suggestedSlug": _free_slug(note)}
            return {"schema": SCHEMA, "status": "collision", "path": note.path, **found}
        files.replace_file(note.path, note.content, 0o600)
        if existing_sha256(note) != note.sha256:
            raise TreewardError(f"{text.short_path(note.path)} changed while it was being saved")
    written = {"mode": "overwrite" if existing else "new", "sha256": note.sha256, "bytes": len(note.content)}
    return {"schema": SCHEMA, "status": "saved", "path": note.path, **written}


def _is_date(date: str) -> bool:
    try:
        return datetime.date.fromisoformat(date).isoformat() == date
    except ValueError:
        return False


def _path(date: str, slug: str) -> str:
    return os.path.join(files.real_path(os.path.expanduser("~")), ".claude", "handoffs", f"{date}-{slug}.md")


def _make_directories(handoffs: str) -> None:
    for directory in (os.path.dirname(handoffs), handoffs):
        if not files.is_directory(directory):
            os.makedirs(places.require_grantable(directory), 0o700, exist_ok=True)


def _free_slug(note: Note) -> str:
    number = 2
    while os.path.lexists(_path(note.date, slug := f"{note.slug[: MAX_SLUG - 8].rstrip('-')}-{number}")):
        number += 1
    return slug
