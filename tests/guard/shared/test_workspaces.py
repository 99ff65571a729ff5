"""All jj workspaces share one log of operations."""

from pathlib import Path

import pytest

from tests.support import run, treeward
from tests.vcs.jj.conftest import jujutsu, repo, upstream  # noqa: F401
from tests.vcs.jj.support import commit, jj, log, operations
from treeward.vcs.jj.workspace import name_of


@pytest.fixture
def slots(repo):  # noqa: F811
    return [Path(treeward("get", "--lease", "--no-fetch").stdout.strip()) for _ in range(2)]


def test_only_a_workspaces_own_operations_are_taken_back(guard, slots):
    ours, theirs = slots
    refusal = guard(ours)
    jj(ours, "describe", "-m", "ours")
    before = operations(ours)[:12]
    jj(theirs, "describe", "-m", "theirs")
    for command in ("undo", "redo", "op revert", "operation restore @-", f"op restore --what repo {before}"):
        assert "outside this workspace" in refusal(f"jj {command}"), command
    assert refusal("jj op abandon ..@-") and refusal("jj op restore $id")
    assert guard(theirs)("jj undo") == refusal("jj op log") == ""
    advice = refusal("jj undo").rpartition(": ")[2]
    assert refusal(advice) == ""
    run(*advice.split(), cwd=ours)
    assert [log(each, "@", "description.first_line()") for each in slots] == [[], ["theirs"]]
    assert refusal("jj undo") == refusal("jj op restore @-") == "" and refusal("jj undo; jj undo")
    jj(ours, "undo")
    assert refusal("jj redo") == "" and "outside this workspace" in refusal("jj undo")


def test_anothers_changes_are_not_abandoned_nor_its_workspace_forgotten(guard, slots):
    ours, theirs = slots
    mine, other = commit(ours, {"a": ""}), commit(theirs, {"b": ""})
    refusal, name = guard(ours), name_of(str(theirs))
    for command in (f"jj abandon {other}", "jj abandon -r 'empty() & mutable()'"):
        assert f"work of the workspace {name}" in refusal(command)
    assert all("cut off" in refusal(f"jj workspace forget {each}") for each in (name, "default"))
    jj(ours, "config", "set", "--user", "aliases.drop", '["abandon"]')
    assert name in refusal(f"jj drop -r {other}") and refusal(f"jj drop {mine}; jj no-such-alias") == ""
    assert refusal(f"jj abandon; jj abandon {mine}; jj workspace forget scratch") == ""
