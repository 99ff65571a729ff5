"""Ways to give up a slot that treehouse's users rely on, and that work under both names."""

import os

import pytest

from tests.support import commit, git, treeward, write
from tests.support.pool import (
    Holder,
    get,
    get_json,
    is_running,
    rescues,
    snapshot,
    start_ready,
    status_of,
    statuses,
)

SLEEP = "echo; exec sleep 100"


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda slot: write(slot, {"README": "edited"}), "tracked changes: README"),
        (lambda slot: write(slot, {"new": ""}), "untracked files: new"),
        (lambda slot: commit(slot, {"work": ""}), "HEAD is not contained"),
    ],
)
def test_if_clean_leaves_a_slot_with_work(repo, work, named):
    slot = get("-b", "topic")
    work(slot)
    before = snapshot(slot)
    assert named in treeward("return", "--if-clean", slot, status=4).stderr
    assert snapshot(slot) == before and status_of(slot)["status"] == "leased" and rescues() == []


@pytest.mark.parametrize("where", ["inside", "elsewhere"])
def test_if_clean_ends_no_process(repo, spawn, where):
    lease = get_json()
    tagged = {"env": {**os.environ, "TREEWARD_TAGS": lease["lease_id"]}}
    process = start_ready(spawn, SLEEP, **({"cwd": lease["path"]} if where == "inside" else tagged))
    assert str(process.pid) in treeward("return", "--if-clean", lease["path"], status=4).stderr
    assert is_running(process.pid) and status_of(lease["path"])["status"] == "leased"


def test_if_clean_returns_a_pushed_slot_from_inside(repo):
    slot = get("-b", "topic")
    commit(slot, {"work": ""})
    git(slot, "push", "-q", "origin", "topic")
    treeward("return", "--if-clean", "--force", cwd=slot, status=1)
    treeward("return", "--if-clean", cwd=slot)
    assert status_of(slot)["status"] == "available"


def test_if_clean_with_all_spares_the_slots_with_work_or_a_live_holder(repo, spawn):
    write(get(), {"new": ""})
    Holder(spawn)
    get()
    assert "Returned 1 of 3" in treeward("return", "--all", "--if-clean", status=4).stderr
    assert [each["status"] for each in statuses()] == ["leased", "leased", "available"]


def test_destroy_refuses_the_slot_that_the_caller_stands_in(repo):
    treeward("warm", "2")
    here, other = (each["path"] for each in statuses())
    os.mkdir(inner := f"{here}/inner")
    flags = ("--yes", "--include-in-use", "--include-unlanded")
    assert "another directory" in treeward("destroy", here, *flags, cwd=inner, status=1).stderr
    assert "Skipped 1 worktree" in treeward("destroy", ".", "--all", *flags, cwd=inner).stdout
    assert os.path.isdir(inner) and not os.path.exists(other)
    treeward("destroy", here, "--yes")


@pytest.mark.parametrize(("base", "branch"), [("develop", "develop"), ("feature", "main")])
def test_a_dirty_slot_that_the_subshell_leaves_keeps_neither_its_base_nor_main(repo, base, branch):
    git(repo, "branch", "develop")
    git(repo, "switch", "-qc", "feature")
    edits = "echo a > README; git add .; echo b > README"
    work = f"git switch -q {branch}; git commit -qm mine --allow-empty; {edits}\n"
    assert f"taken off {branch}" in treeward("get", "--base", base, input=work, status=3).stderr
    slot = statuses()[0]["path"]
    assert (git(slot, "status", "--porcelain"), git(slot, "show", ":README")) == ("MM README", "a")
    git(repo, "switch", "-q", branch)
    assert git(repo, "log", "-1", "--format=%s") == "mine" == git(slot, "log", "-1", "--format=%s")


@pytest.mark.parametrize(
    ("work", "branch"),
    [
        ("git switch -qc topic", "topic"),
        ("git switch -q main; git merge --no-commit --no-ff feature", "main"),
    ],
)
def test_it_stays_on_its_own_branch_or_in_its_merge(repo, work, branch):
    git(repo, "switch", "-qc", "feature")
    commit(repo, {"feature": ""})
    treeward("get", input=f"{work}; echo a > README\n", status=3)
    assert statuses()[0]["branch"] == branch
