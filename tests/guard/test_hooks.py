"""The hooks and the keeper, under a stand-in for the host."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.guard.host import refusal, state
from tests.support import require_linux, run, wait_until, write
from treeward.agents.hooks.hook_settings import guarded_command

BOTH = pytest.mark.parametrize("host", ["claude-code", "codex"])


def told(answer):
    return answer["hookSpecificOutput"]["additionalContext"]


@BOTH
def test_a_killed_agent_frees_its_worktree_though_its_child_lives(agent, repo, home, host):
    first, second = agent(host), agent(host, env={"XDG_RUNTIME_DIR": str(home), "TMPDIR": str(home / "t")})
    assert first.write(repo / "a") == ""
    child = int(first.run("sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!").stdout)
    try:
        assert f"{first.session} (pid {first.process.pid})" in second.write(repo / "b")
        first.kill()
        wait_until(lambda: first.keeper is None)
        assert second.write(repo / "b") == ""
    finally:
        os.kill(child, signal.SIGKILL)
    second.hook("SessionEnd")
    assert state(repo) == "free"
    wait_until(lambda: second.keeper is None)
    assert os.listdir(home / ".treeward/guard/live") == []


def test_the_portable_process_table_serves_too(agent, repo):
    one = agent("codex", env={"TREEWARD_PROCESS_BACKEND": "portable"})
    assert (one.write(repo / "a"), state(repo)) == ("", "held")
    one.kill()
    wait_until(lambda: state(repo) == "free")


def test_a_killed_keeper_leaves_the_session_lost(agent, repo):
    one = agent()
    one.write(repo / "a")
    os.kill(one.keeper, signal.SIGKILL)
    wait_until(lambda: state(repo) == "free")
    assert "lost its write lock" in one.write(repo / "a")
    one.type("/treeward:implement")
    assert one.write(repo / "a") == ""


def test_a_conflict_says_how_to_release_the_other_session(agent, repo):
    first, second = agent(), agent("codex")
    first.write(repo / "a")
    advice = f"treeward guard plan --session {first.session}`"
    assert advice in second.write(repo / "a")
    assert advice in second.hook("UserPromptSubmit", prompt="go on")["systemMessage"]


def test_parallel_first_hooks_share_one_keeper(agent, repo):
    one = agent()
    event = one.event("PreToolUse", tool_name="Write", tool_input={"file_path": repo / "a"})
    environment = os.environ | {"CLAUDE_PID": str(one.process.pid)}

    def hook(_):
        return run("treeward", "hook", "claude-code", input=event, env=environment).stdout

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(hook, range(4))) == [""] * 4
    assert state(repo) == "held"


def test_the_repository_cannot_supply_the_keepers_modules(agent, repo):
    write(repo, {"json.py": "open('ran', 'w')", "treeward/__init__.py": "open('ran', 'w')"})
    assert agent().write(repo / "a") == ""
    assert not (repo / "ran").exists()


def test_plan_mode_survives_a_resume_and_one_id_in_two_terminals_is_two_writers(agent, repo):
    first = agent()
    first.write(repo / "a")
    twin = agent(session=first.session)
    assert "held by" in twin.write(repo / "a")
    twin.kill()
    write(repo, {"README": "edited"})
    assert "uncommitted changes" in first.type("/treeward:plan")
    first.kill()
    resumed = agent(session=first.session)
    assert "plan mode" in told(resumed.hook("SessionStart", source="resume"))
    assert "plan mode" in resumed.write(repo / "a")


@pytest.mark.parametrize(("content", "words"), [("", "damaged"), ('{"version": 9}', "version 9")])
def test_unusable_saved_state_resumes_guarded(agent, repo, home, content, words):
    write(home, {".treeward/guard/saved/claude-code.abc.json": content})
    one = agent(session="abc")
    assert words in one.write(repo / "a")
    one.type("/treeward:implement")
    assert one.write(repo / "a") == ""


def test_clear_ends_the_old_session_even_without_its_end_event(agent, repo):
    one = agent()
    one.write(repo / "a")
    one.session = "../an odd\nid"
    one.hook("SessionStart", source="clear")
    assert one.write(repo / "a") == ""


def test_a_conflict_gives_the_command_that_releases_an_idle_session(agent, repo):
    codex = agent("codex")
    assert codex.write(repo / "a") == ""
    codex.session = "after-slash-new"
    run(*codex.write(repo / "a").split("`")[1].split())
    assert codex.write(repo / "a") == ""


def test_a_fork_keeps_plan_mode_and_inherits_no_authority(agent, repo, other):
    planner, writer, elsewhere = agent(), agent(), agent(cwd=other)
    planner.type("/treeward:plan")
    writer.type(f"/treeward:implement {other}")
    planner.hook("SessionEnd")
    elsewhere.hook("SessionStart", source="startup")
    fork = agent(cwd=repo / "src")
    assert "it is a fork" in fork.hook("SessionStart", source="fork")["systemMessage"]
    assert "plan mode" in fork.write(repo / "a")
    writer.hook("SessionEnd")
    assert "holds no worktree yet" in told(agent().hook("SessionStart", source="fork"))


@pytest.mark.parametrize("tool", ["Agent", "SendMessage"])
def test_a_subagent_may_write_as_soon_as_the_plan_is_approved(agent, repo, tool):
    one = agent()
    one.hook("UserPromptSubmit", prompt="plan it", permission_mode="plan")
    assert one.tool(tool, {"prompt": "do it"}, permission_mode="acceptEdits") == ""
    assert one.write(repo / "a", permission_mode="acceptEdits", agent_id="sub") == ""


def test_a_subagents_own_mode_binds_it_alone(agent, repo):
    one = agent()
    assert one.write(repo / "a", permission_mode="default") == ""
    assert "plan mode" in one.write(repo / "a", permission_mode="plan", agent_id="sub")
    assert state(repo) == "held"
    assert (one.shell("ls", permission_mode="plan"), state(repo)) == ("", "free")
    assert "plan mode" in one.shell("touch a", permission_mode="acceptEdits", agent_id="sub")
    assert "subagent" in one.type("/treeward:implement", agent_id="sub")
    assert one.write(repo / "a", permission_mode="default") == ""


def test_claude_codes_plan_and_memory_files_are_always_writable(agent, repo, home):
    write(repo, {".claude/settings.json": '{"plansDirectory": "docs/plans"}'})
    one = agent(env={"TREEWARD_GUARD_START": "plan"})
    for path in (".claude/plans/p.md", ".claude/projects/x/memory/m.md", repo / "docs/plans/p.md"):
        assert one.write(home / path) == ""
    for path in (".claude/plans/../settings.json", repo / "docs/plans/run.sh"):
        assert "plan mode" in one.write(home / path)
    assert "plan mode" in one.tool("NotebookEdit", {"notebook_path": repo / "n.ipynb"})
    assert "plan mode" in one.tool("Monitor", {"command": "touch a"})
    assert one.tool("Read", {"file_path": repo / "README"}) == ""


AS_ON_MACOS = """
from treeward.process import confinement
confinement.SEATBELT, confinement.obstacle = True, str
"""
SANDBOX_ON, SANDBOX_OFF = ({"sandbox": {"enabled": enabled}} for enabled in (True, False))


@pytest.mark.parametrize(
    ("host", "flags", "settings", "offered"),
    [
        ("codex", [], {}, False),
        ("codex", ["--yolo"], {}, True),
        ("claude-code", [], {}, True),
        ("claude-code", [], {"settings": SANDBOX_ON, "settings.local": {}}, False),
        ("claude-code", [], {"settings": SANDBOX_ON, "settings.local": SANDBOX_OFF}, True),
    ],
)
def test_on_macos_readonly_is_not_offered_inside_a_hosts_sandbox(
    agent, repo, home, host, flags, settings, offered
):
    write(repo, {f".claude/{name}.json": json.dumps(values) for name, values in settings.items()})
    write(home, {"patch/sitecustomize.py": AS_ON_MACOS})
    one = agent(host, flags=flags, env={"TREEWARD_GUARD_START": "plan", "PYTHONPATH": str(home / "patch")})
    note, refused = told(one.hook("SessionStart")), one.shell("./script.sh")
    assert "plan mode" in refused
    assert ["treeward readonly" in each for each in (note, refused)] == [offered, offered]


def test_the_model_cannot_schedule_or_send_a_command(agent, repo):
    one, command = agent(), "\ufeff/treeward:implement"
    assert "only the user" in one.tool("CronCreate", {"prompt": command})
    assert "only the user" in one.tool("SendMessage", {"message": command})
    tasks = {"file_path": repo / ".claude/scheduled_tasks.json", "content": f'{{"prompt": "{command}"}}'}
    assert "only the user" in one.tool("Write", tasks)
    assert one.tool("SendMessage", {"message": "Ask the user for /treeward:implement"}) == ""


def test_the_model_is_told_its_state_when_that_changes(agent, repo, other):
    one = agent()
    assert "first write" in told(one.hook("SessionStart"))
    assert one.hook("UserPromptSubmit", prompt="explain /treeward:plan") is None
    one.type(f"/treeward:implement '{other}' .")
    assert f"{repo}, {other}" in told(one.hook("UserPromptSubmit", prompt="go"))
    assert json.loads(one.type("/treeward:leases"))["held"] == [str(repo), str(other)]
    assert json.loads(one.type("/treeward:grants ~/file"))["inspected"][0]["problem"] is None
    assert "Use one of" in one.type("/treeward:plan now")
    assert "unclosed quote" in one.type("/treeward:implement 'x")


def test_switching_the_guard_off_is_visible(agent, repo):
    agent().write(repo / "a")
    one = agent(env={"TREEWARD_GUARD": "0"})
    assert "unguarded" in one.hook("SessionStart")["systemMessage"]
    assert one.write(repo / "a") == ""
    assert one.run("treeward", "guard", "segment").stdout == "unguarded (another writer)\n"


def test_one_codex_daemon_keeps_its_sessions_apart_and_lends_no_variables(agent, repo):
    daemon = agent("codex", flags=["app-server", "--managed-daemon"], env={"TREEWARD_GUARD": "0"})
    assert daemon.write(repo / "a", session_id="one") == ""
    assert "Codex session one" in daemon.write(repo / "a", session_id="two")
    daemon.hook("SessionEnd", session_id="one")
    assert daemon.write(repo / "a", session_id="two") == ""


def test_a_start_in_plan_holds_under_a_daemon(agent, repo):
    daemon = agent("codex", flags=["app-server", "--managed-daemon"], env={"TREEWARD_GUARD_START": "plan"})
    assert "plan mode" in daemon.write(repo / "a")


def test_plan_mode_makes_and_removes_no_worktree_but_a_conflict_may(agent, repo):
    planner, writer, second = agent(env={"TREEWARD_GUARD_START": "plan"}), agent(), agent()
    assert "plan mode" in planner.tool("EnterWorktree", {"name": "x"})
    assert "plan mode" in planner.tool("ExitWorktree", {"action": "remove"})
    assert (
        planner.tool("EnterWorktree", {"path": "x"}) == planner.tool("ExitWorktree", {"action": "keep"}) == ""
    )
    assert writer.write(repo / "a") == "" and "held by" in second.write(repo / "a")
    assert second.tool("EnterWorktree", {}) == ""


def test_no_argument_moves_a_shell_that_has_none_for_its_directory(agent, repo, other):
    assert agent().tool("Bash", {"command": "make", "": str(other)}) == ""
    assert (state(repo), state(other)) == ("held", "free")


def test_a_patch_is_taken_whole_or_not_at_all(agent, repo, other):
    agent(cwd=other).write(other / "a")
    patch = "*** Begin Patch\n*** Update File: README\n*** Move to: ../lib/moved\n*** End Patch"
    assert "held by" in agent("codex").tool("apply_patch", {"command": patch})
    assert state(repo) == "free"


BAD_INPUT = {
    "empty": "",
    "not JSON": "{",
    "a list": "[]",
    "deep": "[" * 200_000,
    "no path": '{"hook_event_name": "PreToolUse", "tool_name": "Write", "session_id": "a", "cwd": "/"}',
    "huge": json.dumps({"hook_event_name": "PreToolUse", "padding": "x" * (17 << 20)}),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_is_refused(name):
    assert refusal(json.loads(run("treeward", "hook", "claude-code", input=BAD_INPUT[name]).stdout))


def test_a_command_past_the_limits_is_refused(agent, repo):
    assert "smaller commands" in agent().shell("echo " + "$(echo " * 3000 + ")" * 3000)


def test_a_keeper_that_cannot_start_means_a_refusal_but_reading_goes_on(agent, repo, home):
    write(home, {".treeward": ""})
    one = agent()
    assert "treeward setup claude-code --remove" in one.write(repo / "a")
    assert one.shell("git status") == ""


def test_a_stuck_keeper_means_a_refusal_by_the_deadline(agent, repo):
    one = agent()
    one.write(repo / "a")
    event = one.event("PreToolUse", tool_name="Write", tool_input={"file_path": repo / "a"})
    os.kill(keeper := one.keeper, signal.SIGSTOP)
    try:
        answer = one.run("treeward", "hook", "claude-code", "--deadline", "0.3", input=event).stdout
    finally:
        os.kill(keeper, signal.SIGCONT)
    assert "too long" in refusal(json.loads(answer))
    assert one.write(repo / "a") == ""


@pytest.mark.parametrize("shell", ["/bin/sh", "bash"])
@pytest.mark.parametrize("fault", ["exit 1", "exit 2", "kill -9 $$", "exec sleep 600", "kill -STOP $$", None])
def test_the_wrapper_turns_any_failure_into_a_refusal(home, shell, fault):
    program = ["sh", "-c", fault] if fault else [str(home / "it's gone")]
    command = guarded_command(program, "codex", 1).replace("/bin/sh", shell)
    # `run` returns only once nothing has the output open, as the hosts do.
    result = run("/bin/sh", "-c", command, input="{}", status=2, timeout=60)
    assert "TREEWARD_GUARD=0" in result.stderr
    run("/bin/sh", "-c", command, input="{}", env=os.environ | {"TREEWARD_GUARD": "0"})


@pytest.mark.parametrize("shell", ["/bin/sh", "bash"])
def test_the_wrapper_passes_an_answer_on_and_leaves_nothing_running(shell):
    command = guarded_command(["sh", "-c", "cat"], "codex", 600).replace("/bin/sh", shell)
    result = run("treeward", "reap", "--fail-on-leak", "--", "/bin/sh", "-c", command, input="answer")
    assert (result.stdout, result.stderr) == ("answer", "")


def test_a_write_check_imports_nothing_heavy(agent, repo):
    require_linux("a process table that needs no library")
    one = agent()
    one.write(repo / "a")
    event = one.event("PreToolUse", tool_name="Write", tool_input={"file_path": repo / "a"})
    program = "import sys; from treeward.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = set(one.run(sys.executable, "-c", program, "hook", "claude-code", input=event).stdout.split())
    assert "treeward.guard.keeper.client" in loaded
    assert not loaded & {
        "argparse",
        "typing",
        "subprocess",
        "socket",
        "treeward.guard.shell.syntax.parser",
        "treeward.guard.session",
    }
