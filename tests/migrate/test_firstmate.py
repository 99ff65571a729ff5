"""Each way in which firstmate, treehouse's largest client, calls the `treehouse` command."""

import fcntl
import json
import re
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.migrate.pools import passes_layout_test
from tests.support import commit, git, require, run, treeward, wait_until, write
from tests.support.pool import (
    assert_clean,
    is_running,
    read_pid,
    rescued_files,
    rescues,
    start_ready,
    status_of,
)


@pytest.fixture(autouse=True)
def command(bin_directory):
    treeward("setup", "treehouse")


def treehouse(*arguments, **options):
    return run("treehouse", *arguments, **options)


def lease(holder="home"):
    return Path(treehouse("get", "--lease", "--lease-holder", holder).stdout.removesuffix("\n"))


class Pane:
    """A shell in a tmux server of its own."""

    def __init__(self, socket, directory):
        self.socket, self.directory = socket, directory
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 200, "-c", directory, "/bin/sh")

    def tmux(self, *arguments, **options):
        return run("tmux", "-S", self.socket, *arguments, **options).stdout.rstrip("\n")

    def type(self, line):
        self.tmux("send-keys", line, "Enter")

    def path(self):
        return Path(self.tmux("display-message", "-p", "#{pane_current_path}") or self.directory)

    def get(self):
        """Type the command, and take the first other directory that the pane reports for the slot."""
        self.type(f"treehouse get; echo $? > {self.directory.parent}/ended")
        return wait_until(lambda: (path := self.path()) != self.directory and path)

    def ending(self):
        status = read_pid(self.directory.parent / "ended")
        (self.directory.parent / "ended").unlink()
        screen = self.tmux("capture-pane", "-p")
        assert "Traceback" not in screen, screen
        return status


@pytest.fixture
def pane(repo, monkeypatch):
    require("tmux")
    monkeypatch.setenv("SHELL", require("bash"))
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path has a small limit
        opened = Pane(f"{short}/tmux", repo)
        yield opened
        opened.tmux("kill-server", status=None)


def test_1_the_command_is_on_path(bin_directory):
    assert run("sh", "-c", "command -v treehouse").stdout == f"{bin_directory}/treehouse\n"


def test_2_help_has_the_lease_flag_as_a_whole_token():
    assert re.search(r"(?<![\w-])--lease(?![\w-])", treehouse("get", "--help").stdout)


def test_3_get_typed_into_a_pane_opens_a_shell_in_a_clean_slot(pane, repo):
    slot = pane.get()
    assert git(slot, "rev-parse", "--show-toplevel") == str(slot) and (slot / ".git").is_file()
    assert_clean(slot, git(repo, "rev-parse", "origin/main"))
    assert passes_layout_test(slot, repo)
    pane.type(f"pwd -P > {repo.parent}/where; echo $$ > {repo.parent}/shell")
    assert is_running(read_pid(repo.parent / "shell"))
    assert (repo.parent / "where").read_text() == f"{slot}\n"
    assert pane.path() == slot and status_of(slot)["status"] == "in-use"
    pane.type("exit")
    assert pane.ending() == 0 and status_of(slot)["status"] == "available"


def test_4_a_lease_prints_only_its_path_and_outlasts_every_process(repo):
    printed = run("sh", "-c", 'treehouse get --lease --lease-holder "$0"; true', "mate 1").stdout
    (status,) = json.loads(treehouse("status", "--json").stdout)
    assert (printed, status["status"], status["lease_holder"]) == (f"{status['path']}\n", "leased", "mate 1")
    assert str(lease()) != status["path"]


def test_5_a_home_is_rolled_back_by_its_physical_path(repo, home, monkeypatch):
    (home.parent / "link").symlink_to(home)
    monkeypatch.setenv("HOME", str(home.parent / "link"))
    path = lease()
    write(path, {"half-seeded": ""})
    physical = run("sh", "-c", "pwd -P", cwd=path).stdout.removesuffix("\n")
    assert treehouse("return", "--force", physical).stdout == ""
    assert status_of(path)["status"] == "available"


def abandon_task(slot):
    """Leave what firstmate's teardown leaves: changes, and commits whose branch is deleted."""
    git(slot, "switch", "-qc", "task")
    work = commit(slot, {"feature": "done\n"})
    write(slot, {"README": "edited\n", "scratch": "new\n"})
    git(slot, "switch", "-q", "--detach")
    git(slot, "branch", "-qD", "task")
    return work


def assert_torn_down(slot, repo, work):
    assert_clean(slot, git(repo, "rev-parse", "origin/main"))
    assert status_of(slot)["status"] == "available"
    assert git(repo, "for-each-ref", "--contains", work, "refs/treeward")
    assert rescued_files() == {"README": "edited\n", "scratch": "new\n"}


def test_6_teardown_of_an_unleased_slot_with_work_and_a_straggler(repo, spawn):
    slot = lease()
    treehouse("return", slot)
    work = abandon_task(slot)
    straggler = start_ready(spawn, "echo; exec sleep 600", cwd=slot, start_new_session=True)
    treehouse("return", "--force", slot)
    assert not is_running(straggler.pid)
    assert_torn_down(slot, repo, work)


@pytest.mark.parametrize("moment", ["shell alive", "shell just killed", "prompt shown"])
def test_6_teardown_races_the_panes_waking_get(pane, repo, moment):
    slot = pane.get()
    pane.type(f"echo $$ > {repo.parent}/shell")
    shell = read_pid(repo.parent / "shell")
    work = abandon_task(slot)
    if moment != "shell alive":
        pane.type("kill -KILL $$")
    if moment == "prompt shown":
        wait_until(lambda: "[Y/n]" in pane.tmux("capture-pane", "-p"))
    treehouse("return", "--force", slot)
    assert not is_running(shell)
    assert_torn_down(slot, repo, work)
    # Whatever the pane's `get` is told now, the slot is the next task's.
    assert lease("next task") == slot
    write(slot, {"next": "mine\n"})
    pane.type("y")
    assert pane.ending() == 0
    assert (slot / "next").exists() and status_of(slot)["lease_holder"] == "next task"


def test_6_teardown_and_the_panes_get_both_return_a_clean_slot(pane, repo, spawn):
    slot = pane.get()
    work = commit(slot, {"feature": "done\n"})
    # Both queue at the slot's lock, so that they start their returns together.
    with open(slot.parent / "treeward-slot.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pane.type("kill -KILL $$")
        wait_until(lambda: pane.path() == repo)
        teardown = spawn("treehouse", "return", "--force", slot)
        wait_until(lambda: psutil.Process(teardown.pid).status() == psutil.STATUS_SLEEPING)
    assert (teardown.wait(), pane.ending()) == (0, 0)
    assert_clean(slot, git(repo, "rev-parse", "origin/main"))
    assert len(rescues()) == 1 and git(repo, "for-each-ref", "--contains", work, "refs/treeward")


def test_6_a_held_index_lock_fails_in_gits_words_and_a_retry_succeeds(repo, spawn):
    slot = lease()
    write(slot, {"README": "edited\n"})
    lock = Path(git(slot, "rev-parse", "--absolute-git-dir"), "index.lock")
    with open(lock, "w") as held:
        owner = spawn("sleep", 600, stdout=held, stderr=subprocess.DEVNULL)
    failure = treehouse("return", "--force", slot, status=1).stderr
    assert re.search(r"""Unable to create ['"].*index\.lock['"]: File exists""", failure)
    owner.kill()
    owner.wait()
    treehouse("return", "--force", slot)
    assert rescued_files() == {"README": "edited\n"}


def test_7_the_layout_holds_and_a_file_beside_the_checkout_survives(repo):
    slot, other = lease(), lease()
    assert passes_layout_test(slot, repo) and slot.parent != other.parent
    assert json.loads((slot.parents[1] / "treehouse-state.json").read_text())["version"] > 4
    assert f"worktree {slot}" in git(repo, "worktree", "list", "--porcelain").splitlines()
    write(slot.parent, {".fm-slot-owner": "task=1\nhome=/h\n", ".fm-slot-owner.tmp.1": ""})
    treehouse("return", "--force", slot)
    assert lease() == slot and (slot.parent / ".fm-slot-owner").read_text() == "task=1\nhome=/h\n"
