import json
import shutil

import pytest

from tests.support import commit, git, treeward, write
from tests.support.pool import Holder, get, get_json, record_file, rescues, status_of, statuses

DAMAGE = {
    "empty": lambda file: file.write_bytes(b""),
    "zeros": lambda file: file.write_bytes(bytes(300)),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:40]),
    "mistyped": lambda file: file.write_text(json.dumps({**json.loads(file.read_text()), "lease": 3})),
    "deleted": lambda file: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_lost_record_quarantines_only_its_own_slot(repo, damage):
    working, clean, healthy = get(), get(), get("--lease-holder", "intact")
    commit(working, {"work": "x"})
    for path in (working, clean):
        DAMAGE[damage](record_file(path))
    listed = statuses()
    assert [each["status"] for each in listed] == ["leased", "available", "leased"]
    assert (
        listed[0]["lease_holder"].startswith("recovered:") and "not contained" in listed[0]["recovery_reason"]
    )
    assert status_of(healthy)["lease_holder"] == "intact"
    assert len({each["port"] for each in listed}) == 3
    assert (working.parent / "unreadable-record.json").exists() == (damage != "deleted")


def test_a_slot_with_no_record_can_be_returned(repo):
    path = get()
    record_file(path).unlink()
    treeward("return", path, cwd="/")
    assert get() == path


def test_a_newer_record_is_refused_by_name_and_left_alone(repo):
    path = get()
    newer = json.dumps({**json.loads(record_file(path).read_text()), "version": 4})
    record_file(path).write_text(newer)
    assert "format version 4" in treeward("return", "--force", path, status=1).stderr
    assert "format version 4" in treeward("status").stdout
    assert get() != path
    assert record_file(path).read_text() == newer


@pytest.mark.parametrize("part", ["record", "lease", "task", "intent"])
def test_a_record_that_says_more_than_we_know_is_refused_by_name_and_not_taken_for_lost(repo, spawn, part):
    holder = Holder(spawn)
    record = json.loads(record_file(holder.path).read_text())
    if part == "intent":
        record["intent"] = {"stage": "novelty", "actor": None}
    else:
        {"record": record, "lease": record["lease"], "task": record["lease"]["task"]}[part]["novelty"] = 1
    record_file(holder.path).write_text(newer := json.dumps(record))
    assert "does not know novelty. Upgrade treeward" in statuses()[0]["reason"]
    assert get() != holder.path
    treeward("prune", "--yes", status=1)
    treeward("destroy", "--yes", "--include-leased", "--include-unlanded", "--include-damaged", "1", status=1)
    assert record_file(holder.path).read_text() == newer and holder.path.exists()


def test_a_slot_with_no_git_file_never_reaches_the_enclosing_repository(repo):
    path = get("--root", ".")
    assert path.is_relative_to(repo) and git(repo, "status", "--porcelain") == ""
    write(repo, {"README": "edit in main"})
    (path / ".git").unlink()
    assert "Nothing was touched" in treeward("return", "--force", path, status=1).stderr
    assert (repo / "README").read_text() == "edit in main"
    assert git(repo, "branch", "--show-current") == "main"


def test_a_stale_checkout_never_shares_a_live_ones_index(repo):
    stale = get()
    git(repo, "worktree", "unlock", stale)
    stale.rename(repo.parent / "away")
    git(repo, "worktree", "prune")
    live = get()
    write(live, {"README": "live edit"})
    (repo.parent / "away").rename(stale)
    assert status_of(stale)["status"] == "damaged"
    treeward("return", "--force", stale, status=1)
    assert git(live, "status", "--porcelain") == " M README"


def test_a_copy_of_a_slot_is_not_that_slot(repo):
    path = get()
    shutil.copytree(path, repo.parent / "copy")
    write(path, {"README": "edited"})
    treeward("return", "--force", repo.parent / "copy", status=1)
    assert (path / "README").read_text() == "edited" and rescues() == []


def test_git_clean_does_not_end_the_leases_of_a_pool_in_the_project(repo):
    lease = get_json("--root", ".")
    git(repo, "clean", "-fdxq")
    (listed,) = statuses("--root", ".")
    assert (listed["lease_id"], listed["port"]) == (lease["lease_id"], lease["port"])


def test_prune_clears_up_after_a_root_deleted_by_hand(repo, home):
    made = commit(get(), {"work": "x"})
    shutil.rmtree(home / ".treeward")
    treeward("prune", "--yes")
    assert statuses() == [] and [each["head"] for each in rescues()] == [made]
