"""Each case runs in a Python of its own, since a test's process has threads."""

import os
import signal
import subprocess
import sys

from tests.support import run

PRELUDE = """
import os, sys, time
from treeward import forks
parent = os.getpid()
reading, writing = os.pipe()

def in_a_child(act):
    # The parent holds its first item until a child has one too.
    def work(item):
        if os.getpid() == parent:
            os.write(writing, os.read(reading, 1))
            return item
        os.write(writing, b".")
        return act(item)
    return work
"""


def python(code):
    return [sys.executable, "-c", PRELUDE + code]


def failure(act):
    code = (
        f"try: forks.each(in_a_child({act}), range(9), 2)\nexcept OSError as error: print(repr(error), error)"
    )
    return run(*python(code)).stdout


def test_the_results_come_in_order_from_several_processes():
    code = """
def act(item):
    os.write(2, b"a child worked")
    return item
print(forks.each(in_a_child(act), range(1000), 3) == list(range(1000)), forks.each(act, [], 3))
"""
    result = run(*python(code))
    assert result.stdout == "True []\n" and "a child worked" in result.stderr


def test_a_childs_failure_is_the_callers():
    assert failure("lambda _: os.stat('absent')") == (
        "FileNotFoundError(2, 'No such file or directory') [Errno 2] No such file or directory: 'absent'\n"
    )


def test_a_killed_child_gives_no_partial_result():
    assert "has been ended" in failure("lambda _: os.kill(os.getpid(), 9)")


def start_slow_work(spawn):
    code = """
def work(_):
    if os.getpid() != parent:
        os.write(1, b"working\\n")
    time.sleep(0.1)
try:
    forks.each(work, range(128), 2)
finally:
    os.write(2, b"clean-up\\n")
    os.waitpid(-1, os.WNOHANG)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = spawn(*python(code), **pipes, text=True, start_new_session=True)
    assert process.stdout.readline()
    return process


def test_ctrl_c_ends_the_child_and_only_the_parent_cleans_up(spawn):
    process = start_slow_work(spawn)
    os.killpg(process.pid, signal.SIGINT)
    said = process.communicate()[1]
    assert said.count("clean-up\n") == 1 and "No child processes" in said


def test_a_child_leaves_when_its_parent_is_killed(spawn):
    process = start_slow_work(spawn)
    process.kill()
    assert len(process.communicate()[0].split()) < 50  # the pipes close when the child has gone


def test_no_program_that_imports_us_is_forked_nor_one_with_threads():
    code = """
import threading, treeward.api
print(forks.is_possible()); forks.allow(); print(forks.is_possible())
threading.Thread(target=os.read, args=(reading, 1), daemon=True).start(); print(forks.is_possible())
"""
    assert run(*python(code)).stdout.split() == ["False", "True", "False"]
