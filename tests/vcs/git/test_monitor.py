"""git's own file monitor spares walks, hides nothing from a hand-out, and decides no reset."""

import os
import random
import shutil
import sys

import pytest

from tests.support import commit, git, require_linux, script, treeward, wait_until, write
from tests.support.pool import get, is_running, land, rescued_files, status_of
from treeward.process import table
from treeward.vcs import markers
from treeward.vcs.git.state import status
from treeward.vcs.git.state.tree import Tree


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


def walks(made):
    return [call for call in made if call.startswith("status ") and " -- " not in call]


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


def test_listings_and_a_hand_out_after_real_work_walk_nothing(monitored, calls):
    slot = get()
    commit(slot, {"new/file": "pushed\n"})
    git(slot, "push", "-q", "origin", "HEAD:refs/heads/work")
    write(slot, {"cache/CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55"})
    calls()
    treeward("return", slot)
    assert walks(calls())
    assert status_of(slot)["status"] == "available"
    assert get() == slot
    write(slot, {"README": "edited\n", "src/new": ""})
    assert status_of(slot)["changed_files"] == ["README", "src/new"]
    assert not walks(calls())
    index = open(f"{markers.git_dir_of(str(slot))}/index", "rb").read()  # noqa: SIM115
    assert b"UNTR" not in index
    assert b"FSMN" not in index


@pytest.mark.parametrize("name", ["README", "src/new", "new/deep/file"])
def test_a_hand_out_passes_over_work_in_an_idle_slot(monitored, name):
    slot = idle()
    write(slot, {name: "mine\n"})
    assert get() != slot


@pytest.mark.parametrize("name", [".env", "src/debug.log", "cache/notes"])
def test_a_hand_out_rescues_an_ignored_file(monitored, name):
    slot = idle()
    write(slot, {name: "mine\n"})
    assert get() == slot
    assert rescued_files() == {name: "mine\n"}


@pytest.mark.parametrize("followed", [True, False])
def test_a_folder_that_was_moved_in_hides_nothing(monitored, home, followed):
    slot = idle()
    if not followed:
        git(slot, "fsmonitor--daemon", "stop")
        git(slot, "fsmonitor--daemon", "start")
    (home / "folder").mkdir()
    (home / "folder").rename(slot / "folder")
    assert status_of(slot)["status"] == "available"
    write(slot, {"folder/file": "mine\n"})
    assert get() != slot


def test_a_new_daemon_knows_nothing_of_the_past(monitored):
    slot = idle()
    git(slot, "fsmonitor--daemon", "stop")
    write(slot, {"new": ""})
    git(slot, "fsmonitor--daemon", "start")
    assert status_of(slot)["changed_files"] == ["new"]


def test_rules_outside_the_checkout_and_flags_in_the_index_count(monitored, home):
    slot = get()
    write(slot, {"notes": ""})
    for rules in (monitored / ".git/info/exclude", home / ".config/git/ignore"):
        write(rules.parent, {rules.name: "notes\n"})
        assert status_of(slot)["changed_files"] == []
        rules.unlink()
        assert status_of(slot)["changed_files"] == ["notes"]
    git(slot, "update-index", "--assume-unchanged", "README")
    write(slot, {"README": "hidden\n"})
    for _ in range(2):
        assert status_of(slot)["changed_files"] == ["README", "notes"]


@pytest.mark.parametrize("reason", ["ignored file", "new base"])
def test_a_hand_out_that_resets_looks_at_the_disk(monitored, reason):
    slot = idle()
    edit_unseen(slot, "README")
    if reason == "new base":
        land(monitored, {"README": "two\n"})
    else:
        write(slot, {".env": ""})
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
    slot = idle()
    git(slot, "fsmonitor--daemon", "stop")
    assert "fsmonitor" not in treeward("reap", "--", "treeward", "status").stderr


def test_a_hook_is_no_monitor(monitored, home):
    git(monitored, "config", "core.fsmonitor", script(home / "hook", f"touch {home}/ran"))
    assert not daemons(idle())
    assert not (home / "ran").exists()


def test_with_the_monitor_off_nothing_asks_about_it(newest_git, repo, calls):
    status_of(idle())
    assert not [call for call in calls() if "fsmonitor--daemon" in call or call == "config -z --list"]


@pytest.mark.parametrize("seed", range(3))
def test_a_listing_agrees_with_a_walk_whatever_the_holder_does(monitored, seed):
    slot, chance = get(), random.Random(seed)
    tree = Tree(str(slot), markers.git_dir_of(str(slot)))
    folders = ["src", "a", "a/b", "cache", "src/cache", "c *"]
    names = ["README", *(f"{folder}/{name}" for folder in folders for name in ("x", "y.log"))]

    def move():
        old, new = (slot / chance.choice(folders) for _ in range(2))
        if old.exists() and new.parent.exists() and not new.exists() and old not in new.parents:
            old.rename(new)

    steps = [
        *[lambda: write(slot, {chance.choice(names): str(chance.random())})] * 4,
        lambda: (slot / chance.choice(names)).unlink(missing_ok=True),
        lambda: shutil.rmtree(slot / chance.choice(folders), ignore_errors=True),
        move,
        lambda: git(slot, "add", "-f", chance.choice(names), status=None),
        lambda: git(slot, "add", "-N", chance.choice(names), status=None),
        lambda: git(slot, "rm", "--cached", chance.choice(names), status=None),
        lambda: git(slot, "commit", "-m", "work", status=None),
        lambda: git(slot, "reset", "--soft", "HEAD^", status=None),
        lambda: write(slot, {".gitignore": chance.choice(["cache/\n*.log\n", "a/\n"])}),
    ]
    for _ in range(80):
        chance.choice(steps)()
        seen = status.for_listing(tree)
        true = status.parse(tree.git.run("--no-optional-locks", *status.walk_arguments("all")))
        assert seen.head == true.head
        assert list(map(sorted, seen[2:])) == list(map(sorted, true[2:]))
