"""The store of saved work. An entry is a directory: a manifest, the moved files, and bundles of commits."""

import errno
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from treeward import files, mounts, text, vcs
from treeward.errors import TreewardError
from treeward.pool import formats
from treeward.pool import record as records
from treeward.pool.pool import repository_name
from treeward.vcs import durable, trees
from treeward.vcs.protocol import NoRepository

VERSION = 1
MANIFEST = "rescue.json"
NOTES = "notes.json"
SET_ASIDE = "-aside"  # ends the id of a rescue that nobody has to tend, so that finding them reads no other
DAYS_SET_ASIDE = 14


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

    @property
    def repository_name(self) -> str:
        return repository_name(self.store)


class Notes(NamedTuple):
    """What it takes to give a checkout back as it was, besides its files. An entry need not have any."""

    installed: list[str] = []  # noqa: RUF012 - the paths that lie in steps' outputs
    uninstalled: list[str] = []  # noqa: RUF012 - and those that were deleted there
    newer: dict[str, int] = {}  # noqa: RUF012 - the times of files that are newer than an ignored one
    modes: dict[str, int] = {}  # noqa: RUF012 - of empty folders, and unusual ones that git does not keep
    only_output: bool = False  # a parked task has no other ignored files


class Entry(NamedTuple):
    directory: str

    @property
    def id(self) -> str:
        return os.path.basename(self.directory)

    @property
    def is_set_aside(self) -> bool:
        return self.directory.endswith(SET_ASIDE)

    @property
    def files(self) -> str:
        return f"{self.directory}/files"

    @property
    def metadata(self) -> str:
        """The holder's settings and files from the checkout's own git directory."""
        return f"{self.directory}/metadata"

    def summary(self, manifest: Manifest) -> str:
        counts = (
            (len(manifest.commits), "line of commits", "lines of commits"),
            (len(manifest.paths), "file or directory", "files or directories"),
            (manifest.staged, "staged change", ""),
            (manifest.deleted, "deletion", ""),
            (len(files.names_in(self.metadata)), "file of worktree settings", "files of worktree settings"),
        )
        return ", ".join(text.count(*each) for each in counts if each[0]) or "git's record of the worktree"

    def measure(self) -> tuple[int, list[str]]:
        """Its size in bytes, and the paths in it that we may not read."""
        unreadable: list[str] = []
        return trees.size(self.directory, unreadable), sorted(unreadable)

    def exists(self) -> bool:
        return os.path.exists(f"{self.directory}/{MANIFEST}")

    def read(self) -> Manifest:
        source = f"{self.directory}/{MANIFEST}"
        manifest = formats.load(Manifest, files.read_bytes(source) or b"", source, VERSION)
        if not {"", "..", "."}.isdisjoint(step for path in manifest.paths for step in path.split("/")):
            raise formats.Unreadable(source)  # a path leaves the checkout
        return manifest

    def write(self, manifest: Manifest) -> None:
        os.makedirs(os.path.dirname(self.directory), 0o700, exist_ok=True)
        os.makedirs(self.directory, 0o700, exist_ok=True)
        content = json.dumps({"version": VERSION, **manifest._asdict()}).encode()  # its state stays in lists
        files.replace_file(f"{self.directory}/{MANIFEST}", content, 0o600)
        store = os.path.dirname(self.directory)
        durable.sync_all([store, os.path.dirname(store)])

    def notes(self) -> Notes:
        source = f"{self.directory}/{NOTES}"
        content = files.read_bytes(source)
        return formats.load(Notes, content, source, VERSION) if content else Notes()

    def write_notes(self, notes: Notes) -> None:
        files.replace_file(f"{self.directory}/{NOTES}", formats.dump(notes, VERSION), 0o600)

    def take(self, checkout: str, paths: list[str], *, content: bool = True) -> None:
        """Move files in, durably. The manifest must name them already, so that a crash can be undone.

        Without `content`, what is in them is left to reach the disk when it would have anyway.
        """
        if not paths:
            return
        mounts.require_none(checkout, paths)
        trees.open_way(checkout, paths)
        trees.open_way(self.files, paths)
        present = trees.present(checkout, paths)
        # Their holder may have written them a moment ago, and a rename says nothing about content.
        if content:
            durable.sync_all(each for path in present for each in durable.unwritten(f"{checkout}/{path}"))
        places = {self.directory}
        for path in present:
            _move(f"{checkout}/{path}", f"{self.files}/{path}", places, keep_both=True)
        durable.sync_all([*places, *durable.directories_to(self.files, present)])

    def put_back(self, checkout: str) -> bool:
        """Undo `take`, overwriting nothing. False if something had to stay here."""
        paths, places = self.read().paths, {checkout}
        trees.open_way(checkout, paths)
        trees.open_way(self.files, paths)
        for path in paths:
            if trees.exists(self.files, path) and trees.occupant(checkout, path) in (None, path):
                _move(f"{self.files}/{path}", f"{checkout}/{path}", places, keep_both=False)
        durable.sync_all([*places, *durable.directories_to(checkout, paths)])
        try:
            return not os.path.isdir(self.files) or next(trees.leaves(self.directory, "files"), None) is None
        except PermissionError:
            return False

    def delete(self) -> bool:
        """False if files that are not ours to delete are left in the directory, which is no entry then."""
        # The manifest goes last, so that an interrupted deletion still lists and can be repeated.
        for name in set(files.names_in(self.directory)) - {MANIFEST}:
            with suppress(PermissionError):
                trees.remove(f"{self.directory}/{name}")
        files.remove_file(f"{self.directory}/{MANIFEST}")
        trees.remove_if_empty(self.directory)
        return not os.path.lexists(self.directory)


class Rescue(NamedTuple):
    entry: Entry
    manifest: Manifest


def drop_all(chosen: list[Rescue]) -> list[Entry]:
    """Delete the entries and their pins. Returns those that left files behind."""
    pinned: dict[tuple[str, str], list[str]] = {}
    for entry, manifest in chosen:
        if not entry.is_set_aside:
            pinned.setdefault((manifest.flavor, manifest.store), []).append(entry.id)
    for (flavor, store), ids in pinned.items():
        with suppress(NoRepository):
            vcs.reopen(flavor, store, None).unpin(*ids)
    return [entry for entry, _ in chosen if not entry.delete()]


def expire(store: str) -> None:
    """Delete what has been set aside for long enough. It never fails its caller."""
    for name in sorted(name for name in files.names_in(store) if name.endswith(SET_ASIDE)):
        entry = Entry(f"{store}/{name}")
        with suppress(TreewardError, OSError):
            if records.seconds_since(entry.read().time) < DAYS_SET_ASIDE * 86400:
                return  # ids are in order of age
            entry.delete()


def set_aside(rescue: Rescue) -> None:
    """Let a rescue that holds only output expire."""
    entry, manifest = rescue
    vcs.reopen(manifest.flavor, manifest.store, None).unpin(entry.id)
    entry.write(manifest._replace(time=records.now(), state=None))
    os.rename(entry.directory, new_entry(os.path.dirname(entry.directory), SET_ASIDE).directory)


def new_entry(store: str, suffix: str = "") -> Entry:
    return Entry(f"{store}/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}{suffix}")


def entries(stores: Iterable[str]) -> list[Entry]:
    """Oldest first."""
    found = (Entry(f"{store}/{name}") for store in dict.fromkeys(stores) for name in files.names_in(store))
    return sorted(filter(Entry.exists, found), key=_age)


def _age(entry: Entry) -> tuple[str, float]:
    """An id has only whole seconds."""
    with suppress(OSError):
        return entry.id[:15], os.stat(f"{entry.directory}/{MANIFEST}").st_mtime
    return entry.id, 0


def find(stores: Iterable[str], rescue_id: str) -> Entry:
    plain = rescue_id not in ("", ".", "..") and not {"/", "\0"}.intersection(rescue_id)
    for store in stores:
        if plain and (entry := Entry(f"{store}/{rescue_id}")).exists():
            return entry
    raise TreewardError(f"no rescue has the id {rescue_id!r}; see `treeward rescue list`")


def _move(source: str, destination: str, places: set[str], *, keep_both: bool) -> None:
    """Directories merge. A file never replaces another: it takes a numbered name, or stays where it is.

    `places` gains the directories that the caller must sync.
    """
    if files.is_directory(source) and files.is_directory(destination):
        trees.open_up(source)
        trees.open_up(destination)
        for name in os.listdir(source):
            _move(f"{source}/{name}", f"{destination}/{name}", places, keep_both=keep_both)
        trees.remove_if_empty(source)
        return
    wanted, number = destination, 0
    while os.path.lexists(destination):
        if not keep_both:
            return
        number += 1
        destination = f"{wanted}.{number}"
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    places.add(os.path.dirname(destination))
    mode = os.lstat(source).st_mode
    opened = trees.open_up(source)  # moving a directory writes to it
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_across_filesystems(source, destination)
    if opened:
        os.chmod(destination, mode)


def _move_across_filesystems(source: str, destination: str) -> None:
    parent = os.path.dirname(destination)
    partial = f"{parent}/.treeward-partial-{os.urandom(4).hex()}"
    try:
        trees.copy(source, partial)
        durable.sync_all(durable.unwritten(partial))
        if os.path.lexists(partial):  # a socket or a pipe has no copy
            os.rename(partial, destination)
    finally:
        trees.remove(partial)
    # The two filesystems keep no order between them, so the new name must be on disk before the old goes.
    made = os.stat(parent).st_dev
    above = (each for each in durable.directories_to("", [destination[1:]]) if each)
    durable.sync_all(each for each in above if os.stat(each).st_dev == made)
    trees.remove(source)
