import fcntl
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import commit, git, require, script, treeward, wait_until, write
from tests.support.pool import Holder, assert_clean, configure, configure_user, get, get_json, land, statuses


def at_once(count, *arguments):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: treeward(*arguments, status=None), range(count)))


@pytest.mark.parametrize("slot", ["not made", "idle", "a dead holder's"])
def test_of_six_takers_of_one_slot_exactly_one_wins(repo, spawn, slot):
    configure(repo, "max_trees = 1")
    if slot == "idle":
        treeward("return", get())
    elif slot != "not made":
        Holder(spawn).die()
    results = at_once(6, "get", "--lease")
    assert sorted(result.returncode for result in results) == [0, 1, 1, 1, 1, 1]
    assert all("all 1 worktrees are in use" in result.stderr for result in results if result.returncode)


def test_sixteen_gets_after_origin_moved_all_succeed_and_share_fetches(repo):
    git(repo.parent, "clone", "-q", "origin.git", "other")
    moved = land(repo.parent / "other", {"README": "two\n"})
    log = repo.parent / "fetches"
    git(repo, "config", "remote.origin.uploadpack", f"echo >> {log}; sleep 1; git-upload-pack")
    results = at_once(16, "get", "--lease", "--json")
    assert [result.stderr for result in results if result.returncode] == []
    leases = [json.loads(result.stdout) for result in results]
    assert len({lease["path"] for lease in leases}) == len({lease["port"] for lease in leases}) == 16
    for lease in leases:
        assert_clean(Path(lease["path"]), moved)
    assert len(log.read_text()) < 16


def test_parallel_branches_need_no_config_lock(repo):
    (repo / ".git/config.lock").touch()
    with ThreadPoolExecutor(6) as threads:
        paths = list(threads.map(lambda number: get("-b", f"task-{number}"), range(6)))
    assert [git(path, "branch", "--show-current") for path in paths] == [f"task-{n}" for n in range(6)]


def test_one_branch_goes_to_one_slot(repo):
    assert sorted(result.returncode for result in at_once(4, "get", "--lease", "-b", "task")) == [0, 1, 1, 1]


def test_a_slow_setup_holds_up_nobody(repo, home, spawn):
    os.mkfifo(repo.parent / "gate")
    hook = f"test $TREEWARD_SLOT != 1 || {{ touch {repo.parent}/waiting; cat {repo.parent}/gate; }}"
    configure_user(home, f'[hooks]\npost_create = ["{hook}"]')
    slow = spawn("treeward", "get", "--lease", stdout=subprocess.DEVNULL)
    wait_until((repo.parent / "waiting").exists)
    treeward("return", get())
    assert [each["status"] for each in statuses()] == ["leased", "available"]
    (repo.parent / "gate").write_text("")
    assert slow.wait(60) == 0


def test_another_commands_git_calls_are_not_residents(repo, spawn):
    path = get()
    treeward("return", path)
    os.mkfifo(repo.parent / "gate")
    stall = f'case "$*" in *status*) cd {path}; touch {repo.parent}/waiting; cat {repo.parent}/gate;; esac'
    script(repo.parent / "shim/git", f'{stall}\nexec {require("git")} "$@"')
    looking = spawn(
        "treeward", "status", env={**os.environ, "PATH": f"{repo.parent}/shim:{os.environ['PATH']}"}
    )
    wait_until((repo.parent / "waiting").exists)
    assert get() == path
    assert "Ended" not in treeward("return", path).stderr
    (repo.parent / "gate").write_text("")
    assert looking.wait(60) == 0


def test_cleanup_never_takes_a_slot_that_is_being_leased(repo):
    def work(number):
        path = get("--no-fetch")
        write(path, {"mine": str(number)})
        assert (path / "mine").read_text() == str(number)
        (path / "mine").unlink()
        treeward("return", path)

    with ThreadPoolExecutor(3) as threads:
        pending = [threads.submit(work, number) for number in range(9)]
        while not all(each.done() for each in pending):
            treeward("prune", "--yes")
    assert [each.exception() for each in pending] == [None] * 9


def test_a_return_that_had_to_wait_leaves_the_next_holder_alone(repo, spawn):
    path = get()
    with open(path.parent / "treeward-slot.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # An audit hook tells when the command has begun to wait.
        code = "import sys; sys.addaudithook(lambda event, _: event == 'fcntl.flock' and print(flush=True))"
        write(repo.parent, {"spy/sitecustomize.py": code})
        spying = {"env": {**os.environ, "PYTHONPATH": str(repo.parent / "spy")}, "stdout": subprocess.PIPE}
        late = spawn("treeward", "return", "--force", path, **spying)
        late.stdout.readline()
        late.send_signal(signal.SIGSTOP)
    treeward("return", path)
    assert get() == path
    write(path, {"next": "holder"})
    late.send_signal(signal.SIGCONT)
    assert late.wait(60) == 0 and (path / "next").exists()


def waiter(spawn, label, *flags):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = spawn("treeward", "get", "--lease", "--wait", "120", "--lease-holder", label, *flags, **pipes)
    assert "Waiting" in process.stderr.readline()
    return process


def test_waiters_are_served_in_order_and_a_dead_one_is_passed_over(repo, spawn):
    configure(repo, "max_trees = 1")
    path = get()
    waiters = {label: waiter(spawn, label) for label in "abcd"}
    waiters.pop("b").kill()
    for label, process in waiters.items():
        treeward("return", path)
        treeward("get", "--lease", status=1)
        assert process.wait(60) == 0
        assert statuses()[0]["lease_holder"] == label


def test_a_waiter_gets_a_dead_holders_slot(repo, spawn):
    configure(repo, "max_trees = 1")
    holder = Holder(spawn)
    waiting = waiter(spawn, "next")
    holder.die()
    assert waiting.stdout.readline() == f"{holder.path}\n"


def test_a_wait_ends(repo):
    configure(repo, "max_trees = 1")
    get()
    assert "all 1 worktrees are in use" in treeward("get", "--lease", "--wait", "0.2", status=1).stderr
    for bad in ("-1", "nan", "soon"):
        assert "number of seconds" in treeward("get", "--lease", f"--wait={bad}", status=1).stderr


def test_resume_gives_the_same_slot_untouched(repo, spawn):
    holder = Holder(spawn, "--lease-holder", "A", "-b", "task")
    made = commit(holder.path, {"work": "x"})
    git(holder.path, "push", "-q", "origin", "task")
    write(holder.path, {"note": "y"})
    holder.die()
    resumed = get_json("--resume", "--lease-holder", "A", "-b", "task")
    assert (resumed["path"], resumed["resumed"]) == (str(holder.path), True)
    assert statuses()[0]["lease_id"] == holder.lease["lease_id"]
    assert git(holder.path, "rev-parse", "HEAD") == made and (holder.path / "note").exists()
    assert "--lease-holder" in treeward("get", "--lease", "--resume", status=1).stderr


def test_resume_refuses_another_branch_or_base(repo):
    git(repo, "branch", "develop")
    resume = ("--resume", "--lease-holder", "A")
    path = get(*resume, "--branch", "task", "--base", "main")
    git(path, "switch", "-qc", "side")
    for flag, value in (("--branch", "other"), ("--base", "develop")):
        assert f"leave out {flag}" in treeward("get", "--lease", *resume, flag, value, status=1).stderr
    for flags in ([], ["--branch", "side"], ["--branch", "task", "--base", "main"]):
        assert get(*resume, *flags) == path
    assert git(path, "branch", "--show-current") == "side" and len(statuses()) == 1


def test_resumes_at_once_share_one_slot(repo):
    results = at_once(4, "get", "--lease", "--resume", "--lease-holder", "A")
    assert {result.stdout for result in results} == {statuses()[0]["path"] + "\n"}


def test_resume_fails_if_the_slot_is_gone(repo):
    get("--lease-holder", "A").rename(repo.parent / "away")
    assert "is gone" in treeward("get", "--lease", "--resume", "--lease-holder", "A", status=1).stderr


def test_a_branch_that_was_taken_during_a_wait_is_refused(repo, spawn):
    configure(repo, "max_trees = 1")
    path = get()
    waiting = waiter(spawn, "late", "-b", "task")
    git(repo, "switch", "-qc", "task")
    treeward("return", path)
    assert waiting.wait(60) == 1 and "is checked out in" in waiting.stderr.read()
    assert statuses()[0]["status"] == "available" and git(repo, "rev-parse", "--verify", "task")
