"""A detached helper shares no session, directory or stream with the command that starts it."""

import os
import subprocess
import sys

import pytest

from treeward.process import detached

REPORT = """
import os
null = os.path.samestat(os.fstat(2), os.stat(os.devnull))
print(input(), os.getsid(0) == os.getpid(), os.getcwd(), null)
"""


def test_a_helper_is_reached_only_by_the_pipes_that_were_asked_for():
    child = detached.start([sys.executable, "-c", REPORT], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with child.stdin:
        child.stdin.write(b"hello\n")
    with child.stdout:
        said = child.stdout.read()
    os.waitpid(child.pid, 0)
    assert said == b"hello True / True\n"


def test_a_shell_that_fails_is_an_error():
    with pytest.raises(ChildProcessError):
        detached.start_by_shell("exit 1", environment={})
