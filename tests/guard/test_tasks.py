"""The guard and tasks together."""

from pathlib import Path

import pytest

from tests.guard.host import state
from tests.support import git, treeward, wait_until, write
from tests.support.pool import status_of
from tests.tasks.support import start, tasks


def parked_and_back(name):
    """Returns the task's new checkout. Another task has its old one."""
    treeward("park", name)
    start("other")
    return start(name)


@pytest.mark.parametrize("wrote", [False, True])
def test_a_session_follows_its_task_to_another_slot_and_no_further(agent, repo, wrote):
    one = agent(cwd=(old := start("x")))
    assert not (one.write(old / "file") if wrote else one.shell("treeward guard who"))
    one.hook("SessionEnd")
    new = parked_and_back("x")
    again = agent(cwd=new, session=one.session)
    assert again.write(new / "file") == "" and again.write(old / "file")
    assert (state(new), state(old)) == ("held", "free")
    again.hook("SessionEnd")
    assert "plan" in agent(cwd=old, session=one.session).write(old / "file")


def test_plan_mode_follows_a_task_too(agent, repo):
    one = agent(cwd=start("x"))
    one.type("/treeward:plan")
    one.hook("SessionEnd")
    new = parked_and_back("x")
    assert "plan" in agent(cwd=new, session=one.session).write(new / "file")


@pytest.mark.parametrize("planned", ["the task", "the slot's last holder"])
def test_a_fork_takes_after_its_own_task(agent, repo, planned):
    ours, theirs = agent(cwd=start("x")), agent(cwd=(new := start("earlier")))
    for each in (ours, theirs):
        each.type("/treeward:plan" if (each is ours) == (planned == "the task") else "/treeward:leases")
        each.hook("SessionEnd")
    treeward("park", "x")
    start("other")
    treeward("return", "earlier")
    assert start("x") == new
    fork = agent(cwd=new)
    fork.hook("SessionStart", source="fork")
    assert ("plan" in fork.write(new / "file")) == (planned == "the task")


def test_a_look_at_a_parked_tasks_session_does_not_change_how_it_resumes(agent, repo):
    one = agent("codex", cwd=start("x"), flags=["--managed-daemon"])
    one.hook("SessionStart")
    one.cwd = str(parked_and_back("x"))
    assert treeward("guard", "segment", "--session", one.session).stdout.startswith("lost")
    one.hook("UserPromptSubmit")
    assert one.write(f"{one.cwd}/file") == ""


def test_a_checkout_outside_its_slot_is_not_taken_for_a_move(agent, repo):
    write(repo, {"treeward.toml": 'worktree_path = "{repo_parent}/{repo}-{slot}"\n'})
    one = agent("codex", cwd=(place := start("x")))
    one.hook("SessionStart")
    keeper = one.keeper
    one.hook("UserPromptSubmit")
    assert place.parent == repo.parent
    assert one.keeper == keeper


def test_a_session_that_codexs_daemon_has_kept_follows_its_task(agent, repo):
    one = agent("codex", cwd=start("x"), flags=["--managed-daemon"])
    one.hook("SessionStart")
    one.cwd = str(parked_and_back("x"))
    one.hook("UserPromptSubmit")
    assert one.write(f"{one.cwd}/file") == ""


def test_a_session_that_moved_into_its_task_is_resumed_there(agent, repo):
    one = agent()
    assert one.write(repo / "file") == ""
    slot = one.send("WorktreeCreate", name="x").stdout.strip()
    assert one.write(f"{slot}/file", cwd=slot) == ""
    one.hook("SessionEnd")
    assert agent(cwd=slot, session=one.session).write(f"{slot}/file") == ""
    assert state(repo) == "free"


def test_plan_mode_may_look_at_tasks_and_no_more(agent, repo):
    one = agent(cwd=start("x"))
    one.type("/treeward:plan")
    assert one.shell("treeward list; treeward ls --json; treeward diff x --stat") == ""
    for command in ("land", "park x", "rename x y", "run x -- ls", "exec x -- ls", "diff --output=file"):
        assert "plan mode" in one.shell(f"treeward {command}")
    one.type("/treeward:implement")
    assert one.shell("treeward diff && treeward land") == ""
    assert "only the user" in one.shell("treeward exec x -- treeward guard implement ..")
    assert "works in" in one.shell(f"treeward exec x -- touch {repo}/file")


def test_claude_codes_worktree_is_a_task_until_it_removes_it(agent, repo):
    first, second = agent(), agent()
    slot = first.send("WorktreeCreate", name="fix/it").stdout.strip()
    first.kill()
    assert [(each["branch"], each["agent"], each["state"]) for each in tasks().values()] == [
        ("fix/it", "claude-code", "stopped")
    ]
    write(slot, {"draft": "x"})
    assert "draft" in second.send("WorktreeRemove", worktree_path=slot).stderr and "fix/it" in tasks()
    Path(slot, "draft").unlink()
    assert second.send("WorktreeRemove", worktree_path=slot).returncode == 0
    assert tasks() == {}


def test_claude_code_does_not_remove_a_task_that_it_never_held(agent, repo):
    assert "another holder" in agent().send("WorktreeRemove", worktree_path=start("x")).stderr
    assert "x" in tasks()


@pytest.mark.parametrize("name", ["123", "main", "a..b", "agent-aa901989b7f76ebf4"])
def test_a_name_that_is_no_tasks_still_gets_a_worktree(agent, repo, name):
    one = agent()
    slot = one.send("WorktreeCreate", name=name).stdout.strip()
    assert status_of(slot)["status"] == "leased" and git(slot, "branch", "--show-current") == ""
    one.kill()
    wait_until(lambda: status_of(slot)["status"] == "available")
