"""States, flags and contention, in real Pi."""

import json
import os

import pytest

from tests.agents.pi.driver import guard_processes, is_held, tools_offered
from tests.support import treeward, wait_until, write
from tests.support.model import Hold, shell, tool, write_file
from treeward.guard.write_locks import WriteLock, Writer


def test_the_first_write_takes_the_worktree_and_plan_gives_it_back(pi, guarded, repo):
    session = pi()
    session.run(shell("git status"))
    assert (session.status, is_held(repo)) == ("lazy", False)

    script = session.run(write_file("new"))
    assert {"write", "edit"} <= tools_offered(script.requests[0])
    assert "activate_pi_package" not in tools_offered(script.requests[0])
    assert (session.status, is_held(repo)) == ("implement leases:1 (app)", True)
    assert session.report("/leases")["held"] == [str(repo)]

    assert "has uncommitted changes" in session.command("/plan")
    assert (session.status, is_held(repo)) == ("plan", False)
    script = session.run(
        write_file("refused"),
        tool("edit", path="README", edits=[{"oldText": "one", "newText": "two"}]),
        shell("touch refused"),
        shell("cat README"),
    )
    assert [result.failed for result in script.results] == [True, True, True, False]
    assert all("/implement" in result.text for result in script.results[:3])
    assert not (repo / "refused").exists()
    assert (repo / "README").read_text() == "one\n"
    assert not {"write", "edit"} & tools_offered(script.requests[0])
    assert "treeward: This session is in plan mode" in json.dumps(script.requests[0])

    assert "takes no arguments" in session.command("/plan the next release")
    assert "unclosed quote" in session.command("/implement 'a")
    session.command("/implement")
    script = session.run(shell("touch allowed"))
    assert (repo / "allowed").exists()
    assert {"write", "edit"} <= tools_offered(script.requests[0])
    session.command("/lazy")
    assert (session.status, is_held(repo)) == ("lazy", False)

    session.command("/implement")
    session.quit()
    assert not is_held(repo)
    assert not guard_processes(guarded)
    assert not list(guarded.home.glob(".treeward/guard/holders/*"))


def test_a_second_pi_waits_its_turn_and_a_killed_pi_frees_the_lock(pi, guarded, repo):
    first, second = pi("--implement"), pi()
    holder = first.call("get_state")["sessionId"]
    refusal = second.refusal(write_file("second"))
    assert f"Pi session {holder}" in refusal
    assert "treeward run" in refusal
    assert second.status == "conflict"
    assert not second.run(shell("cat README")).results[0].failed
    assert second.report("/leases .")["observations"][0]["state"] == "held"

    # A process that the first one started must not keep its lock alive.
    first.run(shell("setsid sleep 600 >/dev/null 2>&1 &"))
    guarded.kill(first.program.pid)
    wait_until(lambda: second.status == "lazy")
    assert ["sleep", "600"] in guarded.processes().values()
    second.run(write_file("second"))
    assert (repo / "second").exists()


def test_pi_and_claude_code_exclude_each_other(pi, guarded, repo):
    treeward("setup", "claude-code")
    hold = Hold()
    claude = guarded.headless("claude-code", guarded.model.script(write_file(repo / "claude"), hold).prompt)
    hold.wait()
    session = pi("--implement")
    assert session.status == "conflict"
    assert "Claude Code session" in session.refusal(shell("touch pi"))

    guarded.kill(claude.pid)
    wait_until(lambda: session.status.startswith("implement"))
    script = guarded.model.script(write_file(repo / "late"))
    guarded.headless("claude-code", script.prompt).wait()
    assert "Pi session" in script.results[0].text
    assert not (repo / "late").exists()
    assert not (repo / "pi").exists()


def test_plan_wins_over_the_other_flags_until_the_user_chooses(pi, repo, other_repo):
    session = pi("--implement", "--lease-roots", json.dumps([str(other_repo("api"))]), "--plan", "a prompt")
    assert session.status == "plan"
    assert "Put the prompt first" in session.notices[0]
    session.command("/again")
    assert session.status == "plan"
    session.command("/implement")
    session.command("/again")
    assert session.status == "implement leases:1 (app)"
    session.call("new_session")
    assert (session.status, is_held(repo)) == ("plan", False)


def test_lease_roots_takes_just_those_and_does_not_undo_plan(pi, repo, other_repo):
    api = other_repo("api")
    session = pi("--lease-roots", '["../api"]')
    assert (is_held(api), is_held(repo)) == (True, False)
    session.command("/plan")
    session.command("/again")
    assert (session.status, is_held(api)) == ("plan", False)


@pytest.mark.parametrize(("value", "reason"), [("../api", "JSON array"), ('["src"]', "not the root")])
def test_bad_lease_roots_leave_the_session_guarded(guarded, repo, value, reason):
    script = guarded.model.script(shell("touch new"))
    assert reason in guarded.headless("pi", script.prompt, "--lease-roots", value).wait().stderr
    assert reason in script.results[0].text
    assert not (repo / "new").exists()


def test_switched_off_is_visibly_unguarded(pi, repo):
    session = pi("--plan", env={"PI_SESSION_GUARD": "0"})
    assert session.status == "unguarded"
    assert "unguarded" in session.notices[0]
    session.run(write_file("new"))
    assert (repo / "new").exists()
    assert not is_held(repo)


def test_modes_change_only_while_the_agent_is_idle(pi, repo):
    session, hold = pi("--implement"), Hold()
    session.begin(hold)
    hold.wait()
    assert "needs an idle agent" in session.command("/plan")
    assert session.report("/leases")["state"] == "implement"
    session.call("abort")
    session.command("/plan")
    assert not is_held(repo)


def test_tools_are_hidden_where_the_guards_own_tools_are_left_out(pi, home, repo):
    write(repo, {"treeward.toml": 'guard.start = "plan"\n', "json.py": "raise SystemExit('shadowed')"})
    session = pi("--tools", "read,write", env={"PYTHONPATH": repo})
    assert tools_offered(session.run().requests[0]) == {"read"}
    session.command("/again")
    session.command("/implement")
    assert tools_offered(session.run().requests[0]) == {"read", "write"}


def test_lazy_outranks_the_setting_and_excludes_the_flags_that_take_a_worktree(pi, repo):
    write(repo, {"treeward.toml": '[guard]\nstart = "implement"\n'})
    assert (pi("--lazy").status, is_held(repo)) == ("lazy", False)
    both = pi("--lazy", "--implement")
    assert (both.status, is_held(repo)) == ("plan", False) and "cannot be combined" in both.notices[0]


def test_reports_take_several_paths_and_list_every_live_holder(pi, repo, other_repo, home):
    api, left, notes = other_repo("api"), other_repo("left"), home / "notes"
    neighbour = Writer("Codex", "7", os.getpid())
    WriteLock(str(left), neighbour).release()
    session = pi("--implement")
    with WriteLock(str(api), neighbour), WriteLock(str(notes), neighbour, file=True):
        seen = session.report("/leases ../api ../left")["observations"]
        assert [(each["root"], each["state"]) for each in seen] == [(str(api), "held"), (str(left), "free")]
        assert [each["state"] for each in session.report("/grants ~/notes ~/b")["inspected"]] == [
            "held",
            "free",
        ]
        own, other = session.report("/lease-holders")["sessions"]
    assert (own["self"], own["worktrees"], own["grants"]) == (True, [str(repo)], [])
    assert other == {
        "holder": seen[0]["holder"],
        "self": False,
        "worktrees": [str(api)],
        "grants": [str(notes)],
    }
