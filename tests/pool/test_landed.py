import pytest

from tests.support import commit, git, treeward
from tests.support.pool import assert_clean, get, land, rescues, status_of


@pytest.fixture
def slot(repo):
    """An idle slot, two commits past main."""
    path = get()
    treeward("return", path)
    commit(path, {"src/app.py": "a\nB\nc\n"})
    commit(path, {"added": "new\n", "extra": "more\n"})
    return path


def head(path):
    return git(path, "rev-parse", "HEAD")


def squash(repo, slot):
    git(repo, "merge", "-q", "--squash", head(slot))
    git(repo, "commit", "-qm", "squashed")


def rebase(repo, slot):
    git(repo, "cherry-pick", f"{head(slot)}~2..{head(slot)}")


def pick_with_an_edit_between(repo, slot):
    git(repo, "cherry-pick", f"{head(slot)}~")
    commit(repo, {"src/app.py": "a\nbetween\nc\n"})
    git(repo, "cherry-pick", head(slot))


def merge(repo, slot):
    git(repo, "merge", "-q", "--no-edit", head(slot))


@pytest.mark.parametrize("later", [{"README": "two\n"}, {"src/app.py": "a\nagain\nc\n", "added": "redone\n"}])
@pytest.mark.parametrize("how", [squash, rebase, merge])
def test_merged_work_is_landed_whatever_the_base_did_next(repo, slot, how, later):
    assert status_of(slot)["status"] == "unlanded"
    commit(repo, {"unrelated": "x"})
    how(repo, slot)
    tip = land(repo, later)
    assert get() == slot
    assert_clean(slot, tip)


def test_work_that_the_base_never_had_whole_is_not_landed(repo, slot):
    commit(repo, {"unrelated": "x"})
    pick_with_an_edit_between(repo, slot)
    assert status_of(slot)["status"] == "unlanded"


@pytest.mark.parametrize("later", [{}, {"src/app.py": "a\nagain\nc\n"}])
@pytest.mark.parametrize("part", [["."], ["extra"], ["src/app.py"]])
def test_work_that_the_base_has_taken_back_is_not_landed(repo, slot, part, later):
    squash(repo, slot)
    git(repo, "restore", "--staged", "--worktree", "--source=HEAD~", *part)
    git(repo, "commit", "-qm", "take it back")
    land(repo, {"README": "two\n", **later})
    assert status_of(slot)["status"] == "unlanded"


def test_a_change_that_is_taken_back_beside_one_that_is_edited_is_not_landed(repo):
    land(repo, {"list": "a\n-\n-\n-\nb\n"})
    treeward("return", slot := get())
    commit(slot, {"list": "A\n-\n-\n-\nB\n"})
    squash(repo, slot)
    land(repo, {"list": "edited\n-\n-\n-\nB\n"})
    assert status_of(slot)["status"] == "available"
    land(repo, {"list": "edited\n-\n-\n-\nb\n"})
    assert status_of(slot)["status"] == "unlanded"


def test_the_same_edit_in_another_place_is_not_landed(repo):
    block = "-\n-\n-\nenabled: {}\n-\n-\n-\n"
    land(repo, {"flags": block.format("false") * 2})
    treeward("return", slot := get())
    commit(slot, {"flags": block.format("true") + block.format("false")})
    land(repo, {"flags": block.format("false") + block.format("true")})
    assert status_of(slot)["status"] == "unlanded"


def undo_part(path):
    git(path, "rm", "-q", "extra")
    git(path, "commit", "-qm", "take one back")


@pytest.mark.parametrize("base_edits", [{"README": "two\n"}, {"src/app.py": "a\nagain\nc\n"}])
@pytest.mark.parametrize(
    "afterwards",
    [
        lambda path: commit(path, {"late": "x"}),
        lambda path: commit(path, {"added": "  new\n"}),
        lambda path: git(path, "commit", "-q", "--allow-empty", "-m", "words"),
        undo_part,
        lambda path: (undo_part(path), commit(path, {"h": "x"}), git(path, "revert", "--no-edit", "HEAD")),
    ],
)
def test_one_commit_after_the_squash_is_not_landed(repo, slot, afterwards, base_edits):
    squash(repo, slot)
    land(repo, base_edits)
    afterwards(slot)
    assert status_of(slot)["status"] == "unlanded"


def test_half_of_a_branch_is_not_landed(repo, slot):
    git(repo, "cherry-pick", head(slot))
    land(repo, {"README": "two\n"})
    assert status_of(slot)["status"] == "unlanded"


def test_a_squashed_slots_own_commits_are_still_pinned_before_reuse(repo, slot):
    original = head(slot)
    squash(repo, slot)
    assert get() == slot
    assert [each["head"] for each in rescues()] == [original]


def test_prune_return_parks_a_landed_slot(repo, slot):
    assert "unmerged" in treeward("prune", "--return", "--yes").stdout
    git(slot, "switch", "-qc", "task")
    squash(repo, slot)
    tip = land(repo, {"README": "two\n"})
    dry = treeward("prune", "--return").stdout
    assert "Dry run: would return 1 landed worktree to the pool." in dry
    assert "Re-run with --return --yes" in dry and git(slot, "branch", "--show-current") == "task"
    assert "Returned 1 landed worktree to the pool." in treeward("prune", "--return", "--yes").stdout
    assert_clean(slot, tip)
    assert "No landed worktrees returned." in treeward("prune", "--return", "--yes").stdout
    both = treeward("prune", "--return", "--prune-orphans", status=1).stderr
    assert "--return" in both and "--prune-orphans" in both
