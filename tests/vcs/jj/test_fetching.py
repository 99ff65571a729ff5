"""A fetch for a jj pool is as bounded, and as sparing, as one for a git pool."""

import subprocess

import pytest

from tests.support import commit, git, treeward, wait_until
from tests.support.pool import get, is_running, read_pid


@pytest.mark.parametrize("hangs_in", ["git", "jj"])
def test_a_hanging_fetch_ends_with_treeward(colocated, silent_ssh, spawn, home, monkeypatch, hangs_in):
    monkeypatch.setenv("STUBBORN", "1")
    git(colocated, "remote", "set-url", "origin", f"stand-in:{home.parent}/origin.git")
    if hangs_in == "jj":  # which fetches too, after git, while git's HEAD has a move that it has not seen
        commit(colocated, {"by-git": "x"})
        ssh = home / "ssh"
        answer_once = f"mkdir {home}/answered && exec git upload-pack {home.parent}/origin.git\n"
        ssh.write_text(ssh.read_text().replace("\n", f"\n{answer_once}", 1))
    process = spawn("treeward", "get", "--lease", stderr=subprocess.DEVNULL)
    pid = read_pid(silent_ssh)
    process.kill()
    process.wait(60)
    wait_until(lambda: not is_running(pid), 10)
    assert (home / "answered").exists() == (hangs_in == "jj")


@pytest.mark.parametrize("by_git", [False, True])
def test_a_fetch_keeps_unpushed_tags(colocated, by_git):
    git(colocated, "config", "fetch.pruneTags", "true")
    git(colocated, "tag", "unpushed")
    if by_git:
        commit(colocated, {"by-git": "x"})
    get()
    assert git(colocated, "tag") == "unpushed"


def test_a_fetch_keeps_unpushed_branches_under_a_mirrors_refspec(colocated):
    git(colocated, "config", "remote.origin.fetch", "+refs/heads/*:refs/heads/*")
    git(colocated, "branch", "unpushed")
    treeward("get", "--lease")
    assert git(colocated, "branch", "--list", "unpushed")
