"""An agent in the background, with a stand-in for the host."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.background.support import heard, is_gone, run_of, server_of, shown, slots, tmux
from tests.support import git, script, treeward, wait_until, write
from tests.support.pool import configure_user
from tests.support.terminal import Terminal
from tests.tasks.support import committing, subjects, tasks
from treeward import Tasks
from treeward.cli import parser

pytestmark = pytest.mark.usefixtures("agent")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def test_messages_arrive_once_and_in_order_and_never_answer_a_dialog_or_join_a_draft(home):
    notifier = 'for last; do :; done; printf "%s\\n" "$last" >> ~/notices'
    for name in ("notify-send", "osascript"):
        script(home / "bin" / name, notifier)
    configure_user(home, """[hooks]\non_attention = ['echo "$TREEWARD_TASK $TREEWARD_EVENT" >> ~/events']""")
    treeward("run", "x", "-d", "-p", "ask rm -rf build")
    assert heard("prompt") == ["ask rm -rf build"]
    assert "rm -rf build" in treeward("wait", "x", status=5).stdout
    assert "held" in treeward("send", "x", "1").stderr
    assert json.loads(treeward("send", "x", "--json", "--", "--help").stdout)["held"]
    assert [each["state"] for each in shown("x")["pending"]] == ["held", "held"]
    assert heard("approved") == []

    socket = run_of("x").socket
    tmux(socket, "send-keys", "y", "Enter")
    wait_until(lambda: heard("approved"))
    wait_until(lambda: tasks()["x"]["state"] != "waiting")
    assert treeward("wait", "x").stdout == "x: done: Did: --help\n"
    assert heard("prompt")[1:] == ["1", "--help"] and heard("approved") == ["y"]
    assert (
        wait_until(lambda: lines(home / "events")[1:]) == ["x done"]
        and lines(home / "events")[0] == "x waiting"
    )
    assert wait_until(lambda: lines(home / "notices")[1:]) == ["Did: --help"]

    tmux(socket, "send-keys", "half a thought")
    assert "draft" in treeward("send", "x", "fail").stderr
    assert "draft" in treeward("wait", "x", status=5).stdout
    tmux(socket, "send-keys", "C-u")
    wait_until(lambda: "fail" in heard("prompt") and shown("x")["state"] != "waiting")
    assert "Usage limit" in treeward("wait", "x", status=6).stdout
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: treeward("send", "x", "again"), range(3)))
    treeward("wait", "x")
    assert heard("prompt")[3:] == ["fail", "again", "again", "again"]
    assert tasks()["x"]["unread"] and "Did: again" in treeward("show", "x").stdout
    assert not tasks()["x"]["unread"]


def test_a_message_that_cannot_arrive_is_reported_and_a_stopped_task_is_resumed_with_its_entry(repo, home):
    write(repo, {"treeward.toml": '[agents.quick]\ncommand = "claude --model small"\n'})
    assert "treeward trust" in treeward("run", "x", "-d", "--agent", "quick", "-p", "a", status=1).stderr
    treeward("trust", "--yes")
    treeward("run", "x", "-d", "--agent", "quick", "--prompt-file", "-", input="until ~/go\ncrash\n")
    treeward("send", "x", "too late")
    (home / "go").touch()
    assert "Segmentation fault" in treeward("wait", "x", "--json", status=6).stdout
    task = shown("x")
    assert (task["exit_status"], task["prompt"]) == (9, "until ~/go\ncrash")
    assert [(each["text"], each["state"]) for each in task["pending"]] == [("too late", "lost")]

    with ThreadPoolExecutor() as threads:
        said = list(threads.map(lambda _: treeward("send", "x", "until ~/on").stderr, range(2)))
    assert sorted(each.startswith("Resumed") for each in said) == [False, True]
    [_, resumed] = heard("started")
    assert resumed[:3] == ["--model", "small", "--resume"]

    # A restart of the machine keeps what was held, and sends nothing twice.
    os.kill(run_of("x").holder.pid, signal.SIGKILL)
    treeward("wait", "x", status=6)
    wait_until(lambda: tasks()["x"]["state"] == "stopped")
    (home / "on").touch()
    treeward("resume", "--all", "-d")
    treeward("wait", "x")
    assert heard("prompt")[1:] == ["until ~/on"] * 2

    treeward("send", "x", "until ~/never")
    treeward("send", "x", "unwanted")
    assert "not taken 1 message" in treeward("stop", "x").stderr
    treeward("wait", "x", status=6)


def test_a_dialog_at_the_start_makes_the_task_wait_and_keeps_its_place_in_the_queue(home):
    configure_user(home, "max_working = 1")
    assert "Do you trust" in treeward("run", "x", "-d", "-p", "-v", "--", "claude", "--untrusted").stderr
    assert "queued" in treeward("run", "y", "-d", "-p", "second").stderr
    assert (
        "held" in treeward("send", "x", "more").stderr and "queued" in treeward("send", "y", "third").stderr
    )
    treeward("wait", "x", "y", "--any", status=5)
    assert heard("approved") == heard("prompt") == []
    tmux(run_of("x").socket, "send-keys", "Enter")
    treeward("wait", "y")
    assert heard("prompt") == ["-v", "more", "second", "third"]


def test_a_prompt_that_no_agent_has_taken_comes_first_however_the_task_was_ended(home):
    configure_user(home, "max_working = 1")
    treeward("run", "asked", "-d", "-p", "first", "--", "claude", "--untrusted")
    for name in ("killed", "stopped", "parked"):
        assert "queued" in treeward("run", name, "-d", "--no-fetch", "-p", "first").stderr
    treeward("send", "killed", "second")
    os.kill(run_of("killed").holder.pid, signal.SIGKILL)
    treeward("park", "parked")
    treeward("stop", "asked", "stopped")
    treeward("resume", "--all", "-d")
    for name in ("asked", "parked"):
        treeward("resume", name, "-d")
    treeward("send", "stopped", "second")
    treeward("wait", "asked", "killed", "stopped", "parked")
    assert heard("prompt", "asked") == heard("prompt", "parked") == ["first"]
    assert heard("prompt", "killed") == heard("prompt", "stopped") == ["first", "second"]
    treeward("stop", "asked")
    treeward("send", "asked", "second")
    assert heard("prompt", "asked") == ["first", "second"]


def test_an_idle_agent_is_in_the_way_of_nothing_and_leaves_nothing_behind(repo, home, spawn):
    treeward(
        "run", "x", "--agent", "claude", "--agent", "claude", "-p", f"sh {committing('a', '$TREEWARD_TASK')}"
    )
    one, other = "x-claude-1", "x-claude-2"
    treeward("wait", one, other)
    sockets = [run_of(name).socket for name in (one, other)]
    servers = list(map(server_of, sockets))
    treeward("rename", one, "won")
    treeward("send", "won", "until ~/go")
    assert "at work" in treeward("land", "won", status=3).stderr
    (home / "go").touch()
    treeward("wait", "won")
    treeward("land", "won")
    assert subjects(repo) == ["Change a"] and list(tasks()) == [other]

    terminal = Terminal(spawn, "treeward", "attach", other, env=os.environ | {"TERM": "xterm"})
    terminal.expect("Ctrl-Z leaves")
    treeward("park", other, status=3)
    terminal.send("\x1a")
    terminal.finish()
    visitor = spawn("sleep", "170", cwd=shown(other)["path"])
    assert "sleep" in treeward("park", other, status=3).stderr and shown(other)["state"] == "idle"
    visitor.kill()
    visitor.wait()
    treeward("park", other)
    assert "Did: sh" in shown(other)["message"] and all(map(is_gone, servers))
    assert "Resumed" in treeward("send", other, "sh touch new").stderr
    treeward("wait", other)
    sockets.append(run_of(other).socket)
    assert "holder" not in treeward("return", other, status=3).stderr and shown(other)["state"] == "idle"
    Path(shown(other)["path"], "new").unlink()
    server = server_of(sockets[-1])
    treeward("return", other)
    assert is_gone(server) and git(repo, "branch", "--list", other)

    treeward("run", "z", "-d", "-p", "until ~/never")
    sockets.append(run_of("z").socket)
    server, path = server_of(sockets[-1]), shown("z")["path"]
    treeward("destroy", path, "--yes", "--include-in-use", "--include-leased")
    assert is_gone(server) and not Path(path).parent.exists() and not any(map(os.path.exists, sockets))
    assert slots(home) and not list(home.glob(".treeward/**/treeward-agents"))


def test_an_agent_may_land_or_return_its_own_task(repo):
    treeward("run", "x", "-d", "-p", f"sh {committing('a')}; treeward land")
    treeward("wait", "x")
    assert subjects(repo) == ["Change a"] and tasks()["x"]["landed"]
    treeward("send", "x", f"sh {committing('b')}")
    treeward("wait", "x")
    assert not tasks()["x"]["landed"]
    server = server_of(run_of("x").socket)
    treeward("send", "x", "sh treeward return --force", status=None)
    assert is_gone(server) and tasks() == {}
    treeward("run", "y", "-d", "-p", f"sh {committing('c')}; treeward land")
    assert Tasks(repo).wait(["y"])[0].result == "done"
    assert (
        "resume" not in treeward("stop", "y").stderr and "no task" in treeward("show", "y", status=1).stderr
    )


def test_the_skill_names_only_real_commands_and_goes_with_the_hooks(home):
    skill = home / ".claude/skills/treeward-tasks/SKILL.md"
    for command, rest in re.findall(r"(?m)^treeward (\w+)(.*)", skill.read_text()):
        assert (
            set(re.findall(r" (--?[a-z]+)", rest)) <= parser.of_command(command)._option_string_actions.keys()
        )
    treeward("setup", "claude-code", "--remove")
    assert not skill.parent.exists()
    assert "not connected" in treeward("run", "x", "-d", "--agent", "claude", "--").stderr
    write(home, {skill: "mine"})
    assert "was kept" in treeward("setup", "claude-code").stderr and skill.read_text() == "mine"
