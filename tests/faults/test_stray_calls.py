"""Ctrl-C at the instant that git starts, which a signal from outside only rarely hits."""

import os
import signal
import subprocess

import pytest

from tests.faults.invariants import assert_in_order
from tests.support import git, require, script, wait_until
from tests.support.pool import is_running, statuses
from treeward import Pool


@pytest.mark.parametrize("word", ["read-tree", "update-ref"])
def test_no_git_runs_on_after_an_interrupted_get_has_tidied_up(repo, home, monkeypatch, word):
    tidied = home / "tidied"
    hold = (
        f'case " $* " in *" {word} "*) mkdir {home}/held && until [ -e {tidied} ]; do sleep 0.01; done; esac'
    )
    script(home / "bin/git", f'{hold}\nexec {require("git")} "$@"')
    monkeypatch.setenv("PATH", f"{home}/bin{os.pathsep}{os.environ['PATH']}")
    start, interrupted = subprocess.Popen, []

    def start_and_interrupt(argv, **options):
        process = start(argv, **options)
        if word in argv and not interrupted:
            interrupted.append(process)
            wait_until((home / "held").exists)
            signal.raise_signal(signal.SIGINT)
        return process

    monkeypatch.setattr(subprocess, "Popen", start_and_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            Pool(repo).lease(branch="task")
        assert not is_running(interrupted[0].pid)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
        tidied.touch()
    assert_in_order(repo, home, statuses())
    assert git(repo, "branch", "--list", "task") == ""
