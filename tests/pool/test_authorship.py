"""A conditional setting that gives the main checkout an identity, and does not reach a slot."""

import json
import os

import pytest

from tests.support import ROOT, git, require, run, treeward, write
from tests.tasks.support import start

FOUND = "user.email is test@example.invalid, not work@example.invalid"


def include(home, condition):
    write(home, {"work.inc": "[user]\nemail = work@example.invalid\n"})
    git(home, "config", "--global", f"includeIf.{condition}.path", home / "work.inc")


def warnings():
    checks = json.loads(treeward("doctor", "--json", status=None).stdout)
    return [each["detail"] for each in checks if each["name"] == "identity"]


def assert_warns_until_mended():
    said = treeward("run", "x", "--", "true").stderr
    [warning] = warnings()
    assert FOUND in said and FOUND in warning and FOUND in treeward("run", "--", "true").stderr
    run("sh", "-c", said.partition("every checkout those: ")[2].splitlines()[0])
    assert "user.email" not in treeward("run", "x", "--", "true").stderr and not warnings()


@pytest.fixture
def newest_git(monkeypatch):
    monkeypatch.setenv("PATH", f"{ROOT / '.tools' / 'newest-git'}{os.pathsep}{os.environ['PATH']}")
    if [int(each) for each in run(require("git"), "version").stdout.split()[2].split(".")[:2]] < [2, 56]:
        pytest.skip("git 2.56 is not installed")


def test_an_include_for_the_main_worktree(repo, home, newest_git):
    include(home, f"worktree:{repo}")
    assert FOUND in warnings()[0]  # before there is a slot
    assert_warns_until_mended()


def test_an_include_that_reaches_the_slots_too_is_not_mentioned(repo, home, newest_git):
    include(home, f"worktree:{repo.parent}/")
    assert not warnings()
    assert "user.email" not in treeward("run", "x", "--", "true").stderr and not warnings()


@pytest.mark.parametrize("condition", ["onbranch:main", "gitdir:app/.git"])
def test_other_conditions(repo, home, condition):
    include(home, condition)
    assert_warns_until_mended()


def test_an_identity_that_was_given_to_the_task_is_not_mentioned(repo):
    git(repo, "config", "extensions.worktreeConfig", "true")
    start("x", "git config --worktree user.email agent@example.invalid")
    assert "user.email" not in treeward("run", "x", "--", "true").stderr and not warnings()
