"""Kept copies of shared steps' outputs. One slot runs the step, and the others get a copy of what it made.

A copy only saves time, so a failure here never fails a hand-out.
"""

import os
import shutil
import stat
import threading
import time
from contextlib import nullcontext, suppress
from typing import NamedTuple

from treeward import files, locks, text
from treeward.config import Step
from treeward.errors import TreewardError
from treeward.pool import formats, pace
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.steps import copying, digests, installers
from treeward.pool.steps.copying import Unfit
from treeward.vcs import trees

VERSION = 2
KEPT_FOR_EACH_STEP = 3
_PARTIAL = "partial-"
_MANIFEST = "copy.json"
_GB = 1 << 30


class _Manifest(NamedTuple):
    paths: list[str]
    digest: str
    size: int = 0  # in bytes; version 1 does not say
    root: str = ""  # the checkout that it was made in
    naming: list[str] = []  # noqa: RUF012 - the files and links that have that path in them
    extras: list[str] = []  # noqa: RUF012 - files beside the outputs, for a slot that lacks them
    has_scratch: bool = False


def directory_of(pool: SlotPool) -> str:
    return f"{pool.directory}/outputs"


class Copies:
    """The copy for one step with one set of inputs, as one slot sees it."""

    def __init__(self, pool: SlotPool, record: Record, step: Step, inputs: str) -> None:
        self._pool, self._root, self._step = pool, record.path, step
        self._home = directory_of(pool)
        self._copy = f"{self._home}/{digests.of_step(step)}-{inputs}"
        self._turn = f"{pool.directory}/step-{os.path.basename(self._copy)}.lock"
        self._aside = f"{record.staging}/{os.urandom(8).hex()}"
        self._lock: locks.Lock | None = None
        self._fetched: tuple[_Manifest, digests.Listing] | None = None
        self.is_shared = bool(pool.config.max_shared_gb and step.outputs and installers.is_shared(step))

    def take_turn(self, given_up: threading.Event) -> None:
        """Wait while another slot makes this copy. Unless there then is one, others wait for `end_turn`."""
        deadline, said = time.monotonic() + pace.for_step(self._pool), False
        # Slots that wait for a copy which is never made would install one after another.
        while self.is_shared and not (os.path.isdir(self._copy) or why_unshared(self._pool, self._step)):
            self._lock = locks.wait_for_lock(self._turn, 0.1)
            if self._lock or given_up.is_set() or time.monotonic() > deadline:
                break
            if not said:
                self._pool.notify(f"Waiting for another slot to finish: {text.printable(self._step.run)}")
                said = True
        if os.path.isdir(self._copy) or why_unshared(self._pool, self._step):
            self.end_turn()

    def end_turn(self) -> None:
        if lock := self._lock:
            self._lock = None
            files.remove_file(self._turn)
            lock.release()

    def fetch(self) -> bool:
        """Copy it to a place beside the checkout. False if it is unsound, or something is in its way."""
        if not (self.is_shared and os.path.isdir(self._copy)):
            return False
        try:
            manifest, source = _read(self._copy), f"{self._copy}/files"
            if any(trees.occupant(self._root, path) for path in manifest.paths):
                return False
            # yarn names its cache by the way up from the checkout, which `worktree_path` may have changed.
            if len({os.path.relpath("/", each or self._root) for each in (manifest.root, self._root)}) > 1:
                return False
            os.utime(self._copy)  # the copies that were used last are kept
            copied = copying.copy(source, self._aside, [*manifest.paths, *manifest.extras])
            if copied.digest != manifest.digest:  # a power cut or a prune may have cut it short
                raise formats.Unreadable(self._copy)
            for path in manifest.naming:
                copying.rename_checkout(f"{self._aside}/{path}", manifest.root, self._root)
        except (TreewardError, OSError) as error:
            if isinstance(error, formats.Unreadable):
                drop(self._copy)
            with suppress(OSError):  # the step needs the room
                trees.remove(self._aside)
        else:
            self._fetched = manifest, copied.listing
        return self._fetched is not None

    def move_in(self) -> digests.Listing:
        """Call after `fetch`. Each output comes in one step, so none is ever seen in part.

        Gives what a walk of them would list, or nothing if that is not known.
        """
        assert self._fetched
        manifest, listed = self._fetched
        lacking = (path for path in manifest.extras if trees.occupant(self._root, path) is None)
        for path in (*manifest.paths, *lacking):
            os.makedirs(os.path.dirname(f"{self._root}/{path}"), exist_ok=True)
            os.rename(f"{self._aside}/{path}", f"{self._root}/{path}")
        trees.remove(self._aside)
        trees.remove_if_empty(os.path.dirname(self._aside))
        for path, found in trees.starts(self._root, [*manifest.paths, *manifest.naming]):  # changed since
            listed[path] = digests.state(found)
        for path in manifest.extras:
            listed.pop(path, None)
        return {} if manifest.has_scratch else listed

    def keep(self, paths: list[str], extras: list[str], *, replace: bool) -> digests.Listing:
        """Keep a copy of what the step has just made, if that would work in another slot.

        Gives the same as `move_in`.
        """
        listed: digests.Listing = {}
        if replace:
            drop(self._copy)
        try:
            if not os.path.isdir(self._copy):
                listed = self._store(paths, extras)
        except Unfit as found:
            self.give_up(f"{text.printable(str(found))} would not work in another slot")
        except (TreewardError, OSError) as error:
            if not os.path.isdir(self._copy):
                self.give_up(text.failure(error))
        else:
            files.remove_file(_reason_file(self._pool, self._step))
        self.end_turn()
        for copy in surplus(self._pool, KEPT_FOR_EACH_STEP):
            drop(copy)
        return listed

    def give_up(self, reason: str) -> None:
        """Nobody waits for this step again until it has left a copy."""
        if why_unshared(self._pool, self._step) != reason:
            self._pool.notify(f"Each slot will run that step itself: {reason}.")
            with suppress(OSError):
                files.replace_file(_reason_file(self._pool, self._step), os.fsencode(reason), synced=False)

    def _store(self, paths: list[str], extras: list[str]) -> digests.Listing:
        entries = list(trees.walk(self._root, [*paths, *extras], digests.is_bytecode))
        size = sum(found.st_size for _, found in entries if stat.S_ISREG(found.st_mode))
        if size > self._pool.config.max_shared_gb * _GB:
            raise TreewardError("its outputs are larger than max_shared_gb")
        if shutil.disk_usage(self._pool.directory).free < 2 * size:
            raise TreewardError("the disk has little room for a copy of its outputs")
        naming = copying.naming(self._root, entries)
        has_scratch = any(digests.is_scratch(path) for path, _ in entries)
        manifest = _Manifest(paths, digests.of_copy(entries), size, self._root, naming, extras, has_scratch)
        partial = f"{self._home}/{_PARTIAL}{os.urandom(8).hex()}"
        os.makedirs(partial, 0o700)
        try:
            with locks.try_lock(f"{partial}/lock") or nullcontext():
                if copying.copy(self._root, f"{partial}/files", [*paths, *extras]).digest != manifest.digest:
                    raise TreewardError("its outputs changed while they were being copied")
                files.replace_file(f"{partial}/{_MANIFEST}", formats.dump(manifest, VERSION), synced=False)
                os.rename(partial, self._copy)
        finally:
            trees.remove(partial)
        return (
            {}
            if has_scratch
            else {path: digests.state(found) for path, found in entries if path not in extras}
        )


def _read(copy: str) -> _Manifest:
    source = f"{copy}/{_MANIFEST}"
    manifest = formats.load(_Manifest, files.read_bytes(source) or b"", source, VERSION)
    paths = (*manifest.paths, *manifest.naming, *manifest.extras)
    if any({"", ".."}.intersection(path.split("/")) for path in paths):
        raise formats.Unreadable(source)
    return manifest


def why_unshared(pool: SlotPool, step: Step) -> str:
    """Why the step left no copy when it last ran, or ""."""
    return os.fsdecode(files.read_bytes(_reason_file(pool, step)) or b"")


def _reason_file(pool: SlotPool, step: Step) -> str:
    return f"{pool.directory}/step-{digests.of_step(step)}.unshared"


def size_of(copy: str) -> int:
    with suppress(TreewardError, OSError):
        if size := _read(copy).size:
            return size
    return trees.size(copy)


def summary(pool: SlotPool) -> str:
    """For people, or "" if the pool has no copies."""
    home = directory_of(pool)
    if not (sizes := [size_of(f"{home}/{name}") for name in files.names_in(home)]):
        return ""
    count, limit = text.count(len(sizes), "copy", "copies"), f"{pool.config.max_shared_gb:g}"
    return f"{count} of shared steps' outputs, {text.size(sum(sizes))} of at most {limit} GiB"


def surplus(pool: SlotPool, kept: int) -> list[str]:
    """All but the `kept` last used copies of each step, if those fit, and what killed commands left."""
    places = dict.fromkeys(map(digests.of_step, filter(installers.is_shared, pool.config.steps)), kept)
    home, used, room = directory_of(pool), {}, pool.config.max_shared_gb * _GB
    for name in files.names_in(home):
        with suppress(FileNotFoundError):
            used[name] = os.lstat(f"{home}/{name}").st_mtime_ns
    found = []
    for name in sorted(used, key=used.__getitem__, reverse=True):
        step = name.partition("-")[0]
        if places.get(step) and (size := size_of(f"{home}/{name}")) <= room:
            places[step] -= 1
            room -= size
        elif not (name.startswith(_PARTIAL) and _is_being_written(f"{home}/{name}")):
            found.append(f"{home}/{name}")
    return found


def _is_being_written(partial: str) -> bool:
    try:
        return locks.is_held(f"{partial}/lock")
    except FileNotFoundError:  # its maker has yet to take the lock, or was killed before that
        with suppress(FileNotFoundError):
            return time.time() - os.lstat(partial).st_mtime < 60
    return True


def drop(copy: str) -> None:
    with suppress(TreewardError, OSError):
        gone = f"{os.path.dirname(copy)}/dropped-{os.urandom(8).hex()}"
        os.rename(copy, gone)
        trees.remove(gone)
