"""A task is run in the same way from the command line and from Python, wherever its worktree is."""

import os
import signal
import sys

import pytest

import treeward as api
from tests.support import script, treeward
from tests.support.pool import configure_user, is_running, read_pid
from tests.tasks.support import committing, subjects, tasks


@pytest.fixture(params=["command line", "python", "python, under worktree_path"])
def run_task(request, repo, monkeypatch):
    if "worktree_path" in request.param:
        monkeypatch.setenv("TREEWARD_WORKTREE_PATH", "{repo_parent}/trees/{repo}-{slot}")
    if request.param == "command line":
        return lambda name, *command: treeward("run", name, "--", *command, status=None).returncode
    return lambda name, *command: api.Tasks(repo).run(name, list(map(str, command)))


def test_a_spared_program_outlives_the_run_and_no_other_does(run_task, home):
    configure_user(home, 'spare = ["kept"]')
    os.symlink(sys.executable, home / "kept")
    waiting = (
        "import os, sys, time; print(os.getpid(), file=open(sys.argv[1], 'w'), flush=True); time.sleep(100)"
    )
    each = '$name -ISc "$0" ${name##*/}.pid >/dev/null 2>&1 &'
    starting = f"cd; for name in ./kept {sys.executable}; do {each} done"
    ready = "until [ $(cat *.pid 2>/dev/null | wc -l) = 2 ]; do sleep 0.01; done"
    assert run_task("x", "sh", "-c", f"{starting}; {ready}", waiting) == 0
    kept, other = (read_pid(home / f"{name}.pid") for name in ("kept", os.path.basename(sys.executable)))
    try:
        assert (is_running(kept), is_running(other)) == (True, False)
    finally:
        if is_running(kept):
            os.kill(kept, signal.SIGKILL)


def test_the_agent_is_recorded_and_its_status_passed_on(run_task, home):
    assert run_task("x", script(home / "bin/opencode", "exit 7")) == 7
    assert [tasks()["x"][key] for key in ("agent", "state")] == ["opencode", "stopped"]


def test_a_task_is_gone_on_with_after_parking_and_lands(run_task, repo):
    assert run_task("x", "sh", "-c", 'echo "$TREEWARD_TASK" > new') == 0
    treeward("park", "x")
    assert run_task("x", "sh", "-ec", f"grep -q x new; rm new; {committing('a')}") == 0
    treeward("land", "x")
    assert subjects(repo) == ["Change a"]
