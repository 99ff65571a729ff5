"""Digests of a step's inputs, by content, and of its outputs, by what `lstat` says."""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from treeward.config import Step
from treeward.pool.steps import installers, patterns, submodules, toolchain, walking
from treeward.vcs import trees

# Builds and test runs write these among installed packages, and they change no package.
_NODE_SCRATCH = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro", ".mf")
_SCRATCH = ("/__pycache__", *(f"/node_modules/{name}" for name in _NODE_SCRATCH))


def of_text(lines: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(lines))).hexdigest()[:32]


def of_step(step: Step) -> str:
    return of_text([repr((step.run, step.inputs, step.outputs))])


def of_inputs(root: str, step: Step) -> str:
    named = patterns.expand(root, step.inputs)
    implied = trees.outermost(trees.outside(installers.implied_inputs(root, step), named))
    unnamed = trees.walk(root, implied, installers.not_sources(step))
    rest = [*_contents(root, unnamed), *toolchain.of(root, step)]
    return of_content(root, named) + (f"-{of_text(rest)}" if rest else "")


def has_other_inputs(root: str, step: Step, stamped: str) -> bool:
    """For a task that has begun. One of release 0.2.0 has a stamp of the named inputs alone."""
    now = of_inputs(root, step)
    return stamped not in (now, now.partition("-")[0])


def of_content(root: str, paths: Iterable[str]) -> str:
    return of_text(_contents(root, walk(root, paths)))


def _contents(root: str, entries: Iterable[tuple[str, os.stat_result]]) -> list[str]:
    lines = []
    for path, status in entries:
        place = f"{root}/{path}"
        lines += [path, os.readlink(place) if stat.S_ISLNK(status.st_mode) else ""]
        if os.path.isfile(place) and os.access(place, os.R_OK):
            with open(place, "rb") as file:
                lines.append(hashlib.file_digest(file, "sha256").hexdigest())
        if os.path.basename(path) == ".gitmodules":  # a `git submodule deinit` changes nothing else
            lines += submodules.checked_out(root, os.path.dirname(path) or ".")
    return lines


Listing = dict[str, str]  # each path, with what changes when it is replaced or written; "" for a directory
_Rows = list[tuple[str, str]]


def listing(root: str, paths: Iterable[str]) -> Listing:
    return dict(_rows(root, paths))


def _rows(root: str, paths: Iterable[str], shorten: Callable[[_Rows], _Rows] = list) -> _Rows:
    def visit(folder: str) -> _Rows:
        return [(path, state(found)) for path, found in trees.entries(root, folder) if not is_scratch(path)]

    top = [(path, state(found)) for path, found in trees.starts(root, paths)]
    return walking.through(top, visit, shorten=shorten)


def state(found: os.stat_result) -> str:
    if stat.S_ISDIR(found.st_mode):
        return ""
    # Each new hard link to a package store's file moves its ctime, so that says nothing of such a file.
    changed = found.st_nlink > 1 or found.st_ctime_ns
    return f" {found.st_mode} {found.st_size} {found.st_mtime_ns} {found.st_ino} {changed}"


def is_linked(state: str) -> bool:
    return state.endswith(" True")


def differ_only_in_links(linked: str, other: str) -> bool:
    return linked.rpartition(" ")[0] == other.rpartition(" ")[0]


def of_listing(listed: Listing) -> str:
    return of_text(map("".join, listed.items()))


def of_outputs(root: str, paths: Iterable[str]) -> str:
    """The digest of their listing. It changes when anything is added, removed, replaced or written."""

    def as_one(rows: _Rows) -> _Rows:
        return [("", "\0".join(map("".join, rows)))] if rows else []

    return of_text(map("".join, _rows(root, paths, as_one)))


def of_sources(root: str, built: Iterable[str], ignored: Iterable[str]) -> str:
    """Changes with any file that is not ignored, in the Node projects that have the paths `built`."""
    manifests = (
        next(
            (each for each in reversed([*trees.parents(path)]) if trees.exists(root, f"{each}/package.json")),
            "",
        )
        for path in built
    )
    projects, unseen = set(manifests), set(ignored)
    if "" in projects:
        found = trees.walk_checkout(root, unseen)
    else:
        found = trees.walk(root, trees.outermost(projects), unseen.__contains__)
    return of_copy(entry for entry in found if not stat.S_ISDIR(entry[1].st_mode))


def of_copy(entries: Iterable[tuple[str, os.stat_result]]) -> str:
    """Like `of_outputs`, but the same for a faithful copy."""
    return of_text(as_copied(*entry) for entry in entries)


def as_copied(path: str, found: os.stat_result) -> str:
    return (
        f"{path} {found.st_mode} {found.st_size} {found.st_mtime_ns}" if stat.S_ISREG(found.st_mode) else path
    )


def is_bytecode(path: str) -> bool:
    return path.endswith("/__pycache__")


def is_scratch(path: str) -> bool:
    return f"/{path}".endswith(_SCRATCH)


def walk(root: str, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    return trees.walk(root, paths, is_scratch)


def left_in_scratch(root: str, outputs: Iterable[str]) -> list[str]:
    """Call when a step has just run. Install scripts keep downloads there, which no build makes again."""
    scratch = []

    def is_noted(path: str) -> bool:
        if is_scratch(path) and not is_bytecode(path):
            scratch.append(path)
        return is_scratch(path)

    deque(trees.walk(root, trees.outermost(outputs), is_noted), maxlen=0)
    return [path for path, _ in trees.walk(root, scratch, is_bytecode, files_only=True)]
