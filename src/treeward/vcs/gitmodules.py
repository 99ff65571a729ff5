"""The submodules that a `.gitmodules` file declares, as git reads it."""

import os
from typing import NamedTuple

from treeward.vcs.git import queries
from treeward.vcs.git.command import Git


class Declared(NamedTuple):
    name: str
    path: str  # as written, so it may lead anywhere
    url: str


def in_directory(directory: str) -> list[Declared]:
    """Starts no program where there is no such file."""
    file = os.path.abspath(f"{directory}/.gitmodules")
    # git runs outside the checkout, since a broken `.git` there would stop it.
    return _read(Git("/"), f"--file={file}") if os.path.isfile(file) else []


def in_commit(git: Git, commit: str) -> list[Declared]:
    return _read(git, f"--blob={commit}:.gitmodules")


def _read(git: Git, source: str) -> list[Declared]:
    # A commit may have no such file. One that git cannot parse also stops `git submodule` itself.
    values = dict(queries.settings(git, source, "--list", ok=(0, 128)))
    found = []
    for key, path in values.items():
        section, _, variable = key.rpartition(".")
        if section.startswith("submodule.") and variable == "path":
            found.append(Declared(section.removeprefix("submodule."), path, values.get(f"{section}.url", "")))
    return found
