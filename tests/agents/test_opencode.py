"""What is particular to OpenCode: its plan agent, sessions that never end, and its patches."""

from tests.agents.desk import Desk
from tests.guard.host import StandIn
from tests.support import git
from tests.support.model import shell, write_file


def test_its_plan_agent_counts_and_a_new_session_replaces_an_idle_one(agents):
    """It runs in the user's own terminal, where its first prompt is a message."""
    desk = Desk(agents, "opencode")
    terminal = desk.open("x", "--agent", "plan")
    terminal.wait_for("Ask anything")
    desk.expect("x", "idle")

    def prompt(step, give=terminal.type):
        turn = agents.model.script(step)
        give(turn.prompt)
        terminal.wait_for(turn.last_words)
        return turn.results[0].text

    assert "OpenCode's plan mode" in prompt(
        shell("touch early"), lambda text: desk.treeward("send", "x", text)
    )
    desk.send_while_it_works("x")
    terminal.press("Tab")
    terminal.wait_for("Build")
    prompt(write_file("first"))
    terminal.type("/new")
    terminal.wait_for("Ask anything")
    prompt(write_file("second"))
    terminal.type("/treeward:plan ")
    terminal.wait_for("in plan mode")
    terminal.type("/new")
    terminal.wait_for("Ask anything")
    assert "plan mode" in prompt(write_file("third"))
    assert git(desk.task("x")["path"], "status", "--porcelain") == "?? first\n?? second"


def test_each_path_of_a_call_is_judged_as_opencode_reads_it(repo, home, spawn):
    opencode = StandIn(spawn, "opencode")

    def refusal(tool_name, **arguments):
        return (opencode.hook("PreToolUse", tool_name=tool_name, tool_input=arguments) or {}).get(
            "message", ""
        )

    for header in (f"*** Add File:{home}/a", "*** Move to:   ../home/a"):
        assert "needs a grant" in refusal("apply_patch", patchText=f"*** Update File: README\n{header}\n")
    assert "names no file" in refusal("apply_patch", patchText="") and "names no file" in refusal("write")
    assert refusal("apply_patch", patchText="*** Add File: new\n+x") == ""
    assert "guard's own state" in refusal("bash", command="touch x", workdir="../home/.treeward/guard")
