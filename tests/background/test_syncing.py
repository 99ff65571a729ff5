"""A sync beside agents in the background."""

import json

from tests.background.support import heard
from tests.support import commit, run, treeward
from tests.support.pool import land, snapshot
from tests.tasks.support import start
from treeward import Tasks


def test_a_conflict_goes_to_the_agent_and_one_that_waits_for_an_answer_is_passed_over(repo, agent):
    commit(path := start("x"), {"README": "ours\n"})
    treeward("run", "x", "-d", "-p", "hello")
    treeward("run", "asking", "-d", "-p", "ask rm -rf build")
    treeward("wait", "x")
    treeward("wait", "asking", status=5)
    land(repo, {"README": "theirs\n"})
    before, fix = snapshot(path), "Rebase onto main, and resolve the conflicts in README."

    result = treeward("sync", "--all", "--json", status=3)
    assert [each["outcome"] for each in json.loads(result.stdout)] == ["conflict", "working"]
    assert heard("prompt", "x") == ["hello"]
    run("sh", "-c", result.stderr.partition("To have its agent fix that: ")[2].splitlines()[0])
    treeward("wait", "x")

    (synced,) = Tasks().sync("x", ask_agent=True)
    treeward("wait", "x")
    assert synced.asked and heard("prompt", "x") == ["hello", fix, fix] and snapshot(path) == before
