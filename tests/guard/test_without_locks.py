"""A kernel that refuses the writer lock's calls, made with a real seccomp filter."""

import errno
import json
import os
import sys

import pytest

from tests.guard.host import StandIn
from tests.support import run

# Its arguments: the error, the number of the fcntl system call, and a command.
FILTER = """
import ctypes, os, struct, sys
LOAD, IF_EQUAL, RETURN, F_OFD_GETLK, F_OFD_SETLK = 0x20, 0x15, 0x06, 36, 37
steps = [
    (LOAD, 0, 0, 0), (IF_EQUAL, 0, 4, int(sys.argv[2])),
    (LOAD, 0, 0, 24), (IF_EQUAL, 1, 0, F_OFD_GETLK), (IF_EQUAL, 0, 1, F_OFD_SETLK),
    (RETURN, 0, 0, 0x50000 | int(sys.argv[1])), (RETURN, 0, 0, 0x7FFF0000),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[3], sys.argv[3:])
"""


def failing(error):
    call = {"x86_64": 72, "aarch64": 25}.get(os.uname().machine)
    if sys.platform != "linux" or not call:
        pytest.skip("needs seccomp on x86-64 or Arm")
    return sys.executable, "-c", FILTER, error, call


@pytest.mark.parametrize(
    ("error", "supported"), [(errno.EINVAL, False), (errno.EOPNOTSUPP, False), (errno.ENOLCK, True)]
)
def test_a_lock_that_cannot_exist_is_told_from_one_that_cannot_be_read(repo, error, supported):
    code = "import treeward; seen = treeward.who_writes(); print(seen.state, seen.supported)"
    assert run(*failing(error), sys.executable, "-c", code).stdout == f"unavailable {supported}\n"


@pytest.mark.parametrize(("error", "status"), [(errno.EINVAL, "warning"), (errno.ENOLCK, "broken")])
def test_doctor_reports_it(repo, error, status):
    result = run(*failing(error), "treeward", "doctor", "--json", status=int(status == "broken"))
    (check,) = [each for each in json.loads(result.stdout) if each["status"] not in ("ok", "note")]
    assert (check["name"], check["status"]) == ("writer lock", status)
    assert os.strerror(error) in check["detail"]


def test_the_guard_refuses_a_write_and_says_why(repo, spawn):
    agent = StandIn(lambda *argv, **options: spawn(*failing(errno.EINVAL), *argv, **options))
    agent.hook("SessionStart", source="startup")
    for reason in (agent.write(repo / "new"), agent.shell("touch new")):
        assert "has no open-file-description locks" in reason
    assert agent.shell("cat README") == ""


def test_the_pool_returns_and_reuses_a_slot(repo):
    command = (*failing(errno.EINVAL), "treeward")
    slot = run(*command, "get", "--lease").stdout.strip()
    run(*command, "return", slot)
    assert run(*command, "get", "--lease").stdout.strip() == slot


def test_the_pool_keeps_a_slot_whose_lock_cannot_be_read(repo):
    slot = run("treeward", "get", "--lease").stdout.strip()
    assert run(*failing(errno.ENOLCK), "treeward", "return", slot, status=None).returncode
    assert run("treeward", "get", "--lease").stdout.strip() != slot
