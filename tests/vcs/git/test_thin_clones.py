"""Clones that lack part of the history, the objects or the files."""

import pytest

from tests.support import commit, git, treeward, write
from tests.support.pool import (
    Holder,
    assert_clean,
    build_cache,
    get,
    land,
    rescues,
    restore_latest,
    status_of,
)
from tests.vcs.git.support import assert_no_debris, assert_round_trip, clone, force_return


def test_a_shallow_clone_keeps_work_that_it_cannot_judge(repo, spawn, monkeypatch):
    land(repo, {"README": "two\n"})
    shallow = clone(repo, "shallow", "--depth=1")
    monkeypatch.chdir(shallow)
    idle, holder = get(), Holder(spawn)
    treeward("return", idle)
    made = commit(holder.path, {"work": "unpushed\n"})
    holder.die()
    land(repo, {"README": "three\n"})
    newest = land(repo, {"README": "four\n"})
    git(shallow, "fetch", "-q", "--depth=1")
    git(shallow, "reset", "-q", "--hard", "origin/main")
    assert "shallow history" in status_of(holder.path)["recovery_reason"]
    assert get() == idle and rescues() == []
    assert_clean(idle, newest)
    force_return(holder.path)
    assert_clean(restore_latest(), made)


def test_a_single_branch_clone_says_how_to_reach_another_base(repo, monkeypatch):
    git(repo, "push", "-q", "origin", "main:release")
    narrow = clone(repo, "narrow", "--single-branch")
    monkeypatch.chdir(narrow)
    advice = treeward("get", "--lease", "--base", "release", status=1).stderr.strip().rpartition(": git ")[2]
    git(narrow, *advice.split())
    assert_clean(get("--base", "release"), git(repo, "rev-parse", "HEAD"))


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_what_it_lacks_or_says_why_not(repo, home, monkeypatch, kind):
    origin = repo.parent / "origin.git"
    git(origin, "config", "uploadpack.allowFilter", "true")
    partial = clone(repo, "partial", f"--filter={kind}", "--no-checkout")
    monkeypatch.chdir(partial)
    origin.rename(repo.parent / "away")
    assert "promisor remote" in treeward("get", "--lease", "--no-fetch", status=1).stderr
    assert_no_debris(partial, home)
    (repo.parent / "away").rename(origin)
    assert_round_trip()


def present(slot):
    return sorted(str(path.relative_to(slot)) for path in slot.glob("*/*") if path.parent.name != "cache")


@pytest.mark.parametrize("flags", ["--cone src", "--cone --sparse-index src", "--no-cone /src/ /.gitignore"])
def test_a_slot_takes_the_shape_of_the_checkout_that_asks(repo, flags):
    base = land(repo, {"docs/guide": "guide\n", "docs/more": "more\n"})
    narrow = repo.parent / "narrow"
    git(repo, "worktree", "add", "-q", "--detach", narrow)
    git(narrow, "sparse-checkout", "set", *flags.split())
    config = (repo / ".git" / "config").read_bytes()

    slot = get(cwd=narrow)
    assert present(slot) == ["src/app.py"] and status_of(slot)["changed_files"] == []
    assert ("docs/\n" in git(slot, "ls-files", "--sparse")) == ("--sparse-index" in flags)
    write(slot, {"docs/guide": "edited outside the patterns\n", "docs/new": "new\n"})
    built = build_cache(slot)
    assert "docs/guide" in treeward("return", slot, status=3).stderr
    force_return(slot)
    assert present(slot) == ["src/app.py"]

    assert get() == slot
    assert_clean(slot, base)
    assert present(slot) == ["docs/guide", "docs/more", "src/app.py"] and "sparse" not in git(slot, "status")
    treeward("return", slot)
    assert get(cwd=narrow) == slot and present(slot) == ["src/app.py"]
    assert built.exists() and (repo / ".git" / "config").read_bytes() == config
    assert git(restore_latest(), "status", "--porcelain") == " M docs/guide\n?? docs/new"


def test_a_holders_own_patterns_do_not_reach_the_next_and_a_deletion_outside_them_is_restored(repo):
    base = land(repo, {"docs/guide": "guide\n"})
    slot = get()
    git(slot, "sparse-checkout", "set", "src")
    treeward("return", slot)
    assert get() == slot and rescues() == []
    assert_clean(slot, base)
    (slot / "docs" / "guide").unlink()
    force_return(slot)
    git(repo, "sparse-checkout", "set", "src")
    assert git(restore_latest(), "status", "--porcelain") == " D docs/guide"


def test_patterns_that_could_not_be_applied_are_applied_next_time(repo):
    land(repo, {"docs/guide": "guide\n", ".gitattributes": "docs/* filter=moody\n"})
    git(repo, "sparse-checkout", "set", "src")
    slot = get()
    treeward("return", slot)
    git(repo, "sparse-checkout", "add", "docs")
    for key, value in (("required", "true"), ("clean", "cat"), ("smudge", "false")):
        git(repo, "config", f"filter.moody.{key}", value)
    treeward("get", "--lease", status=1)
    git(repo, "config", "filter.moody.smudge", "cat")
    assert get() == slot and present(slot) == ["docs/guide", "src/app.py"]
