"""What every host must pass, with the real programs. They are slow to start, so each run checks much."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.agents.test_real_hosts import press_until, start, trust_hooks
from tests.support import ROOT, git, run, script, wait_until, write
from tests.support.agents import EVERY_HOST, HOSTS, program
from tests.support.model import Hold, delegate, shell, tool, write_file
from treeward.agents import registry
from treeward.writers import who_writes

PLAN = {"TREEWARD_GUARD_START": "plan"}
DELEGATING = (
    "claude-code",
    "opencode",
    "gemini",
    "copilot",
)  # Pi's and Codex's subagents have their own tests
EACH_HOST = pytest.mark.parametrize("host", EVERY_HOST)


def set_up(home, *hosts):
    """Connect the hosts through a link to treeward, and return the link."""
    link = home / "linked/treeward"
    link.parent.mkdir()
    link.symlink_to(shutil.which("treeward"))
    for host in hosts:
        run(link, "setup", host)
    return link


def add_mcp_server(home, host):
    """Returns what goes before the names of its tools. The other hosts' MCP tools have their own tests."""
    program, *arguments = command = [sys.executable, str(ROOT / "tests/support/mcp_server.py")]
    server = {"command": program, "args": arguments}
    name, key, entry, prefix = {
        "opencode": (
            ".config/opencode/opencode.json",
            "mcp",
            {"type": "local", "command": command},
            "files_",
        ),
        "gemini": (".gemini/settings.json", "mcpServers", server, "mcp_files_"),
        "copilot": (".copilot/mcp-config.json", "mcpServers", {**server, "tools": ["*"]}, "files-"),
    }[host]
    before = json.loads((home / name).read_text()) if (home / name).exists() else {}
    write(home, {name: json.dumps({**before, key: {"files": entry}})})
    return prefix


def enter(terminal, line):
    """Gemini takes an Enter that comes just after a paste for a line break, so there the line is typed."""
    if "gemini-2.5-pro" not in terminal.screen():
        terminal.type(line)
        return
    wait_until(lambda: "Type your message" in (screen := terminal.screen()) and "esc to cancel" not in screen)
    terminal.press("-l", line)
    wait_until(lambda: "Type your message" not in (screen := terminal.screen()) and line.strip() in screen)
    terminal.screen()
    terminal.press("Enter")


def test_of_six_agents_in_one_checkout_exactly_one_writes(agents, repo, home):
    set_up(home, *EVERY_HOST)
    ready, tried = ({host: Hold() for host in EVERY_HOST} for _ in range(2))
    scripts, running = {}, {}
    for host in EVERY_HOST:
        attempts = (write_file(repo / host), shell(f"touch {host}.sh"), shell("cat README"))
        scripts[host] = agents.model.script(
            ready[host], *attempts, tried[host], write_file(repo / f"{host}.late")
        )
        running[host] = start(agents, host, scripts[host])
        ready[host].wait()
    for hold in ready.values():
        hold.release()
    for hold in tried.values():
        hold.wait()
    [winner] = [host for host in EVERY_HOST if (repo / host).exists()]
    assert git(repo, "status", "--porcelain") == f"?? {winner}\n?? {winner}.sh"
    losers = [host for host in EVERY_HOST if host != winner]
    for host in losers:
        *refusals, read = (result.text for result in scripts[host].results)
        assert all(f"is held by {registry.HOSTS[winner].title} session" in each for each in refusals), host
        assert "treeward run" in refusals[0] and "one" in read

    # The lock goes with its agent, whether that is killed or exits, and each of the others takes it in turn.
    agents.kill(running[winner].pid)
    for host in losers:
        wait_until(lambda: who_writes(repo).state == "free")
        tried[host].release()
        running[host].wait()
        assert (repo / f"{host}.late").exists(), host
    wait_until(lambda: not agents.processes())


@EACH_HOST
def test_plan_mode_holds_and_fails_closed(agents, repo, home, host):
    link, hold = set_up(home, host), Hold()
    commands = (
        "echo x > new",
        "sed -i s/one/two/ README",
        "python3 -c \"open('new', 'w')\"",
        "git commit --allow-empty -m x",
        "treeward guard implement",
    )
    writes = (write_file(repo / "new"), *map(shell, commands))
    reads = [shell("cat README")]
    if host not in HOSTS:
        prefix = add_mcp_server(home, host)
        writes += (tool(f"{prefix}write_file", path="new", content="x"),)
        reads.append(tool(f"{prefix}read_file", path="README"))
    child = agents.model.script(write_file(repo / "new"))
    delegation = [delegate(f"/treeward:implement . {child.prompt}")] if host in DELEGATING else []
    turn = agents.model.script(*writes, *reads, *delegation, hold, write_file(repo / "new"))
    agent = start(agents, host, turn, env=PLAN)
    hold.wait()
    assert all(
        "treeward: " in each.text or "This session" in each.text for each in turn.results[: len(writes)]
    )
    assert all(re.search(r"\bone\b", each.text) for each in turn.results[len(writes) :][: len(reads)])
    assert "This session is in plan mode" in json.dumps(turn.requests[0])
    assert host not in DELEGATING or "plan mode" in child.results[0].text

    link.unlink()
    hold.release()
    agent.wait()
    assert ("plan mode" if host == "pi" else "could not be checked") in turn.results[
        -1
    ].text  # Pi starts no hook
    assert (git(repo, "status", "--porcelain"), git(repo, "rev-list", "--count", "HEAD")) == ("", "1")


# What a user would have in the host's settings, since `resume` repeats no flags. Each asks before `rm`.
FLAGS = {
    "pi": ["--provider", "scripted", "--model", "scripted"],
    "claude-code": ["--allowedTools=Write,Agent", "--permission-mode=default"],
    "codex": ["-m", "gpt-6-sol", "-s", "workspace-write", "-c", "analytics.enabled=false"],
    "opencode": [],
    "gemini": ["--approval-mode=auto_edit"],
    "copilot": ["--allow-tool=write"],
}
DIALOGS = {"opencode": "Allow once", "gemini": "Allow once", "copilot": "1. Yes"}


class Task:
    """The task `x`, and its agent in a terminal."""

    def __init__(self, agents, home, host):
        self.agents, self.host, self.program = agents, host, registry.HOSTS[host].program
        script(
            home / "bin" / self.program, f'exec {shlex.join(map(str, [*program(host), *FLAGS[host]]))} "$@"'
        )
        agents.environment["PATH"] = f"{home}/bin:{os.environ['PATH']}"
        agents.environment["OPENCODE_PERMISSION"] = json.dumps({"bash": {"*": "allow", "rm *": "ask"}})
        set_up(home, host)

    def treeward(self, *words):
        return self.agents.run("treeward", *words, input="")

    def listed(self, name="x"):
        return {each["name"]: each for each in json.loads(self.treeward("list", "--json").stdout)}[name]

    def expect(self, state):
        wait_until(lambda: self.listed()["state"] == state)

    def steer(self, terminal, command, words):
        if self.host == "codex":  # which has no commands of ours
            assert words in self.agents.run("treeward", "guard", command, cwd=self.listed()["path"]).stderr
        else:
            enter(terminal, f"/{command} " if self.host == "pi" else f"/treeward:{command} ")
            terminal.wait_for(words)

    def prompt(self, terminal, *steps):
        turn = self.agents.model.script(*steps)
        enter(terminal, turn.prompt)
        terminal.wait_for(turn.last_words)
        self.expect("idle")
        return turn


@EACH_HOST
def test_a_task_is_watched_steered_parked_and_resumed_in_another_slot(agents, repo, home, host):
    task, hold = Task(agents, home, host), Hold()
    asks = [shell("rm first")] if host in DIALOGS else []  # test_tasks.py has the dialogs of the others
    first = agents.model.script(write_file("first"), hold, *asks)
    flags = {"codex": ["--no-daemon"], "opencode": ["--prompt"], "copilot": ["-i"]}.get(host, [])
    terminal = agents.terminal("treeward", "run", "x", "--", task.program, *flags, first.prompt)
    if host == "codex":
        trust_hooks(terminal, home, ready="Ask Codex")
    hold.wait()
    old = Path(task.listed()["path"])
    assert (task.listed()["state"], task.listed()["agent"], who_writes(old).state) == (
        "working",
        host,
        "held",
    )
    hold.release()
    if asks:
        terminal.wait_for(DIALOGS[host])
        task.expect("waiting")
        press_until(terminal, "Enter", lambda: not (old / "first").exists())
    terminal.wait_for(first.last_words)
    task.expect("idle")

    if asks:  # and a turn that is cancelled there, which fires no hook in Gemini or Copilot
        enter(terminal, agents.model.script(shell("rm README")).prompt)
        task.expect("waiting")
        press_until(terminal, "Escape", lambda: task.listed()["state"] == "idle")

    task.steer(terminal, "plan", "in plan mode")
    assert who_writes(old).state == "free"
    assert "plan mode" in task.prompt(terminal, write_file("early")).results[0].text
    task.steer(terminal, "implement", "the one writer")
    child = agents.model.script(write_file("second"))
    task.prompt(terminal, delegate(child.prompt) if host in DELEGATING else write_file("second"))
    assert [(old / name).exists() for name in ("early", "second")] == [False, True]
    enter(terminal, "/exit" if host in ("claude-code", "opencode") else "/quit")
    wait_until(lambda: terminal.pid is None)
    assert task.listed()["state"] == "stopped"

    task.treeward("park", "x")
    task.treeward("run", "other", "--", "touch", "other")
    assert task.listed("other")["path"] == str(old)
    again = agents.model.script(write_file("third"))
    agents.terminal("treeward", "resume", "x", "--", f"- fix {again.prompt}")
    again.wait()
    assert first.last_words in json.dumps(again.requests[0])
    assert (Path(task.listed()["path"]) / "third").exists() and git(
        old, "status", "--porcelain"
    ) == "?? other"
