"""Slots and repositories that were deleted, moved or copied behind treeward's back."""

import shutil

import pytest

from tests.support import commit, git, treeward, write
from tests.support.pool import configure, get, rescues, restore_latest, snapshot, status_of, statuses
from tests.vcs.git.support import force_return


def test_a_deleted_slot_gives_up_its_commit_and_its_staged_content(repo):
    slot = get()
    made = commit(slot, {"work": "unpushed\n"})
    write(slot, {"README": "staged\n"})
    git(slot, "add", "README")
    shutil.rmtree(slot)
    assert status_of(slot)["status"] == "damaged"
    treeward("return", slot)
    assert statuses() == [] and not (repo / ".git" / "worktrees").exists()
    restored = restore_latest()
    assert git(restored, "rev-parse", "HEAD") == made and git(restored, "show", ":README") == "staged"
    assert (restored / "work").exists()


def test_a_slot_moved_with_mv_is_left_alone_and_can_be_moved_back(repo):
    slot = get()
    write(slot, {"README": "work\n"})
    elsewhere = slot.rename(repo.parent / "elsewhere")
    assert "move it back" in status_of(slot)["next_step"]
    force_return(elsewhere, status=1)
    assert get() != slot
    elsewhere.rename(slot)
    assert status_of(slot)["changed_files"] == ["README"]


def test_a_slot_moved_with_git_leaves_the_pool_untouched(repo):
    slot, elsewhere = get(), repo.parent / "elsewhere"
    write(slot, {"README": "work\n"})
    git(repo, "worktree", "move", "--force", "--force", slot, elsewhere)
    assert statuses() == [] and "locked" not in git(repo, "worktree", "list")
    treeward("return", get())
    treeward("prune", "--yes")
    assert git(elsewhere, "status", "--porcelain") == " M README"


@pytest.mark.parametrize("in_project", [False, True])
def test_a_moved_repository_keeps_its_slots_leases_and_rescues(repo, monkeypatch, in_project):
    configure(repo, 'root = "."\n' if in_project else "")
    slot, idle, deleted = get("--lease-holder", "agent"), get(), get()
    write(slot, {"README": "work\n"})
    rescued, stranded = commit(idle, {"rescued": "work\n"}), commit(deleted, {"stranded": "work\n"})
    treeward("return", idle)
    shutil.rmtree(deleted)
    place = repo
    for destination in (repo.parent / "renamed", repo):
        monkeypatch.chdir(place := place.rename(destination))
        path = place / slot.relative_to(repo) if in_project else slot
        assert status_of(path)["lease_holder"] == "agent"
        assert git(path, "status", "--porcelain") == " M README"
        if destination != repo:
            assert git(restore_latest(), "rev-parse", "HEAD") == rescued
            treeward("return", "3")
            assert git(place, "for-each-ref", "--contains", stranded, "refs/treeward")


@pytest.mark.parametrize("in_project", [False, True])
def test_a_copied_repository_never_touches_the_originals_slots(repo, in_project):
    configure(repo, 'root = "."\n' if in_project else "")
    slot = get()
    write(slot, {"README": "work\n"})
    before = snapshot(slot)
    copy = shutil.copytree(repo, repo.parent / "copy", symlinks=True)
    if in_project:
        force_return(copy / slot.relative_to(repo), status=None)
        assert snapshot(slot) == before
    assert get(cwd=copy) != slot
    treeward("return", "--all", "--force", cwd=copy)
    treeward("prune", "--yes", cwd=copy)
    assert snapshot(slot) == before and status_of(slot)["status"] == "leased"
    assert len(rescues()) == in_project
