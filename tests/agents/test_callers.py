"""Other programs that load Claude Code's hooks."""

import json

from tests.agents.test_real_hosts import finish, start
from tests.guard.host import StandIn, refusal, state
from tests.support import git, treeward
from tests.support.agents import program
from tests.support.model import Hold, shell, write_file

PLAN = {"TREEWARD_GUARD_START": "plan"}


def test_copilot_is_guarded_by_a_projects_hooks_for_claude_code(agents, repo):
    treeward("setup", "claude-code", "--project")
    hold = Hold()
    turn = agents.model.script(write_file("early"), hold, write_file("late"))
    copilot = start(agents, "copilot", turn, env=PLAN)
    hold.wait()
    advice = turn.results[0].text.partition("with: ")[2].split()[:5]
    assert "the one writer" in agents.run(*advice).stderr
    assert "Copilot CLI session" in agents.run("treeward", "guard", "who").stdout
    hold.release()
    copilot.wait()
    assert git(repo, "status", "--porcelain") == "?? .claude/\n?? late"


def test_gemini_is_guarded_by_the_hooks_that_it_migrates(agents, repo):
    treeward("setup", "claude-code", "--project")
    agents.run(*program("gemini"), "hooks", "migrate", "--from-claude")
    results = finish(agents, "gemini", write_file("new"), shell("touch new"), shell("cat README"), env=PLAN)
    assert ["plan mode" in each for each in results] == [True, True, False] and not (repo / "new").exists()


def test_cursors_documented_events_are_answered_in_its_documented_form(repo, spawn):
    cursor = StandIn(spawn)

    def send(name, conversation="one", **fields):
        event = {"hook_event_name": name, "conversation_id": conversation, "workspace_roots": [str(repo)]}
        said = cursor.run("treeward", "hook", "claude-code", input=json.dumps({**event, **fields})).stdout
        return json.loads(said) if said else None

    assert send("preToolUse", tool_name="Write", tool_input={"file_path": "a"}) is None
    for tool, given in (("Shell", {"command": "touch a"}), ("Delete", {"path": "README"})):
        answer = send("preToolUse", "two", tool_name=tool, tool_input=given)
        assert answer["permission"] == "deny" and "held by Cursor session one" in answer["agent_message"]
    send("sessionEnd")
    assert state(repo) == "free"


def test_an_unknown_program_is_refused_and_is_promised_nothing(repo, spawn):
    stranger = StandIn(spawn, env=PLAN)
    assert "does not know its tools" in stranger.tool("create_file", {}, timestamp="now")
    assert stranger.send("SessionStart", timestamp="now").stdout == ""
    assert StandIn(spawn, env={"TREEWARD_GUARD": "0"}).tool("create_file", {}, timestamp="now") == ""


def test_claude_code_is_still_itself_when_another_agent_started_it(repo, spawn):
    inherited = {"COPILOT_CLI": "1", "GEMINI_CLI": "1", "COPILOT_PROJECT_DIR": str(repo)}
    claude = StandIn(spawn, env=PLAN | inherited)
    answer = claude.hook("PreToolUse", tool_name="Write", tool_input={"file_path": repo / "a"})
    assert "/treeward:implement" in refusal(answer)
