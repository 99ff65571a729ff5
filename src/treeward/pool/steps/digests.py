"""Digests of a step's inputs, by content, and of its outputs, by what `lstat` says."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator

from treeward.config import Step
from treeward.pool.steps import patterns, submodules

# Builds and test runs write these among installed packages, and they change no package.
_SCRATCH = "__pycache__"
_NODE_SCRATCH = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro", ".mf"})


def of_text(lines: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(lines))).hexdigest()[:32]


def of_step(step: Step) -> str:
    return of_text([repr(tuple(step))])


def of_inputs(root: str, step: Step) -> str:
    lines = []
    for path, status in walk(root, patterns.expand(root, step.inputs)):
        place = f"{root}/{path}"
        lines += [path, os.readlink(place) if stat.S_ISLNK(status.st_mode) else ""]
        if os.path.isfile(place):
            with open(place, "rb") as file:
                lines.append(hashlib.file_digest(file, "sha256").hexdigest())
        if os.path.basename(path) == ".gitmodules":  # a `git submodule deinit` changes nothing else
            lines += submodules.checked_out(root, os.path.dirname(path) or ".")
    return of_text(lines)


def of_outputs(root: str, paths: Iterable[str]) -> str:
    """Changes when anything at or below `paths` is added, removed, replaced or written."""
    # Each new hard link to a package store's file moves its ctime, so that says nothing of such a file.
    return of_text(
        path
        if stat.S_ISDIR(found.st_mode)
        else f"{path} {found.st_mode} {found.st_size} {found.st_mtime_ns} {found.st_ino} "
        f"{found.st_nlink > 1 or found.st_ctime_ns}"
        for path, found in walk(root, paths)
    )


def of_copy(root: str, paths: Iterable[str]) -> str:
    """Like `of_outputs`, but the same for a faithful copy."""
    return of_text(
        f"{path} {found.st_mode} {found.st_size} {found.st_mtime_ns}" if stat.S_ISREG(found.st_mode) else path
        for path, found in walk(root, paths)
    )


def is_scratch(path: str) -> bool:
    directory, _, name = path.rpartition("/")
    return name == _SCRATCH or (name in _NODE_SCRATCH and os.path.basename(directory) == "node_modules")


def walk(root: str, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """All that is at or below `paths` and can be read, less scratch directories, in a fixed order."""
    directories = []
    for path in sorted(paths):
        if os.path.lexists(f"{root}/{path}"):
            found = os.lstat(f"{root}/{path}")
            yield path, found
            directories += [path] if stat.S_ISDIR(found.st_mode) else []
    while directories:
        directory = directories.pop()
        for name, found in _entries(f"{root}/{directory}"):
            path = f"{directory}/{name}"
            if stat.S_ISDIR(found.st_mode):
                if is_scratch(path):
                    continue
                directories.append(path)
            yield path, found


def _entries(directory: str) -> list[tuple[str, os.stat_result]]:
    # Through a descriptor, the kernel does not resolve the whole path again for each file.
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            return [(name, os.lstat(name, dir_fd=descriptor)) for name in sorted(os.listdir(descriptor))]
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
