"""On a real pty, under a real job-control shell."""

import os
import signal
import sys
import termios
from pathlib import Path

import pytest

from tests.reaper.support import Console
from tests.support import require, wait_until
from treeward.process import table

# Behaves as an agent does: Ctrl-C cancels a turn, and it may suspend itself alone.
AGENT = """
import os, signal, sys, tty
def say(*words):
    os.write(1, (" ".join(map(str, words)) + ".\\n").encode())
interrupts = []
signal.signal(signal.SIGINT, lambda *_: (interrupts.append(1), say("cancelled")))
signal.signal(signal.SIGWINCH, lambda *_: say("size", *os.get_terminal_size(0)))
say("ready", os.getpid())
while (line := os.read(0, 100).decode().strip()) != "quit":
    if line == "suspend":
        os.kill(os.getpid(), signal.SIGSTOP)
    say("heard", line, len(interrupts))
sys.exit(6)
"""
REAP_AGENT = "treeward reap -- python agent.py"

PROMPTER = """
import sys
from treeward.cli import output
from treeward.cli.commands.reap import supervise
from treeward.reaper.job import Job
status = supervise(Job(sys.argv[1:]))
print("answer", output.confirm(f"status {status}, go on?"))
"""


@pytest.fixture
def console(backend, spawn, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    Path("agent.py").write_text(AGENT)
    opened = []

    def open_console(*argv):
        opened.append(Console(spawn, *argv))
        return opened[-1]

    yield open_console
    for each in opened:
        each.hang_up()


@pytest.fixture
def shell(console):
    opened = console("env", "PS1=outer> ", require("bash"), "--norc", "-i")
    opened.expect("outer> ")
    return opened


def start_agent(shell, line=REAP_AGENT):
    shell.type(line + "\n")
    return int(shell.expect(r"ready (\d+)\.")[1])


def finish(shell):
    shell.type("quit\n")
    shell.expect("outer> ")
    shell.type("echo status $?.\n")
    assert shell.expect(r"status (\d+)\.")[1] == "6"


def test_reads_resizing_and_ctrl_c_belong_to_the_command(shell):
    start_agent(shell)
    shell.type("\x03")
    shell.expect(r"cancelled\.")
    shell.resize(33, 77)
    shell.expect(r"size 77 33\.")
    shell.type("hello\n")
    assert shell.expect(r"heard hello (\d+)\.")[1] == "1"
    finish(shell)


def test_ctrl_c_that_kills_the_command_ends_the_run(shell, sleepers):
    Path("script").write_text(f"{sleepers.orphan('a')}; exec {sleepers.program} b")
    shell.type("treeward reap -- sh script\n")
    assert sleepers.alive("b")
    shell.type("\x03")
    shell.expect("outer> ")
    shell.type("echo status $?.\n")
    assert shell.expect(r"status (\d+)\.")[1] == "130" and not sleepers.alive("a")


SLOW_TO_WAKE = """
import os, sys, time
from treeward.cli.commands.reap import supervise
from treeward.reaper.job import Job
from treeward.reaper.signals import Inbox
from treeward.reaper.supervisor import Supervisor
def follow(supervisor, *stop, real=Supervisor._follow_stop):
    real(supervisor, *stop)
    time.sleep(0.3)  # the guardian gets ahead, with any order that it was given
def suspend(inbox, number, real=Inbox.suspend):
    real(inbox, number)
    open("woken", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
Inbox.suspend, Supervisor._follow_stop = suspend, follow
sys.exit(supervise(Job(sys.argv[1:])))
"""


@pytest.mark.parametrize("keys", ["\x1a", "suspend\n"], ids=["ctrl-z", "by-itself"])
@pytest.mark.parametrize("backend", ["native"], indirect=True)
def test_a_second_stop_holds_though_the_supervisor_is_slow_to_wake(shell, keys):
    Path("front.py").write_text(SLOW_TO_WAKE)
    agent = start_agent(shell, "python front.py python agent.py")
    shell.type(keys)
    shell.expect(r"(?s)Stopped.*outer> ")
    shell.type("fg\n")
    wait_until(lambda: Path("woken").exists() and not table.is_stopped(agent))
    shell.type(keys)
    wait_until(lambda: table.is_stopped(agent))
    Path("go").touch()
    shell.expect(r"(?s)Stopped.*outer> ")
    assert table.is_stopped(agent)
    shell.type("fg\n")
    wait_until(lambda: not table.is_stopped(agent))
    finish(shell)


@pytest.mark.parametrize("keys", ["\x1a", "suspend\n"], ids=["ctrl-z", "by-itself"])
@pytest.mark.parametrize("outer", ["", "treeward reap -- "], ids=["alone", "nested"])
def test_suspend_and_fg(shell, keys, outer):
    agent = start_agent(shell, outer + REAP_AGENT)
    for _ in range(2):
        shell.type(keys)
        shell.expect(r"(?s)Stopped.*outer> ")
        assert table.is_stopped(agent)
        shell.type("fg\n")
        wait_until(lambda: not table.is_stopped(agent))
        shell.type("again\n")
        shell.expect(r"heard again 0\.")
    finish(shell)


def test_a_background_run_stops_to_read_and_leaves_the_terminal_alone(shell):
    start_agent(shell, f"set -b; {REAP_AGENT} &")
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.expect("agent.py")
    shell.type("hello\n")
    shell.expect(r"heard hello 0\.")
    finish(shell)
    shell.type("treeward reap -- false &\n")
    shell.expect("Exit 1")
    assert os.tcgetpgrp(shell.master) == shell.process.pid


def test_ctrl_z_does_not_strand_a_run_that_has_no_shell(console):
    alone = console(*REAP_AGENT.split())
    alone.expect("ready")
    alone.type("\x1a")
    alone.expect(r"\^Z")
    alone.type("hello\n")
    alone.expect(r"heard hello 0\.")
    alone.type("quit\n")
    assert alone.process.wait() == 6


def test_a_pipeline_keeps_the_terminal(shell):
    reader = "{ read _; echo asking$?; read answer </dev/tty; echo got-$answer; : >done; }"
    shell.type(f"treeward reap -- sh -c 'echo; until [ -e done ]; do sleep 0.02; done' | {reader}\n")
    shell.expect("asking0")
    shell.type("yes\n")
    shell.expect("got-yes")


def test_closing_the_terminal_ends_the_run(shell, sleepers):
    Path("script").write_text(f"trap '' HUP; {sleepers.orphan('a')}; exec {sleepers.program} b")
    shell.type("treeward reap -- sh script\n")
    assert sleepers.alive("b") and sleepers.alive("a")
    shell.hang_up()
    wait_until(lambda: not sleepers.alive("a") and not sleepers.alive("b"))


@pytest.mark.parametrize("ending", ["exit", "killed", "killed-under-a-job"])
def test_the_supervisor_can_prompt_after_an_interactive_shell(shell, sleepers, ending):
    Path("prompter.py").write_text(PROMPTER)
    Path("rc").write_text("PS1='inner $$> '")
    shell.type(f"{sys.executable} prompter.py bash --rcfile rc -i\n")
    inner = int(shell.expect(r"inner (\d+)> ")[1])
    shell.type(f"{sleepers.program} job\n")
    assert sleepers.alive("job")
    if ending != "killed-under-a-job":
        shell.type("\x1a")
        shell.expect(r"(?s)Stopped.*inner \d+> ")
    if ending == "exit":
        shell.type("disown; exit 4\n")
    else:
        os.kill(inner, signal.SIGKILL)
    assert shell.expect(r"status (\d+), go on")[1] == ("4" if ending == "exit" else "137")
    assert termios.tcgetattr(shell.master)[3] & termios.ECHO
    shell.type("y\r")
    shell.expect("answer True")
    assert not sleepers.alive("job")
