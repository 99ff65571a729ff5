"""Tasks with the real Claude Code, Codex and Pi."""

import json
import os
from pathlib import Path

import pytest

from tests.agents.desk import QUIT, Desk
from tests.agents.pi.driver import FIXTURE
from tests.agents.test_real_hosts import press_until
from tests.support import git, wait_until
from tests.support.agents import HOSTS, program
from tests.support.model import Hold, shell, tool, write_file
from tests.tasks.support import committing


@pytest.mark.parametrize("host", HOSTS)
def test_a_whole_day(agents, repo, host):
    desk = Desk(agents, host)
    first = desk.run("one", shell(committing("a")), cwd=repo / "src")
    second = desk.run("two", shell(f"{committing('b')}; git push -q origin HEAD"))
    assert desk.task("two")["work"] == "pushed"
    third = desk.run("three", write_file("c"))
    again, history = desk.resume("one", shell(committing("a2")))
    assert first.last_words in history and second.prompt not in history and third.prompt not in history

    old = desk.task("one")["path"]
    desk.treeward("park", "one")
    fourth = desk.run("four", write_file("d"), cwd=repo / "src")
    assert desk.task("four")["path"] == old
    _, history = desk.resume("one", write_file("a3"), shell("git add a3; git commit -qm a3"))
    assert first.last_words in history and again.last_words in history and fourth.prompt not in history
    assert git(old, "status", "--porcelain") == "?? src/d"

    desk.treeward("land", "one", "two")
    assert git(repo, "ls-files", "b", "src/a", "src/a2", "src/a3").split() == [
        "b",
        "src/a",
        "src/a2",
        "src/a3",
    ]
    assert (desk.task("one"), desk.task("two"), desk.task("three")["state"]) == (None, None, "stopped")


@pytest.mark.parametrize("host", HOSTS)
def test_without_hooks_only_the_tasks_own_conversation_is_continued(agents, home, host):
    desk = Desk(agents, host, hooks=False)
    earlier = agents.model.script()
    terminal = desk.open("old", earlier.prompt)
    terminal.wait_for(earlier.last_words)
    terminal.type(QUIT[host])
    terminal.wait_for("Next: treeward")
    assert earlier.last_words in desk.resume("old")[1]
    path = desk.task("old")["path"]
    desk.treeward("return", "old")
    for transcript in home.rglob("*.jsonl"):
        os.utime(transcript, (1e9, 1e9))  # a lease's start is known only to the second
    desk.treeward("run", "new", "--", desk.program, "--version")
    assert desk.task("new")["path"] == path
    assert earlier.prompt not in desk.resume("new")[1]


def refuses_to_land(desk, name):
    return "at work" in desk.treeward("land", "--dry-run", name, status=None).stderr


@pytest.mark.parametrize("host", HOSTS)
def test_land_refuses_a_working_agent_but_not_the_caller_or_an_idle_one(agents, repo, host):
    desk, hold = Desk(agents, host), Hold()
    steps = (shell(committing("a")), hold, shell("treeward diff && treeward land"), shell(committing("b")))
    turn = agents.model.script(*steps)
    desk.open("x", turn.prompt)
    hold.wait()
    assert desk.task("x")["state"] == "working" and refuses_to_land(desk, "x")
    hold.release()
    assert "+x" in turn.wait()[1].text and "Landed x" in turn.results[1].text
    desk.expect("x", "idle")
    desk.treeward("land", "x")
    assert (repo / "a").exists() and (repo / "b").exists()


def answer(terminal, key):
    terminal.wait_for("1. Yes")
    press_until(terminal, key, lambda: "1. Yes" not in terminal.screen())


def by_hand(desk, *flags):
    """An unguarded agent, started without `run` in a task's subdirectory."""
    desk.treeward("run", "x", "--", "sh", "-c", committing("a"))
    place = Path(desk.task("x")["path"], "src")
    return desk.agents.terminal(*flags, cwd=place, env={"TREEWARD_GUARD": "0"})


def test_claude_codes_states(agents):
    desk, hold, inner = Desk(agents, "claude-code"), Hold(), Hold()
    terminal = by_hand(desk, *program("claude-code"), "--permission-mode=default")
    terminal.wait_for("\u276f")
    desk.expect("x", "idle")
    terminal.type(agents.model.script(shell("touch b; until test -e go; do sleep 0.1; done"), hold).prompt)
    desk.expect("x", "waiting")
    answer(terminal, "Enter")
    desk.expect("x", "working")
    Path(desk.task("x")["path"], "src/go").touch()
    hold.wait()
    terminal.press("Escape")
    desk.expect("x", "idle")
    terminal.type(agents.model.script(shell("touch c")).prompt)
    desk.expect("x", "waiting")
    answer(terminal, "Escape")
    desk.expect("x", "idle")
    child = agents.model.script(inner)
    parent = agents.model.script(tool("Agent", prompt=child.prompt, description="x", run_in_background=True))
    terminal.type(parent.prompt)
    inner.wait()
    terminal.wait_for(parent.last_words)
    assert desk.task("x")["state"] == "working"
    agents.kill(terminal.pid)
    assert desk.task("x")["state"] == "stopped"


def test_codexs_states_under_its_daemon(agents):
    desk, holds = Desk(agents, "codex"), (Hold(), Hold())
    other = agents.interactive("codex", "-s", "danger-full-access")
    terminal = by_hand(desk, "codex", "-s", "workspace-write", "-a", "on-request")
    terminal.wait_for("default \u00b7")
    asks = tool("exec_command", cmd="true", sandbox_permissions="require_escalated", justification="x")
    terminal.type(agents.model.script([asks, shell("ls")], holds[0]).prompt)
    desk.expect("x", "waiting")
    answer(terminal, "Enter")
    holds[0].wait()
    assert desk.task("x")["state"] == "working"
    (Path.home() / "land.sh").write_text("treeward land x\n")  # the guard does not see into a script
    stranger = agents.model.script(shell("treeward land x"), shell("sh ~/land.sh"))
    other.type(stranger.prompt)
    by_guard, by_land = stranger.wait()
    assert "has another agent in it" in by_guard.text and "at work" in by_land.text
    terminal.press("Escape")
    desk.expect("x", "idle")
    terminal.type(agents.model.script(asks).prompt)
    desk.expect("x", "waiting")
    answer(terminal, "Escape")
    desk.expect("x", "idle")
    terminal.type(agents.model.script(holds[1]).prompt)
    holds[1].wait()
    agents.kill(terminal.pid)
    # The daemon goes on with the turn, and may still write.
    assert desk.task("x")["state"] == "stopped" and refuses_to_land(desk, "x")
    holds[1].release()
    wait_until(lambda: not refuses_to_land(desk, "x"))


def test_a_codex_subagent_keeps_its_task_working_and_is_not_resumed(agents):
    desk, hold = Desk(agents, "codex"), Hold()
    child = agents.model.script(hold)
    spawn = tool("collaboration.spawn_agent", task_name="child", message=child.prompt, fork_turns="none")
    parent = agents.model.script(spawn)
    terminal = desk.open("x", "--no-daemon", parent.prompt)
    hold.wait()
    terminal.wait_for(parent.last_words)
    assert desk.task("x")["state"] == "working"
    hold.release()
    desk.expect("x", "idle")
    terminal.type("/quit")
    terminal.wait_for("Next: treeward")
    assert parent.last_words in desk.resume("x")[1]


def test_a_conversation_that_codexs_daemon_still_has_follows_its_task(agents):
    desk, first = Desk(agents, "codex"), agents.model.script()
    agents.interactive("codex")  # so that the daemon does not stand in the slot
    terminal = agents.terminal("treeward", "run", "x", "--", "env", "codex", first.prompt)
    terminal.wait_for(first.last_words)
    terminal.type("/quit")
    terminal.wait_for("Next: treeward")
    desk.treeward("park", "x")
    desk.treeward("run", "other", "--", "true")
    turn, history = desk.resume("x", shell(committing("new")), shell("treeward land"))
    assert first.last_words in history and "Landed x" in turn.results[1].text


def test_pis_states(agents):
    desk, hold = Desk(agents, "pi"), Hold()
    terminal = by_hand(desk, "pi", "-e", FIXTURE)
    terminal.wait_for("unguarded")
    desk.expect("x", "idle")
    desk.send_while_it_works("x")
    terminal.type("/ask")
    desk.expect("x", "waiting")
    terminal.press("Escape")
    desk.expect("x", "idle")
    terminal.type(agents.model.script(hold).prompt)
    desk.expect("x", "working")
    terminal.press("Escape")
    desk.expect("x", "idle")
    terminal.type(agents.model.script(hold).prompt)
    desk.expect("x", "working")
    agents.kill(terminal.pid)
    assert desk.task("x")["state"] == "stopped"


def test_claude_codes_worktree_is_a_task_that_can_be_parked_and_resumed(agents, repo):
    desk = Desk(agents, "claude-code", "--worktrees")
    first = agents.model.script(write_file("a"))
    agents.run("claude", "-p", first.prompt, "--worktree", "fix/it", input="")
    old = desk.task("fix/it")["path"]
    desk.treeward("park", "fix/it")
    desk.treeward("run", "other", "--", "true")
    assert desk.task("other")["path"] == old
    turn = agents.model.script(shell("pwd; touch b"))
    desk.treeward("resume", "fix/it", "--", "-p", turn.prompt)
    assert first.last_words in json.dumps(turn.requests[0])
    assert git(desk.task("fix/it")["path"], "status", "--porcelain") == "?? a\n?? b", turn.results


def test_a_subagents_slot_is_a_task_once_it_has_left_work(agents):
    desk, hold = Desk(agents, "claude-code", "--worktrees"), Hold()
    children = [agents.model.script(shell(command)) for command in ("touch left", "ls")]
    options = {"description": "try", "isolation": "worktree", "run_in_background": False}
    calls = [tool("Agent", prompt=child.prompt, **options) for child in children]
    agents.headless("claude-code", agents.model.script(*calls, hold).prompt)
    hold.wait()
    [task] = json.loads(desk.treeward("list", "--json").stdout)
    assert task["name"].startswith("work-") and (task["state"], task["work"]) == ("stopped", "uncommitted")
