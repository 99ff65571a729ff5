"""What is particular to Copilot CLI: its subagents' ids, its own plan mode, and its patches."""

from tests.agents.test_real_hosts import finish, press_until
from tests.guard.host import StandIn
from tests.support import git, treeward, write
from tests.support.model import delegate, shell, tool, write_file

PLAN = {"TREEWARD_GUARD_START": "plan"}


def test_its_own_plan_mode_counts_until_the_plan_is_approved(agents, repo):
    treeward("setup", "copilot")
    terminal = agents.interactive("copilot", "--allow-all", "--plan")
    grandchild = agents.model.script(write_file("new"))
    child = agents.model.script(delegate(grandchild.prompt))
    steps = (
        shell("python3 -c \"open('early', 'w')\""),
        tool("exit_plan_mode", summary="go"),
        write_file("own"),
    )
    turn = agents.model.script(*steps, delegate(child.prompt))
    terminal.type(turn.prompt)
    terminal.wait_for("Accept plan")
    press_until(terminal, "2", lambda: "Accept plan" not in terminal.screen())
    assert "Copilot CLI's plan mode" in turn.wait()[0].text
    assert git(repo, "status", "--porcelain") == "?? new\n?? own"


def test_a_patch_is_judged_by_every_path(agents, repo, home):
    treeward("setup", "copilot")

    def patch(*lines):
        return tool("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch\n"]))

    outside = patch("*** Add File: early", "+x", f"*** Add File: {home}/outside", "+x")
    wire = {
        "COPILOT_PROVIDER_TYPE": "openai",
        "COPILOT_PROVIDER_WIRE_API": "responses",
        "COPILOT_MODEL": "gpt-5.5",
    }
    refused, _ = finish(agents, "copilot", outside, patch("*** Add File: new", "+x"), env=wire)
    assert "needs a grant" in refused and git(repo, "status", "--porcelain") == "?? new"


def refusal(copilot, tool_name="Write", **fields):
    answer = copilot.hook("PreToolUse", tool_name=tool_name, **{"tool_input": {"path": "new"}, **fields})
    return answer["permissionDecisionReason"] if answer else ""


def test_a_subagents_subagent_belongs_to_the_session_that_started_its_parent(repo, home, spawn):
    copilot = StandIn(spawn, "copilot", session="planner")
    copilot.hook("UserPromptSubmit", prompt="/treeward:plan")
    copilot.hook("SessionStart", session_id="writer")
    for session in ("planner", "writer"):
        write(home, {f".copilot/session-state/{session}/events.jsonl": f'{{"agentId": "of-{session}"}}'})

    def below(parent):
        return refusal(copilot, session_id="deep", agent_id="deep", parent_agent_id=parent)

    assert "plan mode" in below("of-planner") and "cannot tell" in below("unknown") and not below("of-writer")


def test_the_model_cannot_schedule_a_command_or_send_its_own_events(repo, spawn):
    copilot = StandIn(spawn, "copilot", env=PLAN)
    assert "only the user" in refusal(
        copilot, "manage_schedule", tool_input={"prompt": "/treeward:implement"}
    )
    event = copilot.event("UserPromptSubmit", prompt="/treeward:implement")
    shells = {"COPILOT_AGENT_SESSION_ID": copilot.session}
    assert "model's shell" in copilot.run("treeward", "hook", "copilot", input=event, env=shells).stderr
    assert "plan mode" in refusal(copilot) and "plan mode" in refusal(copilot, "write_bash")


def test_plan_mode_outlasts_a_clear(repo, spawn):
    copilot = StandIn(spawn, "copilot")
    copilot.hook("UserPromptSubmit", prompt="/treeward:plan")
    copilot.hook("SessionEnd", reason="user_exit")
    copilot.session = "next"
    copilot.hook("SessionStart", source="new")
    assert "plan mode" in refusal(copilot)
