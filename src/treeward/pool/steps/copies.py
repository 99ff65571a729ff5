"""Kept copies of steps' outputs, where the filesystem can clone. A later slot gets a clone of one.

A copy only saves time and room, so a failure here never fails a hand-out.
"""

import os
import stat
from contextlib import nullcontext, suppress
from typing import NamedTuple

from treeward import files, locks
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import formats
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.steps import digests, lockfiles
from treeward.vcs import trees

VERSION = 1
KEPT_FOR_EACH_STEP = 3
_PARTIAL = "partial-"
_MANIFEST = "copy.json"
_TIED_TO_A_PLACE = ("pyvenv.cfg", "conda-meta", ".git")
_CHUNK = 1 << 20


class _Manifest(NamedTuple):
    paths: list[str]
    digest: str


class _CannotClone(Exception):
    pass


def directory_of(pool: SlotPool) -> str:
    return f"{pool.directory}/outputs"


class Copies:
    """The copy for one step with one set of inputs, as one slot sees it."""

    def __init__(self, pool: SlotPool, record: Record, step: Step, inputs: str) -> None:
        self._pool, self._record, self._root = pool, record, record.path
        self._home = directory_of(pool)
        self._copy = f"{self._home}/{digests.of_step(step)}-{inputs}"
        # Any other command may write its slot's port into what it makes.
        self._is_general = lockfiles.is_installer(step.run) if step.shared is None else step.shared

    def give(self, replacing: list[str] | None = None) -> bool:
        """Clone the copy into the slot. False if there is no sound one, or something is in its way."""
        if not (self._is_general and os.path.isdir(self._copy)):
            return False
        aside = f"{self._record.staging}/{os.urandom(8).hex()}"
        try:
            paths = self._fetch(aside)
            if paths is None or (replacing and paths != replacing):
                return False
            if not replacing and any(trees.occupant(self._root, path) for path in paths):
                return False
            self._move_in(aside, paths)
        finally:
            with suppress(OSError):
                trees.remove(self._record.staging)
        return True

    def _fetch(self, aside: str) -> list[str] | None:
        try:
            manifest = f"{self._copy}/{_MANIFEST}"
            paths, digest = formats.load(_Manifest, files.read_bytes(manifest) or b"", manifest, VERSION)
            if any({"", ".."}.intersection(path.split("/")) for path in paths):
                raise ValueError(paths)
            os.utime(self._copy)  # the copies that were used last are kept
            _clone(f"{self._copy}/files", aside, paths)
            # The clone is what gets checked, since a power cut or a prune may have cut the copy short.
            if digests.of_copy(aside, paths) != digest:
                raise ValueError(paths)
        except (formats.Unreadable, ValueError):
            drop(self._copy)
        except (_CannotClone, TreewardError, OSError):
            pass
        else:
            return paths
        return None

    def _move_in(self, aside: str, paths: list[str]) -> None:
        for number, path in enumerate(paths):
            place = f"{self._root}/{path}"
            os.makedirs(os.path.dirname(place), exist_ok=True)
            if os.path.lexists(place):
                os.rename(place, f"{aside}-{number}")
            os.rename(f"{aside}/{path}", place)

    def keep(self, paths: list[str], *, replace: bool) -> None:
        """Keep a copy of what the step has just made, if that would work in another slot."""
        if not self._is_general:
            return
        if replace:
            drop(self._copy)
        stored = False
        with suppress(_CannotClone, TreewardError, OSError):
            stored = not os.path.isdir(self._copy) and self._store(paths)
        if stored:
            for copy in surplus(self._pool, KEPT_FOR_EACH_STEP):
                drop(copy)
        else:
            # Slots that are made side by side each run the step. All but the first give their room back.
            self.give(replacing=paths)

    def _store(self, paths: list[str]) -> bool:
        partial = f"{self._home}/{_PARTIAL}{os.urandom(8).hex()}"
        os.makedirs(partial)
        try:
            with locks.try_lock(f"{partial}/lock") or nullcontext():
                if not (self._clones_to(partial, paths) and _can_move(self._root, paths)):
                    return False
                manifest = _Manifest(paths, digests.of_copy(self._root, paths))
                _clone(self._root, f"{partial}/files", paths)
                files.replace_file(f"{partial}/{_MANIFEST}", formats.dump(manifest, VERSION))
                os.rename(partial, self._copy)
                return True
        finally:
            trees.remove(partial)

    def _clones_to(self, directory: str, paths: list[str]) -> bool:
        regular = (path for path, found in digests.walk(self._root, paths) if stat.S_ISREG(found.st_mode))
        first = next(regular, None)
        try:
            return first is not None and files.clone(f"{self._root}/{first}", f"{directory}/probe")
        finally:
            files.remove_file(f"{directory}/probe")


def _can_move(root: str, paths: list[str]) -> bool:
    for path, found in digests.walk(root, paths):
        place = f"{root}/{path}"
        if os.path.basename(path) in _TIED_TO_A_PLACE:
            return False
        if stat.S_ISLNK(found.st_mode):
            target = os.readlink(place)
            inside = files.within(os.path.normpath(os.path.join(os.path.dirname(place), target)), root)
            if inside == os.path.isabs(target):
                return False
        elif stat.S_ISREG(found.st_mode):
            if _contains(place, os.fsencode(root)):
                return False
        elif not stat.S_ISDIR(found.st_mode):
            return False
    return True


def _contains(path: str, needle: bytes) -> bool:
    with open(path, "rb", buffering=0) as file:
        tail = b""
        while chunk := file.read(_CHUNK):
            if needle in tail + chunk:
                return True
            tail = chunk[-len(needle) :]
    return False


def _clone(source: str, destination: str, paths: list[str]) -> None:
    for path in paths:
        os.makedirs(os.path.dirname(f"{destination}/{path}"), exist_ok=True)
    directories = []
    for path, found in digests.walk(source, paths):
        old, new = f"{source}/{path}", f"{destination}/{path}"
        if stat.S_ISDIR(found.st_mode):
            os.mkdir(new, 0o700)
            directories.append((new, stat.S_IMODE(found.st_mode)))
        elif stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(old), new)
        elif stat.S_ISREG(found.st_mode) and files.clone(old, new):
            os.chmod(new, stat.S_IMODE(found.st_mode))
            os.utime(new, ns=(found.st_atime_ns, found.st_mtime_ns))
        else:
            raise _CannotClone
    for new, mode in reversed(directories):
        os.chmod(new, mode)


def surplus(pool: SlotPool, kept: int) -> list[str]:
    """All but the `kept` last used copies of each step in the config, and what killed commands left."""
    room = dict.fromkeys(map(digests.of_step, pool.config.steps), kept)
    home, used = directory_of(pool), {}
    for name in files.names_in(home):
        with suppress(FileNotFoundError):
            used[name] = os.lstat(f"{home}/{name}").st_mtime_ns
    found = []
    for name in sorted(used, key=used.__getitem__, reverse=True):
        step = name.partition("-")[0]
        if room.get(step):
            room[step] -= 1
        elif not (name.startswith(_PARTIAL) and _is_being_written(f"{home}/{name}")):
            found.append(f"{home}/{name}")
    return found


def _is_being_written(partial: str) -> bool:
    try:
        lock = locks.try_lock(f"{partial}/lock")
    except OSError:
        return True
    if lock:
        lock.release()
    return lock is None


def drop(copy: str) -> None:
    with suppress(TreewardError, OSError):
        gone = f"{os.path.dirname(copy)}/dropped-{os.urandom(8).hex()}"
        os.rename(copy, gone)
        trees.remove(gone)
