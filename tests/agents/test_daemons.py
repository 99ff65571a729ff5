"""Each task has its own variables, though Claude Code and Codex have a daemon that all terminals share."""

import json

import pytest

from tests.agents.test_tasks import Desk
from tests.support.model import shell
from treeward.agents import registry

SHOW = 'echo "<$TREEWARD_TASK|$TREEWARD_PORT|$COMPOSE_PROJECT_NAME|$PYTHONPATH>"'


def own(desk, name, env=None):
    """What a plain command sees in the task."""
    return desk.treeward("exec", name, "--", "sh", "-c", SHOW, env=env).stdout.strip()


def test_each_codex_that_run_starts_has_its_own_variables(agents):
    desk, seen = Desk(agents, "codex"), {}
    for name in ("one", "two"):
        turn = agents.model.script(shell(SHOW))
        desk.open(name, turn.prompt)
        seen[name] = turn.wait()[0].text
    assert all(own(desk, name) in text for name, text in seen.items()), seen


def test_a_codex_under_another_tasks_daemon_only_reads(agents, repo):
    desk, turns = Desk(agents, "codex"), []
    for name in ("one", "two"):
        turns.append(turn := agents.model.script(shell("touch new"), shell("cat README")))
        agents.terminal("treeward", "run", name, "--", "env", "codex", turn.prompt)
        turn.wait()
    assert [desk.task(name)["work"] for name in ("one", "two")] == ["uncommitted", "none"]
    assert "codex --no-daemon" in turns[1].results[0].text and "one" in turns[1].results[1].text


@pytest.mark.parametrize(
    ("given", "started"),
    [
        ("codex resume x", "codex --no-daemon resume x"),
        ("/opt/codex -- agents", "/opt/codex --no-daemon -- agents"),
        *((same, same) for same in ("codex --no-daemon", "codex --remote=unix://", "codex queue", "make")),
    ],
)
def test_codex_gets_the_flag_only_where_it_takes_it(given, started):
    assert registry.kept_apart(given.split(), {}) == started.split()


@pytest.mark.parametrize("hooks", [False, True])
def test_each_background_claude_code_has_its_own_variables(agents, repo, hooks):
    desk, env = Desk(agents, "claude-code", hooks=hooks), {"PYTHONPATH": repo / "src"}
    # With hooks it holds however the session is started.
    claude = ["env", "claude"] if hooks else ["claude"]
    for name in ("one", "two"):
        turn = agents.model.script(shell(f"{SHOW}; echo $TREEWARD_TAGS"))
        desk.treeward("run", name, "--", *claude, "--bg", turn.prompt, env=env)
        variables, tags = turn.wait()[0].text.split()
        assert variables == own(desk, name, env)
    leases = [each["lease_id"] for each in json.loads(desk.treeward("status", "--json").stdout)]
    assert [lease in tags for lease in leases] == [False, True]
    if hooks:
        turn = agents.model.script(shell(SHOW))
        agents.run("claude", "--bg", turn.prompt, input="")
        assert turn.wait()[0].text.strip() == f"<|||{repo}/src>"
