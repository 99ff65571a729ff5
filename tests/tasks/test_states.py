"""What hooks report of a task's agents, with a stand-in for the host."""

import json
import os
from pathlib import Path

import pytest

from tests.guard.host import StandIn
from tests.support import script, treeward, write
from tests.tasks.support import committing, start, tasks
from treeward.pool import activity

HOSTS = ("claude-code", "codex")


@pytest.fixture
def agent(spawn, repo, home, monkeypatch):
    """Starts an agent that has had its first prompt. `resume` then only prints the host's arguments."""
    for name in ("claude", "codex", "pi"):
        script(home / "bin" / name, 'echo "$@"')
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")

    def started(host, place, *, prompt=True, **options):
        one = StandIn(spawn, host, place, **options)
        one.hook("SessionStart", source="startup")
        if prompt:
            one.hook("UserPromptSubmit", prompt="s3cret")
        return one

    return started


def state(name="x"):
    return tasks()[name]["state"]


def resumed(name="x"):
    return treeward("resume", name).stdout.split()


@pytest.mark.parametrize("host", HOSTS)
def test_a_stored_state_that_is_not_known_never_leaves_a_task_working(agent, host):
    one = agent(host, place := start("x", committing("a")))
    [path] = Path(activity.directory(str(place.parent))).glob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"state": "unknown"}))
    assert state() == "idle" and "at work" in treeward("land", "x", status=3).stderr
    one.hook("SessionEnd")
    assert state() == "stopped" and one.session in resumed()


@pytest.mark.parametrize("host", HOSTS)
def test_a_subagent_neither_ends_the_turn_nor_answers_its_parents_question(agent, host):
    one, child = agent(host, start("x")), {"agent_id": "a1"}
    one.hook("SubagentStart", **child)
    one.hook("PermissionRequest", tool_name="Bash", tool_input={"command": "s3cret"})
    for name in ("PostToolBatch", "PostToolUse", "Stop", "SubagentStop"):
        one.hook(name, tool_name="Bash", tool_input={"command": "s3cret"}, **child)
    assert state() == "waiting"
    one.hook("Stop")
    assert state() == "idle"
    one.hook("SubagentStart", agent_id="a2")
    assert state() == "working"
    one.hook("SessionEnd")
    assert state() == "stopped"
    assert not any(b"s3cret" in each.read_bytes() for each in Path.home().rglob("*.json"))


def test_a_call_that_ends_beside_an_open_dialog_does_not_answer_it(agent):
    one = agent("codex", start("x"))
    for name, command, expected in (
        ("PermissionRequest", "a", "waiting"),
        ("PostToolUse", "b", "waiting"),
        ("PostToolUse", "a", "working"),
    ):
        one.hook(name, tool_name="Bash", tool_input={"command": command})
        assert state() == expected


def test_codexs_title_thread_is_not_the_tasks_conversation(agent):
    one = agent("codex", start("x"))
    for name in ("SessionStart", "UserPromptSubmit", "Stop"):
        one.hook(name, session_id="title", transcript_path=None)
    assert state() == "working" and one.session in resumed()


def test_an_agent_that_another_has_started_is_not_the_one_to_resume(agent):
    one = agent("claude-code", start("x"))
    event = one.event("UserPromptSubmit", session_id="nested", prompt="hi")
    one.run("sh", "-c", "CLAUDE_PID=$$ treeward hook claude-code; true", input=event)
    assert resumed() == ["--resume", one.session]


def test_a_session_with_nothing_saved_is_not_resumed(agent, home):
    place = start("x")
    treeward("run", "x", "--", "claude")
    agent("claude-code", place, prompt=False).kill()
    assert resumed() == []
    earlier = agent("claude-code", place)
    agent("claude-code", place, prompt=False)
    agent("claude-code", place).hook("Stop", transcript_path=home / "deleted.jsonl")
    assert resumed() == ["--resume", earlier.session]


def test_a_late_event_does_not_give_a_session_to_the_slots_next_task(agent):
    one = agent("codex", place := start("old"))
    treeward("return", "--force", "old")
    assert start("x") == place
    for name in ("Stop", "SessionEnd"):
        one.hook(name)
    assert tasks()["x"]["agent"] == ""


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        ("claude-code", {"session": "--dangerously-skip-permissions"}),
        ("codex", {"session": "a\0b"}),
        ("pi", {"transcript": "--export"}),
    ],
)
def test_what_was_stored_never_becomes_an_option(agent, repo, host, fields):
    slot = str(start("x").parent)
    activity.write(slot, "agent", activity.Activity(host, "id", ["m", "b", "n", 1, 1], activity.STOPPED))
    [path] = Path(activity.directory(slot)).glob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    (repo / "--export").touch()
    assert resumed() == (["--no-daemon"] if host == "codex" else [])


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("content", ["", "[]", '{"process": [1], "time": "x", "pid": 1}', None])
def test_damaged_reports_fail_neither_a_hook_nor_a_listing(agent, host, content):
    one = agent(host, place := start("x"))
    [path] = Path(activity.directory(str(place.parent))).glob("*.json")
    if content is None:
        path.unlink()
        path.mkdir()
    else:
        path.write_text(content)
    assert state() == "stopped"
    one.hook("UserPromptSubmit", prompt="again")
    one.hook("Stop")
    assert one.write(place / "file") == ""


@pytest.mark.parametrize("host", HOSTS)
def test_states_and_conversations_are_kept_for_a_checkout_outside_its_slot(agent, repo, host):
    write(repo, {"treeward.toml": 'worktree_path = "{repo_parent}/{repo}-{slot}"\n'})
    place = start("x")
    assert place.parent == repo.parent
    one = agent(host, place)
    assert state() == "working"
    one.hook("Stop")
    assert state() == "idle"
    one.hook("SessionEnd")
    assert one.session in resumed()
