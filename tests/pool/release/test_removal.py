import json
import os
import shutil

import pytest

from tests.support import commit, git, make_repo, treeward, write
from tests.support.pool import (
    build_cache,
    configure_user,
    get,
    rescued_files,
    rescues,
    restore_latest,
    start_ready,
    statuses,
)


def idle(count=1):
    paths = [get() for _ in range(count)]
    treeward("return", "--all")
    return paths


def test_prune_removes_only_what_is_idle_clean_and_landed(repo, spawn):
    leased, dirty, unlanded, busy, stale = idle(5)
    assert get() == leased
    write(dirty, {"note": "x"})
    commit(unlanded, {"work": "x"})
    start_ready(spawn, "echo; exec sleep 100", cwd=busy)
    dry = treeward("prune").stdout
    assert dry.startswith("Dry run: would prune 1 stale worktree and reclaim ") and stale.exists()
    assert all(heading in dry for heading in ("uncommitted changes", "unmerged", "in use"))
    assert treeward("prune", "--yes").stdout.startswith("Pruned 1 ")
    assert [path.exists() for path in (leased, dirty, unlanded, busy, stale.parent)] == [True] * 4 + [False]
    assert str(stale) not in git(repo, "worktree", "list")
    assert rescues() == []


def test_prune_skips_all_when_origin_is_unreachable(repo):
    (path,) = idle()
    shutil.rmtree(repo.parent / "origin.git")
    assert "origin unreachable (cannot verify)" in treeward("prune", "--yes").stdout
    assert path.exists()


def test_destroy_needs_every_applicable_flag(repo, spawn):
    path = get()
    write(path, {"note": "x"})
    sleeper = start_ready(spawn, "echo; exec sleep 100", cwd=path)
    flags = {"--include-leased", "--include-in-use", "--include-unlanded"}
    assert f"[leased,in-use:{sleeper.pid},dirty]" in treeward("destroy", path, *flags).stdout
    for missing in flags:
        errors = treeward("destroy", "--yes", path, *flags - {missing}, status=1).stderr
        assert "did not destroy" in errors and missing in errors
    assert sleeper.poll() is None
    treeward("destroy", "--yes", path, *flags)
    assert sleeper.wait(10) and not path.exists() and rescued_files() == {"note": "x"}


@pytest.mark.parametrize("target", ["repository", "pool", "slot"])
def test_destroy_all_leaves_leased_slots(repo, target):
    leased, first, second = idle(3)
    get()
    place = {"repository": ".", "pool": first.parent.parent, "slot": first}[target]
    treeward("destroy", place, "--all", "--include-leased", "--yes", status=1)
    assert "Destroyed 2" in treeward("destroy", place, "--all", "--yes").stdout
    assert [path.exists() for path in (leased, first, second)] == [True, False, False]


def test_removal_saves_ignored_files_of_any_size_but_not_caches(repo):
    (path,) = idle()
    write(path, {"notes.log": "small", "logs/big.log": "x" * (11 << 20), "logs/small.log": "kept"})
    build_cache(path)
    build_cache(path, "src/cache")
    make_repo(path / "src/cache/clone", origin=None)
    (path / "cache").chmod(0o555)
    assert "caches, not rescued: src/cache" in treeward("destroy", path).stdout
    treeward("destroy", "--yes", path)
    saved = json.loads(treeward("rescue", "show", rescues()[0]["id"], "--json").stdout)["files"]
    assert saved == ["logs/big.log", "logs/small.log", "notes.log", "src/cache/clone"]
    assert not path.exists()


def test_removal_saves_a_repository_that_git_does_not_show(repo):
    (path,) = idle()
    git(path / "src", "init", "-q")
    made = commit(path / "src", {"app.py": "a\nb\nc\n"})
    treeward("destroy", "--yes", path)
    assert git(restore_latest() / "src", "rev-parse", "HEAD") == made


def test_work_that_appears_during_pre_destroy_stops_the_removal(repo, home):
    (path,) = idle()
    configure_user(home, '[hooks]\npre_destroy = ["exit 7", "echo late > late"]')
    result = treeward("prune", "--yes")
    assert "hook command failed" in result.stderr and "uncommitted changes" in result.stdout
    assert (path / "late").exists()


def test_a_worktree_made_by_hand_at_a_slots_path_is_never_removed(repo):
    (path,) = idle()
    git(repo, "worktree", "remove", path)
    git(repo, "worktree", "add", "-q", "--detach", path)
    write(path, {"mine": "x"})
    treeward("prune", "--yes", "--prune-orphans")
    treeward("return", "--force", path, status=1)
    treeward("destroy", "--yes", "--include-unlanded", "--include-in-use", path, status=1)
    assert (path / "mine").exists() and statuses()[0]["status"] == "damaged"


def test_other_worktrees_registrations_are_never_pruned(repo):
    git(repo, "worktree", "add", "-q", "--detach", repo.parent / "hand")
    (repo.parent / "hand").rename(repo.parent / "unmounted")
    idle()
    treeward("prune", "--yes")
    (repo.parent / "unmounted").rename(repo.parent / "hand")
    assert git(repo.parent / "hand", "status", "--porcelain") == ""


def test_orphans_need_their_flag_and_are_saved_whole(repo, monkeypatch):
    (path,) = idle()
    write(path, {"README": "edited"})
    monkeypatch.chdir(repo.parent)
    shutil.rmtree(repo)
    assert "orphaned (backing repository missing)" in treeward("prune", "--all", "--yes").stdout
    assert path.exists()
    treeward("prune", "--all", "--yes", "--prune-orphans")
    assert not os.path.exists(path.parent) and rescued_files()["README"] == "edited"


def test_a_large_file_that_only_the_task_ignores_is_no_cache(repo):
    path = get()
    commit(path, {".gitignore": "cache/\nresults/\n"})
    large = dict.fromkeys(("results/data", "cache/blob", "venv/lib/blob"), "x" * (10 << 20))
    write(path, {**large, "venv/.gitignore": "# made by venv\n*\n", "venv/pyvenv.cfg": ""})
    build_cache(path)
    treeward("destroy", "--yes", "--include-leased", "--include-unlanded", path)
    assert set(rescued_files()) == {"results/data"}


@pytest.mark.parametrize("present", [True, False])
def test_a_slot_that_its_user_locked_with_git_is_not_removed(repo, present):
    (path,) = idle()
    git(repo, "worktree", "lock", "--reason", "on the other disk", path)
    if not present:
        path.rename(path.parent / "unmounted")
        assert "git worktree unlock" in treeward("return", path, status=3).stderr
    assert "on the other disk" in treeward("prune", "--yes", "-v").stdout
    everything = ("--include-unlanded", "--include-leased", "--include-in-use", "--yes")
    assert f"git worktree unlock {path}" in treeward("destroy", path, *everything, status=1).stderr
    assert path.exists() == present and str(path) in git(repo, "worktree", "list")
    git(repo, "worktree", "unlock", path)
    assert treeward("prune", "--yes").stdout.startswith("Pruned 1 ")
