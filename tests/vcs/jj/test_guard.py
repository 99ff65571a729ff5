"""The guard's rules for what jj's workspaces share."""

from tests.guard.conftest import session  # noqa: F401
from tests.guard.shared.conftest import guard  # noqa: F401
from tests.support import run, treeward
from tests.tasks.support import start
from tests.vcs.jj.support import jj


def test_a_slot_moves_neither_the_base_nor_another_tasks_bookmark(guard, repo):  # noqa: F811
    start("resting", "echo x > file; jj commit -m Work")
    treeward("park", "resting")
    ours, _ = start("ours"), start("theirs")
    refusal = guard(ours)
    for name, owner in (("main", "main workspace"), ("theirs", "task theirs"), ("resting", "parked task")):
        for command in (
            "bookmark set {} -r @- -B",
            "b d {}",
            "bookmark rename {} x",
            "bookmark forget 'glob:{}*'",
        ):
            assert owner in refusal("jj " + command.format(name)), command
            assert refusal("jj " + command.format("ours")) == "", command
    assert "bookmark of" in refusal("jj bookmark move --from @- --to @") and refusal("jj bookmark advance")
    assert "task theirs" in refusal("treeward return --force theirs")
    jj(ours, "commit", "-m", "Work")
    jj(ours, "bookmark", "set", "ours", "-r", "@-")
    assert refusal("jj bookmark move --from @- --to @; jj bookmark advance") == ""
    assert guard(repo)("jj bookmark set main -r @-") == "" and guard(repo)("jj bookmark delete theirs")


def test_a_slot_changes_only_its_own_settings(guard, repo):  # noqa: F811
    refusal = guard(ours := start("ours"))
    for command in (
        "jj config set --user a.b c",
        "jj config unset --repo a.b",
        "jj git remote set-url origin /x",
    ):
        assert "every checkout" in refusal(command), command
    advice = refusal("jj config set --repo ui.editor ed").rpartition(": ")[2]
    assert refusal(advice) == ""
    run("sh", "-c", advice, cwd=ours)
    assert (
        jj(ours, "config", "get", "ui.editor") == "ed" != jj(repo, "config", "get", "ui.editor", status=None)
    )
