"""git's own file monitor may answer for a listing. It decides no hand-out and no reset."""

import os
import sys

import pytest

from tests.support import git, require_linux, script, treeward, wait_until
from tests.support.pool import get, is_running, private_directory, rescued_files, status_of
from tests.tasks.support import start, tasks
from treeward.process import table


@pytest.fixture
def monitored(newest_git, repo, home, monkeypatch):
    if sys.platform == "linux":
        require_linux("a filesystem that git will monitor, which the rehearsal's is not")
    if "fsmonitor--daemon" not in git(repo, "version", "--build-options"):
        pytest.skip("this git has no file monitor")
    monkeypatch.delenv("TREEWARD_TAGS", raising=False)
    git(repo, "config", "core.fsmonitor", "true")
    git(repo, "status")
    yield repo
    for place in (repo, *home.glob(".treeward/*/*/app")):
        git(place, "fsmonitor--daemon", "stop", status=None)


@pytest.fixture
def calls(home, monkeypatch):
    """Gives the git calls that were made since it was last asked."""
    log = home / "trace"
    monkeypatch.setenv("GIT_TRACE", str(log))

    def since():
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return [line.partition("built-in: git ")[2] for line in lines if "built-in: git " in line]

    return since


def idle():
    slot = get()
    treeward("return", slot)
    return slot


def daemons(slot):
    return [pid for pid in table.pids() if table.variable(pid, "GIT_WORK_TREE") == str(slot)]


def edit_unseen(slot, name):
    """The kernel reports a write only to the folder that it was made through."""
    link = slot.parent / "link"
    os.link(slot / name, link)
    treeward("status")
    link.write_text("unseen\n")


def test_a_listing_lets_git_ask_the_monitor_and_leaves_the_index_alone(monitored, home, monkeypatch):
    slot = start("x", "git status; echo edited > README; echo > new")
    index = private_directory(slot) / "index"
    before = index.read_bytes()
    monkeypatch.setenv("GIT_TRACE_FSMONITOR", str(home / "trace"))
    assert tasks()["x"]["files"] == 2
    assert "refresh fsmonitor" in (home / "trace").read_text()
    assert index.read_bytes() == before


def test_a_hand_out_looks_at_the_disk(monitored):
    slot = idle()
    edit_unseen(slot, "README")
    assert get() != slot
    assert (slot / "README").read_text() == "unseen\n"


def test_a_return_looks_at_the_disk(monitored):
    slot = get()
    edit_unseen(slot, "README")
    treeward("return", "--force", slot)
    assert rescued_files() == {"README": "unseen\n"}


def test_the_daemon_is_nobodys_process_and_ends_with_its_slot(monitored):
    said = treeward("run", "--", "git", "status").stderr
    assert "fsmonitor" not in said
    assert "Spared" not in said
    slot = idle()
    (pid,) = daemons(slot)
    assert table.variable(pid, "TREEWARD_WORKER") is None
    assert status_of(slot)["status"] == "available"
    treeward("destroy", "--yes", slot)
    wait_until(lambda: not is_running(pid), timeout=20)


def test_a_listing_inside_a_run_starts_no_daemon(monitored):
    slot = start("x")
    git(slot, "fsmonitor--daemon", "stop")
    assert "fsmonitor" not in treeward("reap", "--", "treeward", "list").stderr


def test_a_hook_is_no_monitor(monitored, home):
    git(monitored, "config", "core.fsmonitor", script(home / "hook", f"touch {home}/ran"))
    assert not daemons(idle())
    assert not (home / "ran").exists()


def test_with_the_monitor_off_nothing_asks_about_it(newest_git, repo, calls):
    status_of(idle())
    assert not [call for call in calls() if "fsmonitor--daemon" in call or call == "config -z --list"]
