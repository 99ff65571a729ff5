import fcntl
import hashlib
import json
import os
import subprocess
import sys

import pytest

from tests.guard.host import state
from tests.support import git, require, run, treeward, wait_until
from treeward import writers
from treeward.errors import TreewardError
from treeward.guard.write_locks import WriteLock, Writer

HOLDER = Writer("Test", "abc", 4321)


def pi_lock(path, prefix=""):
    directory = f"{os.environ['XDG_RUNTIME_DIR']}/pi-session-guard-{os.getuid()}"
    os.makedirs(directory, exist_ok=True)
    return f"{directory}/{prefix}{hashlib.sha256(str(path).encode()).hexdigest()}"


def test_a_writer_is_seen_from_any_path_and_any_environment(repo, home):
    (home / "link").symlink_to(repo)
    elsewhere = {"PATH": os.environ["PATH"], "HOME": str(home / "other"), "TMPDIR": "/nowhere"}
    with WriteLock(str(repo), HOLDER):
        assert (
            treeward("guard", "who", home / "link/src/new").stdout == "held by Test session abc (pid 4321)\n"
        )
        seen = json.loads(treeward("guard", "who", "--json", env=elsewhere).stdout)
        assert seen == {"root": str(repo), "state": "held", "holder": "an agent (pid 4321)"}
    assert treeward("guard", "who").stdout == "free\n"


def test_observing_creates_nothing(repo, home):
    before = sorted(home.parent.rglob("*"))
    assert (state(repo), writers.observe(str(home / "missing")).state) == ("free", "free")
    assert sorted(home.parent.rglob("*")) == before


def test_a_root_that_cannot_be_opened_is_unavailable(home):
    (home / "loop").symlink_to("loop")
    assert writers.observe(str(home / "loop")).state == "unavailable"


def test_a_path_outside_git_has_no_writer_to_observe(home):
    (home / ".git").mkdir()  # as a sandbox leaves it
    with pytest.raises(TreewardError, match="not inside a worktree"):
        writers.who_writes(home / "file")


def test_linked_and_nested_worktrees_have_locks_of_their_own(repo):
    git(repo, "worktree", "add", "-q", "--detach", "../linked")
    git(repo, "init", "-q", "nested")
    with WriteLock(str(repo), HOLDER):
        assert [state(repo / path) for path in ("src", "../linked", "nested/file")] == [
            "held",
            "free",
            "free",
        ]


def test_racing_writers_never_overlap(repo, spawn):
    program = """import os, sys
from treeward import writers
wins = 0
while wins < 150:
    try:
        lock = writers.WriterLock(sys.argv[1], "racer", os.getpid())
    except writers.Contended:
        continue
    os.mkdir("inside")
    os.sched_yield()
    os.rmdir("inside")
    lock.release()
    wins += 1
"""
    racers = [spawn(sys.executable, "-c", program, repo) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]


def test_a_claimant_in_mid_claim_keeps_another_out(repo):
    descriptor = os.open(repo, os.O_RDONLY)
    assert writers._claim(descriptor, 0)
    with pytest.raises(writers.Contended):
        WriteLock(str(repo), HOLDER)
    os.close(descriptor)


def test_the_writer_can_still_flock_its_own_directory(repo):
    with WriteLock(str(repo), HOLDER):
        run(require("flock"), "-n", repo, "true")


@pytest.mark.parametrize("file", [False, True])
def test_pi_session_mode_is_kept_out(repo, home, file):
    path = home / "notes" if file else repo
    stem = pi_lock(path, "file-" * file)
    with WriteLock(str(path), HOLDER, file=file):
        run(require("flock"), "-n", "-E", "75", f"{stem}.lock", "true", status=75)
        with open(f"{stem}.json") as metadata:
            assert json.load(metadata).keys() == {"file" if file else "root", *PI_KEYS}
    run("flock", "-n", f"{stem}.lock", "true")


PI_KEYS = ("pid", "parentPid", "sessionId", "startedAt")


def test_pi_session_mode_keeps_us_out(repo, spawn):
    stem = pi_lock(repo)
    with open(f"{stem}.json", "w") as metadata:
        json.dump({"sessionId": "pi-1", "parentPid": 77}, metadata)
    holder = spawn(require("flock"), "--no-fork", f"{stem}.lock", "cat", stdin=subprocess.PIPE)
    wait_until(lambda: state(repo) == "held")
    with pytest.raises(writers.Contended, match=r"Pi session pi-1 \(pid 77\)"):
        WriteLock(str(repo), HOLDER)
    holder.stdin.close()
    holder.wait()
    assert state(repo) == "free"
    with WriteLock(str(repo), HOLDER), open(f"{stem}.lock") as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
