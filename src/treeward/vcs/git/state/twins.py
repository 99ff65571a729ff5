"""Twins: tracked paths such as `README` and `readme`, which are one file where spelling is ignored.

The file can hold the content of only one of them, so git calls the other modified, and no reset changes that.
"""

import os
from collections.abc import Collection
from contextlib import suppress

from treeward import files
from treeward.vcs.git.command import Git, joined


def among(git: Git, root: str, paths: Collection[str]) -> dict[str, list[str]]:
    """For each of `paths`, the other tracked paths that lead to the same file, if there are any."""
    found: dict[str, list[str]] = {}
    for path, other in _lookalikes(git, paths):
        with suppress(OSError):
            if os.path.samestat(os.lstat(f"{root}/{path}"), os.lstat(f"{root}/{other}")):
                found.setdefault(path, []).append(other)
    return found


def shadowed(git: Git, root: str, suspects: Collection[str], changed: Collection[str]) -> set[str]:
    """The `suspects` whose file is, unchanged, that of a twin."""
    candidates = among(git, root, suspects)
    # A narrow look, or a flag, may have kept a twin's changes from the caller, so git is asked about each.
    others = {other for each in candidates.values() for other in each if other not in changed}
    clean = {other for other in others if _is_as_in_index(git, other)}
    return {path for path, each in candidates.items() if clean.intersection(each)}


def one_of_each(root: str, paths: Collection[str]) -> Collection[str]:
    """`paths`, with no two that lead to the same place."""
    return {files.as_stored(f"{root}/{path}"): path for path in sorted(paths)}.values()


def write_survivors(git: Git, root: str, deleted: Collection[str]) -> None:
    """Deleting a path has deleted its twin's file too."""
    others = (other for _, other in _lookalikes(git, deleted))
    if missing := [other for other in others if not os.path.lexists(f"{root}/{other}")]:
        git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=joined(missing), ok=(0, 1))


def _lookalikes(git: Git, paths: Collection[str]) -> list[tuple[str, str]]:
    wanted: dict[str, list[str]] = {}
    for path in paths:
        wanted.setdefault(files.folded(path), []).append(path)
    tracked = git.fields("ls-files", "-z", "--sparse") if wanted else []
    return [
        (path, other) for other in tracked for path in wanted.get(files.folded(other), ()) if other != path
    ]


def _is_as_in_index(git: Git, path: str) -> bool:
    return git.resolve(f":0:{path}") == git.line("hash-object", "--", path, ok=(0, 128)) != ""
