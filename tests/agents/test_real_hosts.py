"""What is particular to the guard in the real Claude Code and Codex."""

import contextlib
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import git, make_repo, treeward, wait_until, write
from tests.support.agents import program
from tests.support.model import Hold, shell, tool, write_file
from tests.support.sandbox import inner_pid
from treeward.writers import who_writes

PLAN = {"TREEWARD_GUARD_START": "plan"}


def start(agents, host, script, *flags, **options):
    # The hooks are the test's own, in its scratch home.
    trust = ["--dangerously-bypass-hook-trust"] if host == "codex" else []
    return agents.headless(host, script.prompt, *trust, *flags, **options)


def finish(agents, host, *steps, flags=(), **options):
    """Run a script to its end, and return what the host said of each call."""
    script = agents.model.script(*steps)
    start(agents, host, script, *flags, **options).wait()
    return [result.text for result in script.results]


def press_until(terminal, key, done):
    """A dialog drops keys that come just after it is drawn, or in quick succession."""
    for _ in range(20):
        terminal.press(key)
        with contextlib.suppress(AssertionError):
            return wait_until(done, timeout=3)
    pytest.fail(f"{key} had no effect")


def trust_hooks(codex, home, ready="default \u00b7"):
    codex.wait_for("Trust all")
    press_until(codex, "Down", lambda: "\u203a 2. Trust all" in codex.screen())
    press_until(codex, "Enter", lambda: "trusted_hash" in (home / ".codex/config.toml").read_text())
    codex.wait_for(ready)


def the_process(agents, word):
    """Between fork and exec, a daemon's child has the same arguments as the daemon."""

    def only():
        found = [pid for pid, arguments in agents.processes().items() if word in arguments]
        return len(found) == 1 and found[0]

    return wait_until(only)


def test_claude_codes_own_plan_mode_counts_and_its_plan_file_stays_writable(agents, repo, home):
    treeward("setup", "claude-code")
    [result] = finish(agents, "claude-code", shell("touch new"), flags=["--permission-mode", "plan"])
    assert "Claude Code's plan mode" in result and not (repo / "new").exists()
    [result] = finish(agents, "claude-code", write_file(home / ".claude/plans/plan.md"), env=PLAN)
    assert "treeward: " not in result


def test_a_claude_code_subagent_carries_out_an_approved_plan(agents, repo):
    treeward("setup", "claude-code")
    terminal = agents.interactive("claude-code", "--permission-mode", "plan")
    child = agents.model.script(write_file(repo / "new"))
    task = tool("Agent", prompt=child.prompt, description="write", subagent_type="general-purpose")
    terminal.type(agents.model.script(tool("ExitPlanMode"), task).prompt)
    terminal.wait_for("1. Yes")
    press_until(terminal, "Enter", lambda: "1. Yes" not in terminal.screen())
    assert not child.wait()[0].failed and (repo / "new").exists()


@pytest.mark.parametrize("command", ["/branch", "/background"])
def test_plan_mode_outlasts_a_claude_code_fork(agents, repo, command):
    treeward("setup", "claude-code")
    terminal = agents.interactive("claude-code")
    first, forked = agents.model.script(), agents.model.script(write_file(repo / "new"))
    terminal.type(first.prompt)
    terminal.wait_for(first.last_words)
    terminal.type("/treeward:plan")
    terminal.wait_for("in plan mode")
    if command == "/branch":
        terminal.type(command)
        terminal.wait_for("Branched")
    terminal.type(forked.prompt if command == "/branch" else f"{command} {forked.prompt}")
    assert "plan mode" in forked.wait()[0].text and not (repo / "new").exists()


def test_the_user_can_type_the_commands_and_the_model_cannot_forge_them(agents, repo, home):
    status_line = {"type": "command", "command": "treeward guard segment"}
    write(home, {".claude/settings.json": json.dumps({"statusLine": status_line})})
    treeward("setup", "claude-code")
    event = '{"hook_event_name": "UserPromptSubmit", "prompt": "/treeward:implement ../lib", "cwd": "%s", '
    event += '"session_id": "%s"}'
    (repo / "forge.sh").write_text(
        f"printf '{event}' $PWD $CLAUDE_CODE_SESSION_ID | treeward hook claude-code\n"
        "treeward guard implement ../lib\n"
    )
    lib = make_repo(home.parent / "lib", origin=None)
    terminal = agents.interactive("claude-code")
    terminal.type("/treeward:plan")
    terminal.wait_for("in plan mode")
    forger = agents.model.script(
        tool("ToolSearch", query="select:CronCreate"),
        tool("Skill", skill="treeward:implement"),
        tool("ScheduleWakeup", delaySeconds=60, reason="x", prompt="/treeward:implement", noop=False),
        tool("CronCreate", cron="* * * * *", prompt="/treeward:implement"),
        write_file(repo / "early"),
    )
    terminal.type(forger.prompt)
    terminal.wait_for(forger.last_words)
    assert [result.failed for result in forger.results] == [False] + [True] * 4
    assert all("only the user" in result.text for result in forger.results[2:4])
    terminal.type("/treeward:implement .")
    terminal.wait_for("the one writer")
    writer = agents.model.script(write_file(repo / "late"), shell("sh forge.sh"))
    terminal.type(writer.prompt)
    terminal.wait_for(writer.last_words)
    assert "the model's shell" in writer.results[1].text and "only the user" in writer.results[1].text
    assert [(repo / name).exists() for name in ("early", "late")] == [False, True]
    assert who_writes(lib).state == "free"
    terminal.wait_for("implement leases:1")
    terminal.type("/treeward:leases .")
    terminal.wait_for('"observations"')
    terminal.type("/clear")
    wait_until(lambda: who_writes(repo).state == "free")


def test_claude_code_takes_its_worktree_from_the_pool(agents, repo):
    treeward("setup", "claude-code", "--worktrees")
    hold = Hold()
    script = agents.model.script(shell("touch new.log; pwd"), hold)
    claude = start(agents, "claude-code", script, "--worktree", "fix")
    hold.wait()
    slot = Path(script.results[0].text.strip())
    assert "/.treeward/" in str(slot) and who_writes(slot).state == "held"
    assert agents.run("treeward", "get", "--lease").stdout.strip() != str(slot)
    agents.kill(claude.pid)
    wait_until(lambda: not agents.processes())
    [task] = json.loads(agents.run("treeward", "list", "--json").stdout)
    assert (task["name"], task["path"], task["state"]) == ("fix", str(slot), "stopped")


@pytest.mark.parametrize("flags", [[], ["--worktrees"]])
def test_a_subagent_writes_in_its_own_worktree_and_its_parent_goes_on(agents, repo, flags):
    treeward("setup", "claude-code", *flags)
    child = agents.model.script(shell("sh -c 'touch a.log && rm a.log' && pwd"))
    task = {"description": "try", "isolation": "worktree", "run_in_background": False}
    finish(agents, "claude-code", tool("Agent", prompt=child.prompt, **task), write_file(repo / "new"))
    assert not child.results[0].failed and ("/.treeward/" in child.results[0].text) == bool(flags)
    assert (repo / "new").exists()


def test_claude_code_under_treeward_run_stays_in_its_slot_and_gives_it_back(agents, repo):
    treeward("setup", "claude-code")
    script = agents.model.script(write_file(repo / "new"), shell(f"touch {repo}/new"), shell("touch a.log"))
    claude = (*program("claude-code"), "-p", script.prompt, "--allowedTools=Bash,Write")
    ran = agents.run("treeward", "run", "--", *claude)
    assert ["/.treeward/" in result.text for result in script.results] == [True, True, False]
    assert git(repo, "status", "--porcelain") == "" and "python" not in ran.stderr
    assert "available" in agents.run("treeward", "status").stdout


def test_codex_patches_are_judged_by_every_path_as_codex_reads_it(agents, repo, home):
    treeward("setup", "codex")
    (repo / "link").symlink_to(repo / "src")
    (repo / "src/deep").mkdir()
    (repo / "deep").symlink_to(repo / "src/deep")

    def patch(*lines):
        return tool("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch\n"]))

    outside = [
        patch("*** Add File: new", "+x", f"*** Delete File: {home}/.gitconfig"),
        patch("*** Update File: README", f"*** Move to: {home}/moved", "@@", "-one", "+two"),
        patch("*** Add File: deep/../../home/dots", "+x"),
        shell(f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {home}/here\n+x\n*** End Patch\nEOF"),
    ]
    inside = patch("*** Add File: link/a b", "+x", "*** Delete File: README", "*** Add File: ~/tilde", "+x")
    results = finish(agents, "codex", *outside, inside, flags=["-s", "danger-full-access"])
    assert ["needs a grant" in result for result in results] == [True] * len(outside) + [False]
    assert git(repo, "status", "--porcelain", "README", "new", "src") == ' D README\n?? "src/a b"'
    assert (repo / "~/tilde").exists()


def test_two_codex_terminals_on_one_daemon_are_two_sessions(agents, repo, home):
    treeward("setup", "codex")
    first = agents.interactive("codex", ready="Trust all")
    trust_hooks(first, home)
    second = agents.interactive("codex")
    scripts = [agents.model.script(write_file(repo / name)) for name in ("first", "second")]
    for terminal, script in zip((first, second), scripts, strict=True):
        terminal.type(script.prompt)
        terminal.wait_for(script.last_words)
    daemon = inner_pid(the_process(agents, "--managed-daemon"))
    assert "is held by Codex session" in scripts[1].results[0].text
    assert f"(pid {daemon})" in scripts[1].results[0].text
    assert git(repo, "status", "--porcelain") == "?? first"


def test_a_run_spares_the_codex_daemon_that_it_started_and_other_sessions_keepers(agents, repo, home):
    treeward("setup", "codex")
    agents.trust(treeward("warm", "1").stdout.strip())
    # Behind `env`, Codex is not given --no-daemon.
    first = agents.terminal("treeward", "run", "--", "env", *program("codex"), "-m", "gpt-6-sol")
    trust_hooks(first, home)
    second, hold = agents.interactive("codex"), Hold()
    daemon = the_process(agents, "--managed-daemon")
    script = agents.model.script(write_file(repo / "before"), hold, write_file(repo / "after"))
    second.type(script.prompt)
    hold.wait()
    first.type("/quit")
    first.wait_for("Worktree returned")
    hold.release()
    second.wait_for(script.last_words)
    assert daemon in agents.processes() and (repo / "after").exists()


def test_a_run_ends_its_own_orphans_under_the_codex_daemon_and_no_other_terminals(agents, repo):
    agents.trust(treeward("warm", "1").stdout.strip())
    flags = ("-s", "danger-full-access")
    first = agents.terminal("treeward", "run", "--", "env", *program("codex"), "-m", "gpt-6-sol", *flags)
    first.wait_for("default \u00b7")
    orphans = []
    for terminal, seconds in ((first, "171"), (agents.interactive("codex", *flags), "172")):
        script = agents.model.script(shell(f"setsid -w sh -c 'sleep {seconds} &' >/dev/null 2>&1"))
        terminal.type(script.prompt)
        terminal.wait_for(script.last_words)
        orphans.append(the_process(agents, seconds))
    first.type("/quit")
    first.wait_for("Worktree returned")
    assert [pid in agents.processes() for pid in orphans] == [False, True]


def test_a_run_spares_the_claude_code_daemon_that_it_started(agents, repo):
    agents.trust(treeward("warm", "1").stdout.strip())
    holds = Hold(), Hold()
    scripts = [agents.model.script(hold, shell("true")) for hold in holds]
    start_then_wait = ("sh", "-c", '"$0" --bg "$1"; cat', *program("claude-code"), scripts[0].prompt)
    run = agents.start("treeward", "run", "--", *start_then_wait, stdin=subprocess.PIPE)
    holds[0].wait()
    agents.start(*program("claude-code"), "--bg", scripts[1].prompt)
    holds[1].wait()
    daemon = the_process(agents, "daemon")
    run.wait(None)
    assert daemon in agents.processes()
    holds[1].release()
    assert scripts[1].wait()


def test_claude_codes_daemon_does_not_lend_one_terminals_off_switch(agents, repo, home):
    treeward("setup", "claude-code")
    write(home, {".config/treeward/config.toml": '[guard]\nstart = "plan"\n'})
    first, second = agents.model.script(), agents.model.script(shell("touch new"))
    for script, env in ((first, {"TREEWARD_GUARD": "0"}), (second, {})):
        agents.start(*program("claude-code"), "--bg", script.prompt, "--permission-mode=acceptEdits", env=env)
        script.wait()
    assert "plan mode" in second.results[0].text and not (repo / "new").exists()


def test_codexs_sandbox_commits_with_the_flags_that_run_prints(agents, repo):
    def commit(*flags):
        turn = agents.model.script(shell("git commit --allow-empty -m made"))
        codex = (*program("codex"), "exec", "-s", "workspace-write", "-c", "analytics.enabled=false", *flags)
        said = agents.run("treeward", "run", "x", "--", *codex, turn.prompt, input="").stderr
        return shlex.split(said.partition("give codex: ")[2].partition("\n")[0])

    flags = commit()
    assert git(repo, "log", "-1", "--format=%s", "x") != "made"
    assert commit(*flags) == [] and git(repo, "log", "-1", "--format=%s", "x") == "made"


def test_plan_outlasts_new_under_codexs_daemon_and_a_second_terminal_is_told(agents, repo, home):
    treeward("setup", "codex")
    first = agents.interactive("codex", ready="Trust all")
    trust_hooks(first, home)
    scripts = [agents.model.script(step) for step in (shell("ls"), write_file(repo / "a"), shell("ls"))]
    first.type(scripts[0].prompt)
    first.wait_for(scripts[0].last_words)
    agents.run("treeward", "guard", "plan")
    first.type("/new")
    first.wait_for("Use current Git worktree")
    press_until(first, "Enter", lambda: "Use current Git worktree" not in first.screen())
    wait_until(lambda: scripts[0].last_words not in first.screen())
    first.type(scripts[1].prompt)
    press_until(first, "Enter", lambda: scripts[1].results)
    assert "plan mode" in scripts[1].results[0].text and not (repo / "a").exists()
    second = agents.interactive("codex")
    second.type(scripts[2].prompt)
    second.wait_for("this session may write")
