"""The screen and the picker, on real terminals."""

import os
import re
import time
from pathlib import Path

import pytest

from tests.background import support as background
from tests.cli.dashboard.support import report
from tests.support import require, run, treeward, wait_until
from tests.support.pool import configure_user
from tests.support.terminal import Terminal
from tests.tasks.support import committing, start
from treeward.cli.dashboard.app import HASTE
from treeward.process import table


@pytest.fixture(autouse=True)
def xterm(home, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def test_it_needs_a_terminal_and_no_other_command_loads_it(repo, spawn):
    assert "needs a terminal" in treeward("list", "--watch", status=1).stderr
    start("one")
    terminal = Terminal(spawn, "treeward", "list", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert terminal.finish() == 0
    assert "rich" in terminal.seen
    assert "textual" not in terminal.seen


@pytest.mark.parametrize(("ending", "status"), [("q", 0), ("\x03", 0), (None, 143)])
def test_it_rings_once_uses_no_colour_if_asked_and_gives_the_terminal_back(repo, spawn, ending, status):
    report(start("early"), "waiting")
    path = start("late")
    terminal = Terminal(spawn, "treeward", "list", "--watch", env={**os.environ, "NO_COLOR": "1"})
    terminal.expect("1 waiting for you")
    report(path, "waiting")
    terminal.expect("2 waiting for you")
    terminal.send(ending) if ending else terminal.process.terminate()
    assert terminal.finish() == status
    assert re.sub(r"\x1b\][^\a]*\a", "", terminal.seen).count("\a") == 1
    assert terminal.seen.rindex("\x1b[?1049l") > terminal.seen.rindex("waiting for you")
    assert not any(f"{number}m" in terminal.seen for number in (*range(31, 37), *range(41, 47)))


def test_watching_from_a_task_is_no_work_there_and_what_was_said_outlasts_the_screen(repo, home, spawn):
    configure_user(home, '[hooks]\ntask_end = ["echo cleaning up"]')
    terminal = Terminal(spawn, "treeward", "list", "--watch", cwd=start("x", committing("a")))
    terminal.expect("stopped")
    run("git", "merge", "-q", "x")
    terminal.send("r")
    terminal.expect("No task")
    terminal.send("q")
    assert terminal.finish() == 0
    after = terminal.seen.rpartition("\x1b[?1049l")[2]
    assert "cleaning up" in after
    assert "The task x has ended" in after


def test_what_the_first_look_does_is_said_too(repo, home, spawn):
    configure_user(home, '[hooks]\ntask_end = ["echo cleaning up"]')
    start("x", committing("a"))
    start("other")
    run("git", "merge", "-q", "x")
    terminal = Terminal(spawn, "treeward", "list", "--watch")
    terminal.expect("1 task")
    terminal.send("q")
    assert terminal.finish() == 0
    after = terminal.seen.rpartition("\x1b[?1049l")[2]
    assert after.count("cleaning up") == after.count("The task x has ended") == 1


def test_typing_ahead_loses_no_key_and_a_word_agrees_to_nothing(repo, home, spawn):
    configure_user(home, '[hooks]\npre_land = ["git log -1 --format=%s > ~/message; exec sleep 170"]')
    start("done", committing("a"))
    start("unfinished", "touch new")
    terminal = Terminal(spawn, "treeward", "list", "--watch")
    terminal.expect("unfinished")
    terminal.send("ly" + "jl")
    terminal.expect("first.")
    time.sleep(HASTE)  # a quicker answer counts as part of a word
    terminal.send("yIn one bursx\x7ft\r")
    wait_until(lambda: (home / "message").exists() and (home / "message").read_text())
    assert (home / "message").read_text() == "In one burst\n"
    terminal.send("q")
    terminal.expect("Waiting for: treeward land")
    terminal.send("\x03")
    assert terminal.finish() == 0
    assert "unfinished  interrupted" in terminal.seen
    assert "land done" not in terminal.seen


def test_outside_a_repository_the_advice_works(repo, home, spawn):
    start("one")
    terminal = Terminal(spawn, "treeward", "list", "--watch", cwd=home)
    terminal.expect("add --all")
    assert terminal.finish() == 1
    Terminal(spawn, "treeward", "list", "--watch", "--all", cwd=home).expect("1 task")


def test_a_spoilt_config_hides_no_task(repo, spawn):
    path = start("one")
    terminal = Terminal(spawn, "treeward", "list", "--watch", "--all", columns=200)
    terminal.expect("stopped")
    (repo / "treeward.toml").write_text("[[bad")
    terminal.send("r")
    terminal.expect("not valid TOML")
    report(path, "waiting")
    terminal.expect("1 waiting for you")


class Pane:
    """A shell in a tmux server of its own."""

    def __call__(self, *arguments):
        return run(require("tmux"), "-u", "-S", "s", "-f", os.devnull, *arguments, cwd=Path.home()).stdout

    def showing(self, wanted):
        return wait_until(lambda: wanted in (shown := self("capture-pane", "-p")) and shown)


@pytest.fixture
def pane(repo):
    tmux = Pane()
    tmux("new-session", "-d", "-x", 100, "-y", 24, "-c", repo, f"exec {require('bash')} --norc")
    yield tmux
    tmux("kill-server")


def test_it_survives_a_resize_an_error_a_shell_and_a_suspension(repo, pane):
    for name in "abcd":
        start(name, committing("same", name))
    pane("send-keys", "treeward list --watch", "Enter")
    pane.showing("conflicts with a, b, c in same")
    pane("resize-window", "-x", 50, "-y", 12)
    wait_until(lambda: pane("capture-pane", "-p").count("stopped !") == 4)
    pane("resize-window", "-x", 100, "-y", 24)
    (repo / ".git").rename(repo / "away")
    pane("send-keys", "r")
    wait_until(lambda: " committed" not in pane("capture-pane", "-p"))
    (repo / "away").rename(repo / ".git")
    pane("send-keys", "r")
    pane.showing("conflicts with a, b, c in same")
    pane("send-keys", "Enter")
    pane.showing("#" if os.geteuid() == 0 else "$")
    pane("send-keys", 'echo "in $TREEWARD_TASK"', "Enter")
    pane.showing("in a")
    pane("send-keys", "exit", "Enter")
    pane.showing("q quit")
    pane("send-keys", "C-z")
    pane.showing("Stopped")
    pane("send-keys", "fg; echo status $?", "Enter")
    pane.showing("q quit")
    pane("send-keys", "q")
    pane.showing("status 0")


def test_a_double_click_enters_its_task_and_closing_the_terminal_ends_the_screen(repo, pane):
    for name in "ab":
        start(name)
    pane("send-keys", "treeward list --watch", "Enter")
    row = [line.split()[:1] for line in pane.showing("2 tasks").split("\n")].index(["b"]) + 1
    pane("send-keys", "-l", f"\x1b[<0;4;{row}M\x1b[<0;4;{row}m" * 2)
    wait_until(lambda: "q quit" not in pane("capture-pane", "-p"))
    pane.showing("#" if os.geteuid() == 0 else "$")
    pane("send-keys", 'echo "in $TREEWARD_TASK"', "Enter")
    pane.showing("in b")
    pane("send-keys", "exit", "Enter")
    pane.showing("q quit")
    shell = int(pane("display-message", "-p", "#{pane_pid}"))
    (dashboard,) = (each.pid for each in table.snapshot() if each.parent == shell)
    pane("new-window", "cat")
    pane("kill-window", "-a")
    wait_until(lambda: not table.read(dashboard))


def test_attach_offers_the_tasks_that_it_can_enter(repo, home, spawn, request):
    require("tmux")
    request.addfinalizer(lambda: background.end_servers(home))
    start("stopped")
    treeward("run", "running", "-d", "--", "sleep", "170")
    terminal = Terminal(spawn, "treeward", "attach")
    terminal.expect("Which task?")
    assert "running" in terminal.seen and "stopped" not in terminal.seen
    treeward("stop", "running")


def test_with_no_name_a_person_picks_the_task(repo, spawn):
    start("fix-login", committing("login"))
    inside = start("fix-cart", committing("cart"))
    terminal = Terminal(spawn, "treeward", "diff", "--name-only", env={**os.environ, "GIT_PAGER": "cat"})
    terminal.expect("2  fix-login")
    terminal.send("fix\n")
    terminal.expect("That could be fix-cart, fix-login")
    terminal.send("LOG\n")
    assert terminal.finish() == 0
    assert terminal.seen.endswith("login\r\n")
    shell = 'eval "$(treeward shell-init bash)"; treeward cd; pwd; treeward cd; pwd'
    terminal = Terminal(spawn, require("bash"), "-c", shell)
    terminal.send("1\n")
    assert terminal.finish() == 0
    assert terminal.seen.endswith(f"{inside}\r\n{repo}\r\n")  # from a task, it goes to the main checkout
    assert "name a task" in treeward("diff", status=1).stderr
