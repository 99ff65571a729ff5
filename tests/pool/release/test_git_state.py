"""What git keeps for one worktree: its commits outlive the slot, and the rest is put back."""

import os
import time

import pytest

from tests.support import commit, git, run, script, treeward, write
from tests.support.pool import (
    Holder,
    advice,
    build_cache,
    configure_user,
    get,
    private_directory,
    rescues,
    restore_latest,
    status_of,
    statuses,
)


def past(repo):
    """By the command that `rescue` gives."""
    assert "--glob=refs/treeward/past" in treeward("rescue", "list").stderr
    return git(repo, "log", "--no-walk", "--format=%H", "--glob=refs/treeward/past").split()


def collect_garbage(repo):
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")


def reset_away(path):
    made = commit(path, {"work": "x"})
    git(path, "reset", "-q", "--hard", "HEAD~")
    return made


def amend_away(path):
    git(path, "switch", "-qc", "task")
    made = commit(path, {"work": "x"})
    git(path, "commit", "-q", "--amend", "-m", "reworded")
    return made


def push_only(path):
    made = commit(path, {"work": "x"})
    git(path, "push", "-q", "origin", "HEAD:refs/heads/review")
    return made


@pytest.mark.parametrize("ending", ["return", "destroy", "death"])
@pytest.mark.parametrize("work", [reset_away, amend_away, push_only])
def test_commits_outlive_their_slot(repo, spawn, work, ending):
    holder = Holder(spawn)
    made = work(holder.path)
    if ending == "death":
        git(holder.path, "push", "-q", "origin", "HEAD:refs/heads/review")
        holder.die()
    else:
        flags = ["--force"] if ending == "return" else ["--yes", "--include-leased", "--include-unlanded"]
        treeward(ending, *flags, holder.path)
    treeward("prune", "--yes")
    git(repo.parent / "origin.git", "update-ref", "-d", "refs/heads/review")
    git(repo, "fetch", "-q", "--prune")
    collect_garbage(repo)
    assert made in past(repo) and statuses() == [] and rescues() == []


def test_a_lease_that_commits_nothing_leaves_no_ref(repo):
    treeward("return", get("-b", "task"))
    commit(repo, {"later": "x"})
    treeward("return", get())
    assert git(repo, "for-each-ref", "refs/treeward") == ""


def test_they_are_kept_for_ninety_days(repo):
    refs = {}
    for days in (89, 92):
        refs[days] = (
            f"refs/treeward/past/{time.strftime('%Y%m%d', time.gmtime(time.time() - days * 86400))}-0"
        )
        git(repo, "update-ref", refs[days], "HEAD")
    reset_away(path := get())
    treeward("return", path)
    listed = git(repo, "for-each-ref", "refs/treeward")
    assert refs[89] in listed and refs[92] not in listed


@pytest.mark.parametrize("take", [["get", "--lease"], ["lease", "1"]])
def test_a_leased_slot_survives_a_prune_that_cannot_see_it(repo, home, take):
    treeward("return", path := get())
    treeward(*take)
    made = commit(path, {"work": "x"})
    write(path, {"staged": "y"})
    git(path, "add", "staged")
    (home / ".treeward").rename(home / "out of sight")
    git(repo, "worktree", "prune")
    collect_garbage(repo)
    (home / "out of sight").rename(home / ".treeward")
    assert (git(path, "rev-parse", "HEAD"), git(path, "show", ":staged")) == (made, "y")
    treeward("return", "--force", path)
    assert "locked" not in git(repo, "worktree", "list")


def test_the_users_own_lock_outlasts_a_lease(repo):
    treeward("return", path := get())
    git(repo, "worktree", "lock", "--reason", "mine", path)
    treeward("return", get())
    assert "locked mine" in git(repo, "worktree", "list", "--porcelain")


SETTINGS = {"user.email": "holder@example.invalid", "core.hooksPath": "/none", "http.extraHeader": "A: token"}


def test_a_holders_git_state_does_not_reach_the_next(repo):
    git(repo, "config", "extensions.worktreeConfig", "true")
    git(repo, "config", "--worktree", "from.main", "kept")
    path = get("-b", "secret-name")
    private, settings = private_directory(path), git(path, "config", "--list")
    for key, value in SETTINGS.items():
        git(path, "config", "--worktree", key, value)
    git(path, "config", "--worktree", "--unset", "from.main")
    git(path, "update-ref", "refs/worktree/mine", made := reset_away(path))
    git(path, "fetch", "-q")
    write(private, {"a-tool/state": "theirs"})
    treeward("return", path)

    assert get() == path and git(path, "config", "--list") == settings
    assert git(path, "for-each-ref", "refs/worktree") == git(path, "reflog") == ""
    assert {"ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "a-tool"}.isdisjoint(os.listdir(private))
    restored = restore_latest()
    assert {key: git(restored, "config", key) for key in SETTINGS} == SETTINGS
    assert (private_directory(restored) / "a-tool/state").read_text() == "theirs"
    assert made in treeward("rescue", "show", rescues()[0]["id"]).stdout


def test_settings_that_a_hook_made_belong_to_the_slot(repo, home):
    git(repo, "config", "extensions.worktreeConfig", "true")
    configure_user(
        home, """[hooks]\npost_create = ['[ $TREEWARD_NEW = 0 ] || git config --worktree a.b c']"""
    )
    treeward("return", get())
    assert git(get(), "config", "a.b") == "c" and rescues() == []


def by_hook(repo, tool):
    script(repo / ".git/hooks/pre-commit", f"exec {tool}")


def by_link(repo, tool):
    (repo / ".git/hooks/pre-commit").symlink_to(os.path.relpath(tool, repo / ".git/hooks"))


def by_setting(repo, tool):
    git(repo, "config", "core.hooksPath", tool.parent)


@pytest.mark.parametrize("point", [by_hook, by_link, by_setting])
@pytest.mark.parametrize("in_cache", [True, False])
def test_nothing_that_the_clone_depends_on_is_removed_unless_forced(repo, point, in_cache):
    tool = script((path := get()) / "cache/bin/pre-commit", "true")
    if in_cache:
        build_cache(path)
    point(repo, tool)
    treeward("return", path)
    assert "needed by git's hooks or config" in treeward("prune", "--yes").stdout
    assert (get("--fresh") == path) != in_cache
    treeward("return", "--all")
    assert tool.exists()
    assert "It needs --include-in-use" in treeward("destroy", "--yes", path, status=1).stderr
    treeward("destroy", "--yes", "--include-in-use", path)
    assert not path.exists()


def test_a_neighbours_name_is_not_a_mention(repo):
    treeward("return", path := get())
    git(repo, "config", "core.editor", f"{path}-tools/edit")
    git(repo, "config", "--global", "safe.directory", path)
    treeward("prune", "--yes")
    assert statuses() == []


def test_a_new_file_that_a_hook_needs_keeps_a_dead_holders_lease(repo, spawn):
    holder = Holder(spawn)
    by_hook(repo, script(holder.path / "check", "true"))
    holder.die()
    run(*advice(status_of(holder.path)["next_step"]))
    assert status_of(holder.path)["status"] == "available"
