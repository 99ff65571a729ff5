"""What is particular to Gemini CLI: the paths that it really writes, and its trust in folders."""

import json
import os
from pathlib import Path

import pytest

from tests.agents.test_every_host import Task
from tests.agents.test_real_hosts import PLAN, finish, press_until
from tests.guard.host import StandIn
from tests.support import git, make_repo, treeward, write
from tests.support.model import tool, write_file
from treeward.agents.gemini import turns

TRUST = ".gemini/trustedFolders.json"


def test_a_path_is_judged_as_gemini_reads_it(agents, repo, home, spawn):
    treeward("setup", "gemini")
    inner = make_repo(repo / "in ner", origin=None)
    (inner / "only.py").write_text("old\n")
    assert StandIn(spawn, cwd=inner).write(inner / "README") == ""
    change = {"instruction": "change", "old_string": "old", "new_string": "new"}
    steps = (
        write_file("@in ner/a"),
        write_file("in%20ner/b"),
        tool("run_shell_command", command="touch c", dir_path="in ner"),
        tool("replace", file_path="only.py", **change),
        write_file("@mine%20too"),
    )
    *held, searched, _ = finish(agents, "gemini", *steps, env={"GEMINI_CLI_NO_RELAUNCH": ""})
    assert ["is held by" in each for each in held] == [True] * 3 and "absolute path" in searched
    assert git(inner, "status", "--porcelain") == "?? only.py" and (inner / "only.py").read_text() == "old\n"
    assert (repo / "mine too").exists()


def test_a_task_is_resumed_in_its_slot_though_a_fallback_has_changed_its_sessions_id(agents, home):
    task, first, again = Task(agents, home, "gemini"), agents.model.script(), agents.model.script()
    terminal = agents.terminal("treeward", "run", "x", "--", "gemini", "-m", "auto", "-i", first.prompt)
    assert "1. Switch to" in terminal.wait_for("2. Stop")
    agents.model.answers_gemini_asides = True
    press_until(terminal, "Enter", first.finished.is_set)
    task.expect("idle")
    task.treeward("stop", "x")
    task.treeward("resume", "x", "--", again.prompt)
    assert first.last_words in json.dumps(again.requests[0])
    slot = task.listed()["path"]
    assert turns.newest_conversation(slot).endswith(".jsonl") and not turns.newest_conversation(f"{slot}/src")


def ask(gemini, path):
    arguments = {"tool_name": "write_file", "tool_input": {"file_path": path}}
    return (gemini.hook("BeforeTool", **arguments) or {}).get("reason", "")


def test_a_refusal_says_where_a_plan_can_go(repo, home, spawn):
    plans = home / ".gemini/tmp/app/1/plans"
    gemini = StandIn(spawn, "gemini", env={"TREEWARD_GUARD_START": "plan", "GEMINI_PLANS_DIR": str(plans)})
    assert str(plans) in ask(gemini, "plan.md") and ask(gemini, plans / "plan.md") == ""


def test_beside_an_editor_a_path_must_be_absolute(repo, spawn):
    gemini = StandIn(spawn, "gemini", env={"GEMINI_CLI_IDE_WORKSPACE_PATH": str(repo)})
    assert "absolute path" in ask(gemini, "new") and ask(gemini, repo / "new") == ""


def test_a_new_session_in_the_same_terminal_ends_the_last_and_keeps_its_plan_mode(repo, spawn):
    gemini = StandIn(spawn, "gemini")
    assert ask(gemini, "a") == ""
    gemini.session = "after-clear"
    gemini.hook("SessionStart", source="clear")
    assert ask(gemini, "a") == ""
    gemini.hook("BeforeAgent", prompt="/treeward:plan")
    gemini.hook("SessionEnd", reason="clear")
    gemini.session = "after-plan"
    gemini.hook("SessionStart", source="clear")
    assert "plan mode" in ask(gemini, "a")


def pool_rule(home):
    slot = Path(treeward("get", "--lease").stdout.strip())
    treeward("return", slot)
    return json.loads((home / TRUST).read_text()).get(f"{slot.parent.parent}/_")


@pytest.mark.parametrize(
    ("rules", "carried"),
    [
        ({"{repo}": "TRUST_FOLDER"}, True),
        ({"{repo}/src": "TRUST_PARENT", "{home}": "DO_NOT_TRUST"}, True),
        ({"{repo}/src": "TRUST_FOLDER", "{repo}-other": "TRUST_FOLDER"}, False),
        ({"{repo}": "TRUST_PARENT", "{repo}/.": "DO_NOT_TRUST"}, False),
        ({"{repo}": "TRUST_FOLDER", "{repo}/src": "DO_NOT_TRUST"}, False),
        ({"{repo}": "TRUST_FOLDER", "{home}/.treeward": "DO_NOT_TRUST"}, False),
    ],
)
def test_only_trust_in_the_whole_main_checkout_is_carried_over(repo, home, rules, carried):
    rules = {key.format(repo=repo, home=home): level for key, level in rules.items()}
    write(home, {TRUST: json.dumps(rules), ".gemini/settings.json": '{"hooks": "treeward hook gemini"}'})
    assert pool_rule(home) == ("TRUST_PARENT" if carried else None)
    assert rules.items() <= json.loads((home / TRUST).read_text()).items()


def test_trust_is_carried_only_after_setup_and_is_withdrawn(repo, home):
    mine = json.dumps({str(repo): "TRUST_FOLDER"})
    write(home, {TRUST: mine})
    assert pool_rule(home) is None
    treeward("setup", "gemini")
    assert pool_rule(home)
    write(home, {TRUST: (home / TRUST).read_text().replace("TRUST_FOLDER", "DO_NOT_TRUST")})
    assert pool_rule(home) is None
    write(home, {TRUST: mine})
    assert pool_rule(home)
    treeward("setup", "gemini", "--remove")
    assert (home / TRUST).read_text() == mine and os.listdir(home / ".gemini") == ["trustedFolders.json"]


def beside_the_checkout(repo, home, rules):
    write(repo, {"treeward.toml": 'worktree_path = "{repo_parent}/{repo}-{slot}"\n'})
    treeward("setup", "gemini")
    write(home, {TRUST: json.dumps(rules)})
    return treeward("get", "--lease").stdout.strip()


def test_gemini_trusts_a_slot_outside_the_pool_and_nothing_around_it(agents, repo, home):
    slot = beside_the_checkout(repo, home, mine := {str(repo): "TRUST_FOLDER"})
    assert json.loads((home / TRUST).read_text()) == {**mine, f"{slot}/_": "TRUST_PARENT"}
    assert "plan mode" in finish(agents, "gemini", write_file("a"), cwd=slot, env=PLAN)[0]
    stranger = make_repo(repo.parent / "downloaded", origin=None)
    assert "trust" in agents.headless("gemini", "hello", cwd=stranger).wait(55).stderr


def test_the_trust_in_such_a_slot_yields_to_the_user_and_ends_with_the_slot(repo, home):
    mine = {str(repo): "TRUST_FOLDER", f"{repo}-1": "DO_NOT_TRUST"}
    beside_the_checkout(repo, home, mine)
    assert json.loads((home / TRUST).read_text()) == mine
    second = treeward("get", "--lease").stdout.strip()
    assert f"{second}/_" in json.loads((home / TRUST).read_text())
    treeward("destroy", "--yes", "--include-leased", second)
    assert json.loads((home / TRUST).read_text()) == mine


@pytest.mark.parametrize("command", [["get", "--lease"], ["setup", "gemini"]])
def test_a_rule_of_ours_that_covers_more_than_slots_is_withdrawn(repo, home, command):
    (home / "code/_").mkdir(parents=True)
    mine = {f"{home}/code/_": "TRUST_PARENT"}
    write(home, {TRUST: json.dumps({f"{home}/_": "TRUST_PARENT", "//_": "TRUST_PARENT", **mine})})
    assert "trusted all of ~" in treeward(*command).stderr
    assert json.loads((home / TRUST).read_text()) == mine


def test_a_damaged_trust_file_costs_no_lease(repo, home):
    treeward("setup", "gemini")
    write(home, {TRUST: "{"})
    assert "could not be made ready for Gemini CLI" in treeward("get", "--lease").stderr
    assert (home / TRUST).read_text() == "{"
