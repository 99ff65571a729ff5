"""What must hold of a pool whatever has happened to it."""

import json
import os
import re
from pathlib import Path

from tests.support import git, run

SOAK = os.environ.get("SOAK", "")


def survivors(repo, home):
    """The content of every file in a slot or a rescue, and of every blob that a ref, HEAD or index keeps."""
    roots = [*home.glob(".treeward/rescue/*/files"), *home.glob(".tree*/app-*/[0-9]*/app")]
    listed = (Path(place, name) for root in roots for place, _, names in os.walk(root) for name in names)
    contents = {path.read_text(errors="replace") for path in listed if path.is_file()}
    objects = git(repo, "rev-list", "--all", "--indexed-objects", "--objects", "--no-object-names")
    return contents | {f"{line}\n" for line in git(repo, "cat-file", "--batch", input=objects).splitlines()}


def assert_nothing_lost(repo, home, work):
    assert set(work) - survivors(repo, home) == set()


def assert_clone_works(repo):
    for command in ("fsck --connectivity-only", "fetch", "log --all", "branch", "worktree list", "gc"):
        result = run("git", "-C", repo, *command.split())
        assert not re.search("^(error|warning|fatal)", result.stderr, re.MULTILINE), result.stderr


def assert_in_order(repo, home, listed):
    """Records, directories and git agree, and nothing is left half done."""
    paths = sorted(each["path"] for each in listed)
    assert not {"damaged", "unverified", "locked"} & {each["status"] for each in listed}, listed
    registered = [
        line[9:]
        for line in git(repo, "worktree", "list", "--porcelain").splitlines()
        if line[:9] == "worktree "
    ]
    assert sorted(registered[1:]) == paths
    assert len(list(repo.glob(".git/worktrees/*"))) == len(paths)
    folders = (each for each in home.glob(".tree*/app-*/[0-9]*/*") if each.is_dir())
    assert [each for each in folders if str(each) not in paths and each.name != "treeward-agents"] == []
    assert [
        json.loads(file.read_text())["intent"] for file in home.glob(".treeward/*/*/treeward-slot.json")
    ] == [None] * len(paths)
    assert list(repo.glob(".git/**/*.lock")) == []
