"""Machines that lack pidfds, links, or the part of /proc that is not about processes."""

import json
import os
import sys

import pytest

from tests.support import git, require_linux, require_pid_namespace, run, seccomp, treeward
from tests.support.pool import get, is_running, read_pid, start_ready, status_of
from treeward import locks
from treeward.interop import pi_session_mode

PIDFD = "pidfd_open,pidfd_send_signal"
LINKS = "link,linkat,symlink,symlinkat"
LIFE_OF_A_TASK = """
treeward run x -- sh -ec 'echo x > a; git add a; git commit -qm a; echo edit > notes; sleep 170 &'
treeward park x
treeward land x -m notes
"""


def refusing(error, calls):
    require_linux("seccomp")
    if os.uname().machine not in seccomp.NUMBERS:
        pytest.skip("the numbers of this processor's system calls are not known")
    return sys.executable, "-IS", seccomp.__file__, error, calls


def with_only_processes():
    script = 'mount -t proc -o subset=pid proc /proc && test ! -e /proc/sys && "$@"'
    return *require_pid_namespace(), "sh", "-c", script, "sh"


@pytest.mark.parametrize("error", ["ENOSYS", "EPERM"])
def test_leaks_are_ended_without_pidfds(home, error):
    script = f"sleep 20 >&- 2>&- & echo $! > {home}/pid"
    said = run(*refusing(error, PIDFD), "treeward", "reap", "--", "sh", "-c", script).stderr
    assert not is_running(read_pid(home / "pid")) and "could not end" not in said


@pytest.mark.parametrize("error", ["ENOSYS", "EPERM"])
def test_return_ends_what_is_in_the_slot_without_pidfds(repo, spawn, error):
    prefix, path = refusing(error, PIDFD), get()
    inside, bystander = (start_ready(spawn, "echo; exec sleep 170", cwd=each) for each in (path, repo))
    run(*prefix, "treeward", "return", path)
    assert inside.poll() is not None and bystander.poll() is None
    assert "absent: a process's start time" in run(*prefix, "treeward", "doctor").stdout


def test_a_pid_that_has_changed_hands_is_not_signalled_without_pidfds(spawn):
    other = spawn("sleep", "170")
    code = "from treeward.process import table; import sys; found = table.read(int(sys.argv[1]))\n"
    code += "found.start -= 1; print(table.send(found, 9))"
    assert run(*refusing("ENOSYS", PIDFD), sys.executable, "-c", code, other.pid).stdout == "False\n"
    assert other.poll() is None


@pytest.mark.parametrize("error", ["EPERM", "EOPNOTSUPP"])
def test_slots_work_without_links(repo, error):
    taking = (*refusing(error, LINKS), "treeward", "get", "--lease", "--json")
    one, two = (json.loads(run(*taking).stdout) for _ in range(2))
    assert one["port"] != two["port"]
    assert git(repo, "worktree", "list", "--porcelain").count("locked leased from treeward") == 2
    run(*refusing(error, LINKS), "treeward", "return", one["path"])
    assert status_of(one["path"])["status"] == "available"
    assert git(repo, "worktree", "list", "--porcelain").count("locked") == 1


def test_a_users_lock_is_kept_without_links(repo):
    prefix, path = refusing("EPERM", LINKS), get()
    treeward("return", path)
    git(repo, "worktree", "lock", "--reason", "mine", path)
    run(*prefix, "treeward", "lease", path)
    assert "locked mine" in git(repo, "worktree", "list", "--porcelain")


@pytest.mark.parametrize(
    "machine", [lambda: refusing("EPERM", LINKS), with_only_processes], ids=["links", "proc"]
)
def test_a_task_is_run_parked_and_landed(repo, machine):
    run(*machine(), "sh", "-ec", LIFE_OF_A_TASK + "treeward doctor")
    assert (repo / "notes").read_text() == "edit\n"


def test_pi_session_modes_lock_is_seen_without_the_table_of_locks(repo):
    asking = (
        *with_only_processes(),
        sys.executable,
        "-c",
        "import treeward; print(treeward.who_writes().state)",
    )
    os.makedirs(os.path.dirname(stem := pi_session_mode._stem(str(repo), False)))
    with locks.try_lock(f"{stem}.lock"):
        assert run(*asking).stdout == "held\n"
    assert run(*asking).stdout == "free\n"
