"""MCP tools, isolated subagents, leaks and removed slots, in the real Claude Code and Codex."""

import json
import sys
from pathlib import Path

import pytest

from tests.agents.test_real_hosts import PLAN, finish, start, the_process
from tests.support import git, mcp_server, treeward, wait_until
from tests.support.model import Hold, shell, tool, write_file

_SERVER = {"command": sys.executable, "args": [mcp_server.__file__]}
MCP = {
    "claude-code": [
        f"--mcp-config={json.dumps({'mcpServers': {'files': _SERVER}})}",
        "--allowedTools=mcp__files",
    ],
    "codex": [
        f"--config=mcp_servers.files.{key}={json.dumps(value)}"
        for key, value in (_SERVER | {"required": True, "default_tools_approval_mode": "approve"}).items()
    ],
}


def mcp(name, **arguments):
    return lambda host: (f"mcp__files{'.' if host == 'codex' else '__'}{name}", arguments)


@pytest.mark.parametrize("host", MCP)
def test_in_plan_an_mcp_tool_may_read_and_not_write(agents, repo, host):
    treeward("setup", host)
    calls = (mcp("write_file", path="new", content="x"), mcp("read_file", path="README"))
    results = finish(agents, host, *calls, mcp("create_ticket", title="t"), flags=MCP[host], env=PLAN)
    assert "plan mode" in results[0] and "one" in results[1] and "plan mode" in results[2]
    assert not (repo / "new").exists()


def test_an_mcp_tool_writes_in_the_sessions_slot_and_not_in_the_main_checkout(agents, repo):
    treeward("setup", "claude-code")
    slot = Path(treeward("get", "--lease").stdout.strip())
    calls = (mcp("write_file", path=str(place / "new"), content="x") for place in (repo, slot))
    results = finish(agents, "claude-code", *calls, flags=MCP["claude-code"], cwd=slot)
    assert f"use {slot}/new instead" in results[0]
    assert ((repo / "new").exists(), (slot / "new").exists()) == (False, True)


@pytest.mark.parametrize("flags", [[], ["--worktrees"]])
def test_an_isolated_subagent_stays_out_of_the_checkout_that_its_parent_writes(agents, repo, flags):
    treeward("setup", "claude-code", *flags)
    strays = (f"touch {repo}/a", f"echo x > {repo}/b", f"sed -i s/one/two/ {repo}/README")
    # The server runs in the main checkout, so a relative path leads there.
    child = agents.model.script(
        *map(shell, strays),
        mcp("write_file", path="c", content="x"),
        mcp("write_memory", title="e"),
        shell("touch d"),
    )
    task = tool(
        "Agent", prompt=child.prompt, description="try", isolation="worktree", run_in_background=False
    )
    finish(
        agents,
        "claude-code",
        write_file(repo / "before"),
        task,
        shell("touch after"),
        flags=MCP["claude-code"],
    )
    assert ["This subagent works in" in result.text for result in child.results] == [True] * 5 + [False]
    assert git(repo, "status", "--porcelain", ":!.claude") == "?? after\n?? before"


def test_claude_code_owns_the_slot_that_it_asked_for_and_not_the_next(agents, repo):
    treeward("setup", "claude-code")
    ours, theirs = treeward("warm", "2").stdout.split()
    hold = Hold()
    script = agents.model.script(
        shell("treeward --lease"), hold, *(shell(f"touch {each}/a") for each in (ours, theirs))
    )
    claude = start(agents, "claude-code", script)
    hold.wait()
    taken = agents.run("treeward", "get", "--lease").stdout.strip()
    hold.release()
    claude.wait()
    assert {each: Path(each, "a").exists() for each in (ours, theirs)} == {
        each: each != taken for each in (ours, theirs)
    }


@pytest.mark.parametrize("killed", [False, True])
def test_what_a_worktree_session_started_ends_with_it(agents, repo, killed):
    treeward("setup", "claude-code", "--worktrees")
    hold = Hold()
    script = agents.model.script(shell("setsid nohup sleep 171 >/dev/null 2>&1 &"), hold)
    claude = start(agents, "claude-code", script, "--worktree", "fix")
    hold.wait()
    the_process(agents, "171")
    agents.kill(claude.pid) if killed else hold.release()
    wait_until(lambda: not agents.processes())


def test_codex_stays_in_plan_when_its_slot_has_been_removed(agents, repo, home):
    treeward("setup", "codex")
    agents.trust(slot := treeward("get", "--lease").stdout.strip())
    finish(agents, "codex", cwd=slot, env=PLAN)
    [saved] = (home / ".treeward/guard/saved").glob("codex.*")
    agents.run("treeward", "destroy", "--yes", "--include-leased", slot)
    flags = ["-s", "danger-full-access", "resume", saved.suffixes[0][1:]]
    results = finish(agents, "codex", write_file(repo / "new"), flags=flags)
    assert "plan mode" in results[0] and not (repo / "new").exists()
