"""All that decides the conflicts in a merge, besides the two commits."""

import os
from collections.abc import Collection
from typing import NamedTuple

from treeward import files
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, joined, split

_SETTINGS = r"^(merge|diff|attr|core)\."
# With these, any file's merge may run a program of the user's.
_OPEN_ENDED = ("merge.default", "merge.renormalize")


class Circumstances(NamedTuple):
    general: list[object]  # git's version and settings, and what changes its view of history
    attributes: dict[str, list[str]]  # for each path that has any
    unknown: set[str]  # the paths whose merges a program or a submodule decides

    @classmethod
    def of(cls, git: Git, place: str, git_dir: str, paths: Collection[str]) -> "Circumstances":
        """For the merges of `paths` that `git` makes in the directory `place`."""
        calls = [
            git.start(
                "check-attr", "-z", "--stdin", "--all", stdin=joined(paths), index=False
            ),  # as merge-tree
            git.start("config", "-z", "--get-regexp", _SETTINGS),
            git.start("for-each-ref", "refs/replace"),
            git.start("version"),
        ]
        listed, settings, replaced, version = (call.output() for call in calls)
        grafts = [files.read_bytes(f"{git_dir}/{name}") for name in ("shallow", "info/grafts")]
        keys = {queries.parse_setting(field).key for field in split(settings)}
        unknown = set(paths) if keys.intersection(_OPEN_ENDED) else set()
        unknown.update(path for path in paths if os.access(f"{place}/{path}/.git", os.F_OK))
        answers, attributes = split(listed), dict[str, list[str]]()
        for path, name, value in zip(answers[::3], answers[1::3], answers[2::3], strict=True):
            attributes.setdefault(path, []).append(f"{name}={value}")
            if name == "merge" and f"merge.{value}.driver" in keys:
                unknown.add(path)
        return cls([version, settings, replaced, grafts], attributes, unknown)
