"""Many background tasks behind one limit. With SOAK there are 30, and some are stopped or killed."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.background.support import end_servers, heard, install_stand_in, is_gone, run_of, server_of
from tests.faults.invariants import SOAK
from tests.support import require, treeward
from tests.support.pool import configure_user
from tests.tasks.support import tasks

COUNT, LIMIT = (30, 4) if SOAK else (5, 2)
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_no_more_tasks_work_than_the_limit_and_each_gets_its_prompts_once(repo, home, monkeypatch):
    require("tmux")
    monkeypatch.setenv("PATH", install_stand_in(home))
    configure_user(home, f"max_working = {LIMIT}\nmax_trees = {COUNT}")
    names = [f"task{number}" for number in range(COUNT)]
    try:
        with ThreadPoolExecutor(6) as threads:
            list(
                threads.map(lambda name: treeward("run", name, "-d", "--no-fetch", "-p", "until ~/go"), names)
            )
        states = {name: each["state"] for name, each in tasks().items()}
        assert sorted(states.values()) == ["queued"] * (COUNT - LIMIT) + ["working"] * LIMIT
        servers = [server_of(run_of(name).socket) for name in names]
        killed, stopped, *rest = sorted(names, key=lambda name: states[name] == "queued")
        for name in rest:
            treeward("send", name, f"sh sleep 0.2; echo {name} > file")
        os.kill(run_of(killed).holder.pid, signal.SIGKILL)
        treeward("stop", stopped)
        (home / "go").touch()
        treeward("wait", *rest, timeout=800)

        for name in rest:
            assert heard("prompt", name) == ["until ~/go", f"sh sleep 0.2; echo {name} > file"]
        working, most = set(), 0
        for note in map(json.loads, (home / "heard").read_text().splitlines()):
            if "started" in note and note["task"] in rest:
                working.add(note["task"])
            elif note.get("finished", "").startswith("sh"):
                working.remove(note["task"])
            most = max(most, len(working))
        assert most == LIMIT
        assert [name for name, each in tasks().items() if each["outcome"] != "done"] in (
            [killed, stopped],
            [stopped, killed],
        )
        treeward("return", "--all", "--force")
        assert all(map(is_gone, servers)) and not list(home.glob(".treeward/*/*/treeward-agents"))
    finally:
        end_servers(home)
