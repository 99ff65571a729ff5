"""The module that other extensions import to see a worktree's writer."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.agents.pi.driver import EXTENSION
from tests.support import ROOT, git, require, run, treeward, write
from tests.support.agents import NODE, program
from treeward import writers
from treeward.interop import pi_session_mode

CONSUMER = """
import { probeWorktreeLeaseOccupancy } from "@flurdy/pi-session-mode/lease-observer";
const asked = JSON.parse(process.argv[2]);
console.log(JSON.stringify(await Promise.all(asked.map((each) => probeWorktreeLeaseOccupancy(...each)))));
"""


@pytest.fixture(params=["the repository", "the copy that setup makes"])
def probe(request, home):
    program("pi")
    if request.param != "the repository":
        treeward("setup", "pi")
    write(home, {"consumer/probe.mjs": CONSUMER})
    (scope := home / "consumer/node_modules/@flurdy").mkdir(parents=True)
    (scope / "pi-session-mode").symlink_to(ROOT if request.param == "the repository" else home / EXTENSION)

    def ask(*calls):
        result = run(NODE, home / "consumer/probe.mjs", json.dumps(calls, default=str))
        assert result.stderr == ""
        return json.loads(result.stdout)

    return ask


def kinds(answers):
    return [answer["kind"] for answer in answers]


def test_it_sees_a_writer_of_any_host_but_not_itself(probe, repo, home):
    git(repo, "worktree", "add", "-q", linked := repo / "linked")
    (home / "link").symlink_to(repo / "src")
    grant = writers.WriterLock(str(linked / "README"), "a grant", os.getpid(), file=True)
    lock = writers.WriterLock(str(repo), "a neighbour", os.getpid())
    answers = probe([home / "link"], [repo, {"selfPid": os.getpid()}], [linked], [home], [home / "gone"])
    assert answers[:3] == [
        {"kind": "held", "root": str(repo)},
        {"kind": "free", "root": str(repo)},
        {"kind": "free", "root": str(linked)},
    ]
    assert kinds(answers[3:]) == ["unavailable"] * 2 and "not inside a worktree" in answers[3]["reason"]
    lock.release()
    grant.release()
    assert kinds(probe([repo])) == ["free"] and not list(Path(os.environ["XDG_RUNTIME_DIR"]).iterdir())


@pytest.mark.parametrize("probe", ["the repository"], indirect=True)
def test_it_sees_pi_session_modes_lock_and_not_its_leftovers(probe, repo, spawn, home):
    pi_session_mode.take(str(repo), "over", os.getpid()).release()
    assert kinds(probe([repo])) == ["free"]
    [lock] = Path(os.environ["XDG_RUNTIME_DIR"]).glob("*/*.lock")
    holder = spawn(require("flock"), "-F", lock, "sh", "-c", "echo; exec sleep 100", stdout=subprocess.PIPE)
    holder.stdout.readline()
    answers = probe([repo], [repo, {"selfPid": os.getpid()}], [repo, {"runtimeDir": home}])
    assert kinds(answers) == ["held", "free", "free"]
