"""`doctor --self-test`. Each trial is shown to fail, by breaking what it tries in every process."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import LINUX, contents, require, require_linux, run, treeward, wait_until, write
from treeward.doctor.self_test.trials import TRIALS
from treeward.process import table

ONE_TRIAL = """
import sys
from treeward.doctor.self_test.report import self_test
*_, last = self_test(None, sys.argv[1:])
print(last.status, last.detail)
"""
UNCONFINED = "from treeward.process.platform import landlock; landlock.confine = lambda _: None"
FAULTS = [
    ("lease", "leased again", "identity.liveness = lambda *_: identity.GONE"),
    ("lease", "not freed", "identity.liveness = lambda *_: identity.UNKNOWN"),
    ("rescue", "did not come back", "os.rename = lambda a, b, r=os.rename: r(a, b) or spoil(b, 'naïve')"),
    ("task", "did not reach main", "sys.orig_argv[3:4] == ['land'] and os._exit(0)"),
    ("sync", "not rebased", "sys.orig_argv[2:4] == ['treeward', 'sync'] and os._exit(0)"),
    ("background", "was not kept", "sys.orig_argv[3:4] == ['show'] and os._exit(0)"),
    ("leaks", "outlived reap", "terminate.end_all = lambda *_: terminate.Outcome([], [])"),
    ("leaks", "had not started", "also_end('bystander')"),
    ("in use", "missed a process", "residents.Scan.inside = lambda *_: []"),
    ("in use", "outside the slot", "also_end('bystander')"),
    ("terminal", "cannot be told", "table.read = lambda pid, r=table.read: r(pid) and Process.named(pid, 0)"),
    ("write lock", "cannot be seen", "writers._marked = lambda *_: None"),
    ("write lock", "second writer", "writers._claim = lambda *_: True"),
    ("readonly", "changed the checkout", UNCONFINED),
    ("cloning", "differs", "files.clone = lambda _, copy: not open(copy, 'w').close()"),
    ("cloning", "changed its source", "files.clone = lambda *paths: not os.link(*paths)"),
]
PRELUDE = """
import os, sys
from treeward import files, writers
from treeward.process import identity, residents, table, terminate
from treeward.process.entry import Process

def spoil(path, name):
    if os.path.basename(path) == name:
        os.truncate(path, 0)

def also_end(name):
    '''Only the sleeper of this very trial, which is known by its scratch directory.'''
    word, end_all = f"{os.path.dirname(os.environ['HOME'])}/{name}", terminate.end_all
    sleeper = lambda: [each for each in table.snapshot() if word in table.arguments(each.pid)]
    terminate.end_all = lambda find, *rest: end_all(lambda: find() + sleeper(), *rest)
"""


def is_at_work(home):
    return any(str(home.parent / "tmp") in " ".join(table.arguments(pid)) for pid in table.pids())


def try_with(home, monkeypatch, fault, name):
    write(home, {"faults/sitecustomize.py": PRELUDE + fault})
    monkeypatch.setenv("PYTHONPATH", str(home / "faults"))
    return run(sys.executable, "-c", ONE_TRIAL, name).stdout


def test_it_passes_and_leaves_nothing_whatever_the_user_has_set(repo, home, monkeypatch):
    write(home, {".config/treeward/config.toml": "broken = "})
    for name in ("TREEWARD_ROOT", "XDG_CONFIG_HOME", "GIT_DIR", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(home / ".config"))
    before = contents(home.parent)
    checks = json.loads(treeward("doctor", "--self-test", "--json").stdout)
    assert [each["name"] for each in checks] == ["treeward", "git", "system", *TRIALS]
    unsure = {"cloning", "readonly", *([] if LINUX else ["leaks"])}
    unsure.update([] if shutil.which("tmux") else ["background"])
    assert {each["name"] for each in checks if each["status"] != "ok"} <= unsure
    assert contents(home.parent) == before and not is_at_work(home)


def test_every_trial_has_a_fault():
    assert {name for name, _, _ in FAULTS} == set(TRIALS)


@pytest.mark.parametrize(("name", "words", "fault"), FAULTS, ids=[each[1] for each in FAULTS])
def test_a_trial_fails_when_its_feature_does(home, monkeypatch, name, words, fault):
    if name == "background":
        require("tmux")
    if fault == UNCONFINED:
        require_linux("Landlock")
    said = try_with(home, monkeypatch, fault, name)
    if "cannot deny writes" in said:
        pytest.skip("needs Landlock")
    assert said.startswith("broken") and words in said
    assert os.listdir(home.parent / "tmp") == [] and not is_at_work(home)


def test_a_missing_write_lock_is_a_warning(home, monkeypatch):
    said = try_with(home, monkeypatch, "writers._GET = 9999", "write lock")
    assert said.startswith("warning") and "the pool works, but the guard lets no agent write" in said


def test_a_failure_is_reported_without_the_users_paths(home, monkeypatch):
    (home / "git").write_text('#!/bin/sh\necho "no good in $PWD" >&2; exit 3')
    (home / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    result = treeward("doctor", "--self-test", status=1)
    assert "broken   lease       git exited 3: no good in SCRATCH/Café\n" in result.stdout
    assert str(home) not in result.stdout and "report it as a bug" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(home, spawn, number):
    process = spawn("treeward", "doctor", "--self-test", stdout=subprocess.DEVNULL)
    wait_until(lambda: is_at_work(home))
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert os.listdir(home.parent / "tmp") == [] and not is_at_work(home)
