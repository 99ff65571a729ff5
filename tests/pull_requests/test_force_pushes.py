"""What somebody has taken off a remote branch does not come back by `sync`, `pr` or `land`."""

import json
import re

import pytest

from tests.pull_requests.support import pr
from tests.pull_requests.test_pushing import kept, without_gh  # noqa: F401 - a fixture
from tests.support import commit, git, run, treeward
from tests.tasks.support import committing, start


def synced(name, status=0):
    return json.loads(treeward("sync", name, "--json", status=status).stdout)[0]


def test_a_reviewers_amend_is_taken_and_stays(forge, commit_in):
    path = start("fix", "echo x > a; echo x > key")
    pushed = pr("fix", "-m", "Add a")[0]["commit"]
    forge.push("main", {"news": "x"})
    synced("fix")  # so it has only a copy of what it pushed
    start("fix", commit_in("news", "edited"))
    forge.rewrite("fix", "git rm -q key; echo fixed > a; git commit -qa --amend --no-edit")
    assert f"no longer has {pushed[:10]}" in kept(forge, "fix")
    assert f"replaced or dropped {pushed[:10]}" in treeward("sync", "fix").stderr
    assert pr("fix")[0]["pushed"] and forge.files("fix") == {"a", "news"}
    assert [(path / name).read_text() for name in ("a", "news")] == ["fixed\n", "edited\n"]


def test_a_commit_that_was_dropped_stays_out(forge, commit_in):
    forge.push("idea", {"good": "x"}, "Good")
    bad = forge.push("idea", {"bad": "x"}, "Bad")
    start("idea", commit_in("mine"))
    forge.rewrite("idea", "git reset -q --hard HEAD~")
    assert "treeward sync idea" in kept(forge, "idea")
    assert "was force-pushed" in treeward("land", "idea", status=3).stderr
    assert synced("idea")["withdrawn"] == [bad]
    assert pr("idea")[0]["pushed"] and forge.files("idea") == {"good", "mine"}


@pytest.mark.parametrize("is_returned", [False, True])
def test_an_amend_is_seen_though_no_log_has_the_push(forge, repo, is_returned):
    path = start("fix", "echo x > a; echo x > key; git add a key; git commit -qm 'Add a'")
    git(path, "push", "-q", forge.repository(), "fix")
    forge.rewrite("fix", "git rm -q key; git commit -q --amend --no-edit")
    git(repo, "fetch", "-q")
    if is_returned:
        treeward("return", "fix", "--force")
        start("fix")
    assert "cannot be told apart" in treeward("land", "fix", status=3).stderr


def test_a_new_task_may_redo_a_commit_of_the_last_one_of_its_name(forge):
    start("fix", committing("a", 1))
    old = pr("fix")[0]["commit"]
    treeward("land", "fix", "--squash", "-m", "Squashed", "--push")
    start("fix", f"echo 2 > a; git commit -qa --reuse-message {old}")
    assert synced("fix")["outcome"] == "current"
    assert pr("fix")[0]["pushed"]
    assert git(forge.repository(), "show", "fix:a") == "2"


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_reused_name_replaces_the_old_branch_unless_that_is_a_strangers(forge, repo, is_ours):
    path = start("fix", committing("a", 1))
    if is_ours:
        pr("fix")
    else:
        forge.push("fix", {"theirs": "x"})
        git(repo, "fetch", "-q")
    run("sh", "-ec", "echo 2 > a; git commit -qa --amend --no-edit", cwd=path)
    treeward("land", "fix", "--push")
    start("fix", committing("b"))
    if is_ours:
        assert pr("fix")[0]["pushed"] and git(forge.repository(), "show", "fix:a") == "2"
    else:
        assert "none of this task's" in kept(forge, "fix")


def test_the_tasks_own_rewriting_is_never_dropped(forge):
    path = start("fix", f"{committing('a')}; {committing('b')}; git push -qu origin fix")
    git(path, "push", "-qf", "origin", "HEAD~:fix")
    assert synced("fix")["outcome"] == "current" and pr("fix")[0]["pushed"]

    forge.rewrite("fix", "git commit -q --amend -m Reworded")
    kept(forge, "fix")
    run("sh", "-ec", "echo x > more; git add more; git commit -q --amend --no-edit", cwd=path)
    refused = synced("fix", status=3)
    assert "cannot be told apart" in refused["reason"] and "cannot be told apart" in kept(forge, "fix")
    run("sh", "-ec", re.findall("`(.*?)`", refused["fix"])[0], cwd=path)
    assert pr("fix")[0]["pushed"] and forge.files("fix") == {"a", "b", "more"}
    assert "Reworded" in git(forge.repository(), "log", "--format=%s", "fix")


@pytest.mark.parametrize("has_more", [False, True])
def test_what_was_taken_off_the_base_is_not_published(forge, repo, has_more):
    start("fix", committing("a"))
    forge.push("main", {"leak": "x"})
    if has_more:
        git(repo, "pull", "-q", "origin", "main")
        commit(repo, {"mine": "x"})
    synced("fix")
    forge.rewrite("main", "git reset -q --hard HEAD~")
    advice = kept(forge, "fix").splitlines()[-1]
    assert advice in treeward("sync", "fix").stderr and advice in treeward("run", "new", "--", "true").stderr
    run("sh", "-ec", advice.partition(": ")[2])
    synced("fix")
    assert pr("fix")[0]["pushed"] and forge.files("fix") == ({"a", "mine"} if has_more else {"a"})


def test_a_renamed_branch_follows_its_new_name_once_that_is_pushed(forge):
    path = start("old", committing("a"))
    pr("old")
    treeward("rename", "old", "new")
    assert "origin/old, was left on the remote" in treeward("pr", "new").stderr
    assert git(path, "rev-parse", "--abbrev-ref", "@{upstream}") == "origin/new"
