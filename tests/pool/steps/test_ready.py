import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.pool.steps.support import INSTALL, installed, runs, set_up, step
from tests.support import git, require_linux, treeward, wait_until
from tests.support.pool import get, is_running, land, read_pid, rescues, statuses
from treeward import locks
from treeward.pool import operations
from treeward.pool.steps import ready

# The second run of the step is the helper's.
HANGING = f"[ $(wc -l < ~/runs) != 2 ] || {{ echo $$ > ~/pid; exec sleep 170; }}; {INSTALL}"


@pytest.fixture
def pool(repo, monkeypatch):
    monkeypatch.delenv("TREEWARD_TAGS", raising=False)
    found = operations.SlotPool.at(str(repo), None, print)
    yield Path(found.directory)
    Path(found.directory, ready.WANTED).unlink(missing_ok=True)
    found.create()  # a test that skipped has not
    with ready.stopped(found):
        treeward("status")


def settle(pool):
    wait_until(lambda: not (pool / ready.WANTED).exists())
    locks.wait_for_lock(str(pool / ready.LOCK), 60).release()


def helper_of(pool):
    return json.loads((pool / ready.LOCK).read_text())[3]


def words():
    return [each["status"] for each in statuses()]


def test_idle_slots_are_kept_set_up_at_the_base_within_max_trees(repo, pool):
    set_up(repo, f"keep_ready = 5\nmax_trees = 3\n{step()}")
    first = get()
    settle(pool)
    assert (words(), runs()) == (["leased", "available", "available"], 3)
    moved = land(repo, {"lock": "two"})
    treeward("return", first)
    settle(pool)
    for path in (Path(each["path"]) for each in statuses()):
        assert (git(path, "rev-parse", "HEAD"), installed(path)) == (moved, {"dep/index.js": "two"})
    assert "Preparing" not in treeward("get", "--lease").stderr and rescues() == []


def test_the_helper_outlives_a_run_works_alone_and_may_be_killed(repo, home, pool):
    require_linux("the tags of system programs")
    set_up(repo, f"keep_ready = 1\n{step(HANGING)}")
    waiting = "until [ -s ~/pid ]; do sleep 0.02; done"
    assert "leaked" not in treeward("run", "--", "sh", "-c", waiting).stderr
    installer, helper = read_pid(home / "pid"), helper_of(pool)
    assert is_running(helper) and os.getpriority(os.PRIO_PROCESS, installer) == ready.NICENESS
    assert [get(*flags).parent.name for flags in ((), ("--fresh",))] == ["1", "3"]
    assert helper_of(pool) == helper and is_running(installer)
    os.kill(helper, signal.SIGKILL)
    wait_until(lambda: not is_running(helper))
    path = get()
    assert (path.parent.name, installed(path)) == ("2", {"dep/index.js": "one"})
    assert not is_running(installer)


@pytest.mark.parametrize("command", [("get", "--lease"), ("run", "task", "--", "true")], ids=["get", "task"])
def test_the_helper_gives_up_the_last_slot(repo, home, pool, command):
    require_linux("the tags of system programs")
    set_up(repo, f"keep_ready = 1\nmax_trees = 2\n{step(HANGING)}")
    get()
    installer = read_pid(home / "pid")
    treeward(*command)
    assert not is_running(installer) and words() == ["leased", "leased"]


def test_a_command_waits_for_the_slot_that_the_helper_has_begun(repo, home, pool, spawn):
    held_up = HANGING.replace("exec sleep 170", "until [ -e ~/go ]; do sleep 0.02; done")
    set_up(repo, f"keep_ready = 1\n{step(held_up)}")
    get()
    read_pid(home / "pid")
    (pool / "set-up.seconds").write_text("60")
    waiter = spawn("treeward", "get", "--lease", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "Waiting for slot 2" in waiter.stderr.readline()
    assert get().parent.name == "3"  # one slot serves only one of those who come
    (home / "go").touch()
    path, said = waiter.communicate()
    assert Path(path).parent.name == "2"
    assert "Preparing" not in said


def test_under_a_reaper_the_helper_is_left_for_later(repo, pool):
    set_up(repo, f"keep_ready = 1\n{step()}")
    taken = treeward("reap", "--", "treeward", "get", "--lease")
    assert "leaked" not in taken.stderr and (pool / ready.WANTED).exists()


def test_doctor_reports_a_helper_that_failed(repo, pool):
    set_up(repo, f"keep_ready = 1\n{step('[ $TREEWARD_SLOT = 1 ] || { echo no network; exit 7; }')}")
    get()
    settle(pool)
    assert "failed with status 7" in treeward("doctor", status=None).stdout
    assert "no network" in (pool / ready.LOG).read_text() and words() == ["leased", "available"]
