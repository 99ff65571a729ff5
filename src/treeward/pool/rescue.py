"""The store of saved work. An entry is a directory: a manifest, the moved files, and bundles of commits."""

import errno
import json
import os
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from treeward import files, mounts, text
from treeward.errors import TreewardError
from treeward.pool import record as records
from treeward.vcs import trees

VERSION = 1
MANIFEST = "rescue.json"


class Manifest(NamedTuple):
    time: str
    reason: str
    slot: str
    path: str
    holder: str
    flavor: str
    store: str
    repo: str
    base: str
    head: str
    branch: str
    paths: list[str]  # relative to the checkout, and to the entry's files/
    commits: list[str]
    staged: int
    deleted: int
    state: Any  # the back end's own


class Entry(NamedTuple):
    directory: str

    @property
    def id(self) -> str:
        return os.path.basename(self.directory)

    @property
    def files(self) -> str:
        return f"{self.directory}/files"

    def exists(self) -> bool:
        return os.path.exists(f"{self.directory}/{MANIFEST}")

    def read(self) -> Manifest:
        source = f"{self.directory}/{MANIFEST}"
        try:
            manifest = Manifest(**records.versioned(files.read_bytes(source) or b"", source, VERSION))
            if not {"", "..", "."}.isdisjoint(step for path in manifest.paths for step in path.split("/")):
                raise TypeError("a path leaves the checkout")
        except (TypeError, AttributeError):
            raise records.Unreadable(f"{text.short_path(source)} is unreadable") from None
        return manifest

    def write(self, manifest: Manifest) -> None:
        os.makedirs(os.path.dirname(self.directory), 0o700, exist_ok=True)
        os.makedirs(self.directory, 0o700, exist_ok=True)
        content = json.dumps({"version": VERSION, **manifest._asdict()}).encode()
        files.replace_file(f"{self.directory}/{MANIFEST}", content, 0o600)

    def take(self, checkout: str, paths: list[str]) -> None:
        """Move files in. The manifest must name them already, so that a crash can be undone."""
        mounts.require_none(checkout, paths)
        for path in paths:
            if trees.exists(checkout, path):
                _move(f"{checkout}/{path}", f"{self.files}/{path}", keep_both=True)

    def put_back(self, checkout: str) -> bool:
        """Undo `take`, overwriting nothing. False if something had to stay here."""
        for path in self.read().paths:
            if trees.exists(self.files, path) and trees.occupant(checkout, path) in (None, path):
                _move(f"{self.files}/{path}", f"{checkout}/{path}", keep_both=False)
        return not os.path.isdir(self.files) or next(trees.leaves(self.directory, "files"), None) is None

    def delete(self) -> None:
        # The manifest goes last, so that an interrupted deletion still lists and can be repeated.
        for name in sorted(files.names_in(self.directory), key=lambda name: name == MANIFEST):
            trees.remove(f"{self.directory}/{name}")
        trees.remove(self.directory)


def new_entry(store: str) -> Entry:
    return Entry(f"{store}/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}")


def entries(stores: Iterable[str]) -> list[Entry]:
    """Oldest first."""
    found = (Entry(f"{store}/{name}") for store in dict.fromkeys(stores) for name in files.names_in(store))
    return sorted(filter(Entry.exists, found), key=lambda entry: entry.id)


def find(stores: Iterable[str], rescue_id: str) -> Entry:
    for entry in entries(stores):
        if entry.id == rescue_id:
            return entry
    raise TreewardError(f"no rescue has the id {rescue_id!r}; see `treeward rescue list`")


def summary(manifest: Manifest) -> str:
    counts = (
        (len(manifest.commits), "line of commits", "lines of commits"),
        (len(manifest.paths), "file or directory", "files or directories"),
        (manifest.staged, "staged change", ""),
        (manifest.deleted, "deletion", ""),
    )
    return ", ".join(text.count(*each) for each in counts if each[0])


def _move(source: str, destination: str, *, keep_both: bool) -> None:
    """Directories merge. A file never replaces another: it takes a numbered name, or stays where it is."""
    if files.is_directory(source) and files.is_directory(destination):
        for name in os.listdir(source):
            _move(f"{source}/{name}", f"{destination}/{name}", keep_both=keep_both)
        trees.remove_if_empty(source)
        return
    wanted, number = destination, 0
    while os.path.lexists(destination):
        if not keep_both:
            return
        number += 1
        destination = f"{wanted}.{number}"
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    try:
        if files.is_directory(source) and not os.access(source, os.W_OK):
            os.chmod(source, os.stat(source).st_mode | 0o700)  # moving a directory writes to it
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_across_filesystems(source, destination)


def _move_across_filesystems(source: str, destination: str) -> None:
    partial = f"{os.path.dirname(destination)}/.treeward-partial-{os.urandom(4).hex()}"
    try:
        trees.copy(source, partial)
        os.sync()
        os.rename(partial, destination)
    finally:
        trees.remove(partial)
    trees.remove(source)
