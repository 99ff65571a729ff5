"""A landing is killed during its check, and somebody works in the slot before the next command repairs it."""

import os
import signal
import subprocess

import pytest

from tests.support import commit, git, require_linux, script, treeward, wait_until, write
from tests.support.pool import (
    configure_user,
    is_running,
    private_directory,
    read_pid,
    rescues,
    snapshot,
    start_ready,
)
from tests.tasks.support import committing, start, tasks

pytestmark = pytest.mark.slow


def kill_landing(home, spawn):
    """Returns the pid of the check, which runs on."""
    configure_user(home, '[hooks]\npre_land = ["echo $$ > ~/check; exec cat 0<> ~/fifo"]')
    subprocess.run(["mkfifo", home / "fifo"], check=True)
    landing = spawn("treeward", "land", "x", stderr=subprocess.DEVNULL)
    check = read_pid(home / "check")
    landing.kill()
    landing.wait()
    configure_user(home, "")
    return check


@pytest.fixture
def path(repo):
    path = start("x", committing("a"))
    commit(repo, {"later": "theirs"})
    return path


def test_the_check_is_ended_and_no_other_process_is(path, home, spawn):
    require_linux("the tags of system programs")
    check = kill_landing(home, spawn)
    visitor = start_ready(spawn, "echo; exec sleep 100", cwd=path)
    assert is_running(check) and list(tasks()) == ["x"]
    assert not is_running(check) and visitor.poll() is None
    assert git(path, "branch", "--show-current") == "x" and not (path / "later").exists()


@pytest.mark.parametrize("cut_short", [False, True])
def test_edits_go_back_to_the_branch_with_the_task(path, home, spawn, cut_short):
    own = git(path, "rev-parse", "HEAD")
    kill_landing(home, spawn)
    if cut_short:
        git(path, "read-tree", own)
    write(path, {"a": "staged"})
    git(path, "add", "a")
    write(path, {"a": "unstaged", "new": "new"})
    (path / "README").unlink()
    tasks()
    assert git(path, "rev-parse", "HEAD") == own and git(path, "branch", "--show-current") == "x"
    assert git(path, "status", "--porcelain") == " D README\nMM a\n?? new" and rescues() == []
    assert (git(path, "show", ":a"), (path / "a").read_text()) == ("staged", "unstaged")


@pytest.mark.parametrize("how", ["edit", "stage", "commit"])
def test_work_that_builds_on_the_rebased_commit_keeps_the_task_there(repo, path, home, spawn, how):
    kill_landing(home, spawn)
    (commit if how == "commit" else write)(path, {"later": "mine"})
    if how == "stage":
        git(path, "add", "later")
        write(path, {"later": "theirs"})
    before = git(path, "rev-parse", "HEAD"), git(path, "diff"), git(path, "diff", "--cached")
    assert "stays rebased" in treeward("list").stderr
    assert (git(path, "rev-parse", "x"), git(path, "diff"), git(path, "diff", "--cached")) == before
    assert git(path, "branch", "--show-current") == "x" and rescues() == [] and not (repo / "a").exists()


@pytest.mark.parametrize("where", ["the slot", "the main checkout"])
def test_a_commit_on_the_tasks_branch_stays(repo, path, home, spawn, where):
    kill_landing(home, spawn)
    git(path, "switch", "-q", "--detach")
    git(place := path if where == "the slot" else repo, "switch", "-q", "x")
    made = commit(place, {"b": "x"})
    tasks()
    assert git(repo, "rev-parse", "x") == made and git(place, "status", "--porcelain") == ""


def test_a_commit_that_is_made_during_the_checks_stays(path, home):
    configure_user(home, f'[hooks]\npre_land = ["{committing("b")}"]')
    write(path, {"c": "x"})
    assert "changed HEAD" in treeward("land", "x", "-m", "Change c", status=3).stderr
    assert git(path, "log", "-3", "--format=%s", "x").splitlines() == ["Change b", "Change c", "Change a"]


@pytest.mark.parametrize("victims", ["-s INT $landing", "-s KILL $landing", "-s KILL $landing $PPID"])
@pytest.mark.parametrize(
    ("style", "hook"),
    [
        ("rebase", "post-commit"),
        ("rebase", "post-rewrite"),
        ("squash", "commit-msg"),
        ("merge", "commit-msg"),
    ],
)
def test_a_landing_that_is_stopped_while_git_works_is_taken_back(repo, path, spawn, style, hook, victims):
    commit(path, {"b": "x"})
    write(path, {".env": "secret"})
    before = snapshot(path), git(repo, "show-ref", "--heads")
    script(repo / ".git/hooks" / hook, f"rm $0; landing=$(cat ~/landing); kill {victims}")
    assert spawn("sh", "-c", f"echo $$ > ~/landing; exec treeward land x --{style}").wait() != 0
    assert list(tasks()) == ["x"]
    assert (snapshot(path), git(repo, "show-ref", "--heads")) == before
    assert (git(path, "status"), rescues()) == ("On branch x\nnothing to commit, working tree clean", [])


def test_an_edit_that_builds_on_a_rebase_that_was_never_checked_keeps_the_task_there(repo, path, spawn):
    script(repo / ".git/hooks/post-rewrite", "rm $0; kill -s KILL $(cat ~/landing)")
    assert spawn("sh", "-c", "echo $$ > ~/landing; exec treeward land x").wait() != 0
    wait_until(lambda: not (private_directory(path) / "rebase-merge").exists())
    write(path, {"later": "mine"})
    assert "stays rebased" in treeward("list").stderr
    assert git(path, "status", "--porcelain") == " M later" and rescues() == []


def test_a_daemon_that_one_of_gits_hooks_has_started_outlasts_the_repair(repo, path, home, spawn):
    daemon = "cd /; (sleep 100 & echo $! > ~/daemon) > /dev/null 2>&1"
    script(repo / ".git/hooks/post-rewrite", f"{daemon}; kill -s KILL $(cat ~/landing)")
    assert spawn("sh", "-c", "echo $$ > ~/landing; exec treeward land x").wait() != 0
    assert list(tasks()) == ["x"]
    pid = read_pid(home / "daemon")
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("how", ["INT", "KILL"])
def test_the_bases_checkout_is_never_left_half_way(repo, home, spawn, how):
    commit(repo, {".gitattributes": "b filter=slow\n"})
    start("x", f"{committing('a')}; {committing('b')}")
    # This outlasts the time that a repair gives any other git call.
    body = f'[ "$PWD" != {repo} ] || {{ kill -s {how} "$(cat ~/landing)"; sleep 4; }}; cat'
    git(repo, "config", "filter.slow.smudge", script(home / "slow", body))
    assert spawn("sh", "-c", "echo $$ > ~/landing; exec treeward land x").wait() != 0
    assert tasks() == {} and git(repo, "branch") == "* main"
    assert git(repo, "status", "--porcelain") == "" and (repo / "b").exists()
