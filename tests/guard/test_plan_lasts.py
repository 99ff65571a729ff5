"""Plan mode ends only when the user ends it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.guard.host import state
from tests.support import treeward, write
from treeward.guard.saved import SessionFile
from treeward.process import table
from treeward.process.terminate import end_all


def cleared(one, source="clear", *, ends=True):
    """Go on in a new session of the same process, and return what the user is told."""
    if ends:
        one.hook("SessionEnd", reason="clear")
    one.session += "-next"
    return one.hook("SessionStart", source=source).get("systemMessage", "")


@pytest.mark.parametrize(("host", "ends"), [("claude-code", True), ("claude-code", False), ("codex", False)])
def test_plan_outlasts_clear_and_implement_does_not_become_plan(agent, repo, host, ends):
    one, bystander = agent(host), agent(host)
    for each in (one, bystander):
        each.hook("SessionStart")
    treeward("guard", "plan", "--session", one.session)
    assert cleared(bystander, ends=ends) == ""
    assert "plan mode" in cleared(one, ends=ends) and "plan mode" in one.write("file")
    assert bystander.write("file") == ""


@pytest.mark.parametrize("source", ["clear", "fork"])
def test_clear_does_not_open_anothers_slot(agent, repo, source):
    slot = treeward("get", "--lease").stdout.strip()
    one = agent(cwd=slot)
    one.hook("SessionStart")
    one.hook("SessionEnd")
    treeward("return", slot)
    assert treeward("get", "--lease").stdout.strip() == slot
    one.hook("SessionStart", source="resume")
    agent(cwd=slot).hook("SessionStart")
    cleared(one, source, ends=False)
    assert "plan mode" in one.write("file") and "another lease" in one.type("/treeward:implement")
    assert state(slot) == "free"


def test_clear_notices_a_slot_that_was_taken_back_since_the_last_call(agent, repo):
    one = agent(cwd=(slot := treeward("get", "--lease").stdout.strip()))
    one.hook("SessionStart")
    treeward("return", slot)
    assert "plan mode" in cleared(one)


def test_plan_outlasts_a_clear_after_its_keeper_was_killed(agent, repo):
    one = agent()
    one.type("/treeward:plan")
    end_all(lambda: [table.read(pid) for pid in [one.keeper] if pid], grace=0)
    assert "plan mode" in cleared(one)


def test_a_session_outlasts_the_loss_of_our_directory(agent, repo, home, other):
    planner, writer = agent(), agent(cwd=other)
    planner.type("/treeward:plan")
    assert writer.write("file") == ""
    shutil.rmtree(home / ".treeward")
    assert "plan mode" in planner.write("file") and writer.write("file") == ""
    shutil.rmtree(home / ".treeward")
    assert "plan mode" in cleared(planner)
    writer.hook("SessionEnd")
    assert state(other) == "free"
    again = agent(cwd=other, session=writer.session)
    again.hook("SessionStart", source="resume")
    assert state(other) == "held"


def test_a_resumed_session_whose_state_is_lost_is_in_plan_unless_the_user_says_otherwise(agent, repo):
    one, chosen = agent(), agent(env={"TREEWARD_GUARD_START": "lazy"})
    assert "no record" in one.hook("SessionStart", source="resume")["systemMessage"]
    assert "/treeward:implement" in one.write("file")
    chosen.hook("SessionStart", source="resume")
    assert chosen.write("file") == ""


def test_a_removed_slot_leaves_codex_a_directory_until_its_session_is_forgotten(agent, repo, home):
    slot, others = (Path(treeward("get", "--lease").stdout.strip()) for _ in range(2))
    for host, place in (("codex", slot / "src"), ("claude-code", others)):
        one = agent(host, cwd=place)
        one.hook("SessionStart")
        one.hook("SessionEnd")
        one.kill()
        treeward("destroy", "--yes", "--include-leased", place.parent if host == "codex" else place)
    assert list(slot.parent.rglob("*")) == [slot, slot / "src"] and not others.parent.exists()
    again = treeward("get", "--lease")
    assert again.stdout.strip() == str(slot) and "Passing over" not in again.stderr
    treeward("destroy", "--yes", "--include-leased", slot)
    assert (slot / "src").is_dir()
    for saved in (home / ".treeward/guard/saved").iterdir():
        os.utime(saved, (0, 0))
    SessionFile("other").forget_old_sessions()
    assert not slot.parent.exists()


def test_plan_outlasts_codexs_new_until_the_user_ends_it(agent, repo):
    one = agent("codex")
    one.hook("SessionStart", source="startup")
    treeward("guard", "plan", "--session", one.session)
    assert agent("codex").hook("SessionStart", source="startup").get("systemMessage") is None
    assert "plan mode" in cleared(one, "startup") and "plan mode" in one.write("file")
    treeward("guard", "lazy", "--session", one.session)
    assert cleared(one, "startup", ends=False) == "" and one.write("file") == ""


def test_a_reset_leaves_codex_the_folder_that_it_began_in(agent, repo):
    slot = Path(treeward("get", "--lease").stdout.strip())
    write(slot, {"new/deep/file": ""})
    one = agent("codex", cwd=slot / "new/deep")
    one.hook("SessionStart")
    one.hook("SessionEnd")
    one.kill()
    for _ in range(2):
        treeward("return", "--force", slot)
        assert treeward("get", "--lease").stdout.strip() == str(slot)
        assert list((slot / "new").rglob("*")) == [slot / "new/deep"]
    assert len(json.loads(treeward("rescue", "list", "--json").stdout)) == 1
