"""Submodules, as set-up commands meet them."""

import os
from collections.abc import Iterator

from treeward import files
from treeward.vcs import gitmodules


def checked_out(root: str, directory: str) -> Iterator[str]:
    """The submodules that have files, at any depth."""
    for _, path in _present(f"{root}/{directory}"):
        yield f"{directory}/{path}"
        yield from checked_out(root, f"{directory}/{path}")


def holding_still(root: str, changed: list[str]) -> dict[str, str]:
    """The git settings under which `git submodule update` passes over the submodules that hold work.

    It would otherwise put each back at its pinned commit, and leave the holder's commits behind.
    """
    return {
        f"submodule.{name}.update": "none"
        for name, path in _present(root)
        if any(files.within(each, path.rstrip("/")) for each in changed)
    }


def _present(place: str) -> Iterator[tuple[str, str]]:
    """The name and path of each submodule that is checked out directly in `place`."""
    for name, path, _ in gitmodules.in_directory(place):
        is_below = {"", ".", ".."}.isdisjoint(path.rstrip("/").split("/"))
        if is_below and files.is_directory(f"{place}/{path}") and os.path.lexists(f"{place}/{path}/.git"):
            yield name, path
