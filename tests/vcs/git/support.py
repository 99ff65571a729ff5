"""What the tests of odd repositories share."""

import os
from pathlib import Path

from tests.support import commit, git, treeward, write
from tests.support.pool import get, rescues, restore_latest, snapshot

EVERYTHING = ("--include-unlanded", "--include-leased", "--yes")


def destroy(slot, **options):
    return treeward("destroy", slot, *EVERYTHING, **options)


def force_return(slot, **options):
    return treeward("return", "--force", slot, **options)


def clone(repo, name, *flags):
    """Another clone of the repository's origin, by a transport that honours depth and filters."""
    git(repo.parent, "clone", "-q", *flags, f"file://{repo.parent}/origin.git", name)
    return repo.parent / name


def assert_no_debris(repo, home):
    assert git(repo, "worktree", "list", "--porcelain", "-z").count("\0worktree ") == 0
    assert not Path(
        git(repo, "rev-parse", "--path-format=absolute", "--git-common-dir"), "worktrees"
    ).exists()
    assert [path for path in home.glob(".treeward/*/*") if path.is_dir()] == []
    assert os.listdir(os.environ["TMPDIR"]) == []


def assert_round_trip(*flags, name="notes"):
    """A slot's work is rescued on return, and comes back as it was in the same, reused slot."""
    slot = get(*flags)
    start = snapshot(slot)
    commit(slot, {f"{name}.committed": "committed\n"})
    write(slot, {"README": "staged\n", f"{name}.staged": "new\n"})
    git(slot, "add", "--all")
    write(slot, {"README": "unstaged\n", name: "untracked\n"})
    work = snapshot(slot)
    force_return(slot)
    assert snapshot(slot) == start and len(rescues()) == 1
    assert restore_latest() == slot and snapshot(slot) == work
    return slot
