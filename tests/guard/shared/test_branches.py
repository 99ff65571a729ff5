"""Branches that another worktree stands on, and those of other tasks."""

from tests.support import commit, git, treeward
from tests.tasks.support import committing, start

CHANGES = (
    *("git checkout -B {} origin/main", "git switch -C {}", "git update-ref refs/heads/{} HEAD"),
    *(
        "git update-ref -d refs/heads/{}",
        "git branch -f {} HEAD~",
        "git branch -D old {}",
        "git branch -m {} x",
    ),
    *("git branch -M {}", "git branch -C ours {}", "git fetch -u origin +main:{}", "git push . HEAD:{}"),
    *("git rebase origin/main {}", "git worktree add -B {} /tmp/x", "git symbolic-ref HEAD refs/heads/{}"),
    *("git checkout --ignore-other-worktrees {}", "echo 'delete refs/heads/{}' | git update-ref --stdin"),
    "for name in old {}; do git branch -D $name; done",
)


def test_no_command_moves_anothers_branch(guard, repo):
    start("resting", committing("file"))
    treeward("park", "resting")
    ours, _ = start("ours"), start("theirs")
    git(repo, "branch", "old")
    refusal = guard(ours)
    for command in CHANGES:
        assert "main is the branch of the main checkout" in refusal(command.format("main")), command
        assert refusal(command.format("old")) == refusal(command.format("ours")) == "", command
    assert "the task theirs" in refusal("git branch -f theirs")
    for command in ("git branch -D resting", "git checkout resting", "git branch | xargs git branch -D"):
        assert "parked task" in refusal(command), command
    for command in (
        "git checkout resting -- file",
        "git checkout -b next resting",
        "git checkout --detach resting",
    ):
        assert refusal(command) == "", command


def test_a_branch_stays_anothers_while_that_is_detached(guard, repo):
    ours, theirs = start("ours"), start("theirs")
    git(theirs, "checkout", "-q", "--detach")
    commit(repo, {"README": "two"})
    git(repo, "rebase", "-q", "--exec", "false", "HEAD~", status=1)
    refusal = guard(ours)
    assert "the task theirs" in refusal("git branch -D theirs")
    assert "main checkout" in refusal("git update-ref refs/heads/main HEAD")


def test_the_rule_holds_without_a_pool(guard, repo):
    git(repo, "worktree", "add", "-q", "-b", "topic", "../topic")
    refusal = guard(repo)
    assert "the worktree" in refusal("git checkout -B topic")
    assert refusal("git checkout -B main origin/main") == ""
