"""Syncing to disk the files that other programs wrote, without waiting for the whole machine's writes."""

import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from treeward import files, threads
from treeward.vcs import markers

# Kernels write a change out within a minute, or within ten on a battery.
WRITTEN_AFTER_NS = 3600 * 10**9
_MARK = "treeward-synced"  # all in a repository that is older than this file is on disk
_FEW = 16
_OUT_OF_REACH = (FileNotFoundError, NotADirectoryError, PermissionError)


def sync_all(paths: Iterable[str]) -> None:
    """Sync each path, skipping those that are gone or that we may not open."""
    chosen = list(dict.fromkeys(paths))
    # Syncs that run in parallel share one commit of the filesystem's journal.
    threads.each(_sync, chosen, 1 if len(chosen) <= _FEW else _FEW)
    if sys.platform == "darwin":
        _flush_drives(chosen)


def _sync(path: str) -> None:
    with suppress(*_OUT_OF_REACH):
        files.sync(path, drive=False)


def _flush_drives(paths: list[str]) -> None:
    """Emptying a drive's cache is slow, and once serves all of its files."""
    flushed = set()
    for path in paths:
        with suppress(*_OUT_OF_REACH):
            if (device := os.stat(path).st_dev) not in flushed:
                files.sync(path)
                flushed.add(device)


def unwritten(top: str) -> Iterator[str]:
    """The files and directories at or below `top` that may not be on disk yet."""
    pending, since = [top], time.time_ns() - WRITTEN_AFTER_NS
    while pending:
        path = pending.pop()
        with suppress(*_OUT_OF_REACH):
            found = os.lstat(path)
            if found.st_ctime_ns >= since and (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
                yield path
            if stat.S_ISDIR(found.st_mode):
                pending += (f"{path}/{name}" for name in os.listdir(path))


def sync_written(root: str, paths: list[str]) -> None:
    """For what has just been written at `paths`: its content, and the names that lead to it."""
    content = (each for path in paths for each in unwritten(f"{root}/{path}"))
    sync_all([*content, *directories_to(root, paths)])


def directories_to(root: str, paths: Iterable[str]) -> list[str]:
    """`root`, and the directories below it that hold the names of `paths`."""
    steps = (path.split("/") for path in paths)
    inner = {"/".join(each[:depth]) for each in steps for depth in range(1, len(each))}
    return [*(f"{root}/{path}" for path in sorted(inner, reverse=True)), root]


def store_of(git_dir: str) -> str:
    return markers.read_path(f"{git_dir}/commondir") or git_dir


def settle(git_dir: str) -> None:
    """Sync a repository's new loose objects and branches, which by default neither git nor jj does."""
    store, now = store_of(git_dir), time.time_ns()
    mark, since = f"{store}/{_MARK}", now - WRITTEN_AFTER_NS
    with suppress(OSError):
        if since < (marked := os.stat(mark).st_mtime_ns) <= now:
            since = marked
    fans = (f"{store}/objects/{name}" for name in files.names_in(f"{store}/objects") if len(name) == 2)
    objects = [path for fan in fans for path in _arrivals(fan, since, nested=False)]
    spaces = (f"{store}/{space}" for space in ("refs/heads", "refs/jj", "reftable"))
    refs = [path for space in spaces for path in _arrivals(space, since, nested=True)]
    if objects or refs:
        sync_all([*objects, f"{store}/objects"] if objects else [])
        sync_all(refs)
        with suppress(OSError), open(mark, "wb"):
            # The clock that stamps files lags ours, and some filesystems keep only whole seconds.
            coarse = os.stat(store).st_ctime_ns % 10**9 == 0
            os.utime(mark, ns=(now, now - (2 * 10**9 if coarse else 2 * 10**7)))


def _arrivals(directory: str, since: int, *, nested: bool) -> Iterator[str]:
    """git puts each file in place by a link or a rename, so an unchanged directory has no new one."""
    with suppress(FileNotFoundError, NotADirectoryError):
        changed = os.stat(directory).st_ctime_ns >= since
        if not (changed or nested):
            return
        for entry in list(os.scandir(directory)):
            with suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    yield from _arrivals(entry.path, since, nested=nested)
                elif changed and entry.is_file(follow_symlinks=False) and entry.stat().st_ctime_ns >= since:
                    yield entry.path
        if changed:
            yield directory
