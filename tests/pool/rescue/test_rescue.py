import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from tests.support import BAD_BYTE, commit, git, make_repo, require_pid_namespace, run, treeward, write
from tests.support.pool import (
    assert_clean,
    build_cache,
    configure,
    get,
    hide_from_the_untracked_cache,
    land,
    private_directory,
    rescued_files,
    rescues,
    restore_latest,
    snapshot,
    status_of,
)


def mixed_changes(path):
    commit(path, {"committed": "c\n", "doomed": "d\n", "unstaged-gone": "g\n", "kept": "k\n"})
    write(path, {"README": "staged\n", "staged-new": "s\n", "intended": "i\n", "vanished": "v\n"})
    git(path, "add", "README", "staged-new", "vanished")
    git(path, "add", "-N", "intended")
    git(path, "rm", "-q", "doomed")
    git(path, "rm", "-q", "--cached", "kept")
    write(
        path,
        {"README": "unstaged\r\n", "deep/er/note": "n\n", f"odd name\n{BAD_BYTE}": "o\n", ":(glob)*": "g"},
    )
    (path / "vanished").unlink()
    (path / "unstaged-gone").unlink()
    (path / "src/app.py").chmod(0o755)
    (path / "link").symlink_to("/nonexistent")


def hidden_edits(path):
    git(path, "update-index", "--skip-worktree", "README")
    git(path, "update-index", "--assume-unchanged", "src/app.py")
    write(path, {"README": "hidden\n", "src/app.py": "also\n"})


def conflicted_merge(path):
    start = git(path, "rev-parse", "HEAD")
    theirs = commit(path, {"README": "theirs\n"})
    git(path, "checkout", "-q", start)
    commit(path, {"README": "ours\n"})
    git(path, "merge", theirs, status=1)


def swapped_kinds(path):
    shutil.rmtree(path / "src")
    (path / "README").unlink()
    write(path, {"src": "now a file\n", "README/inner": "now a directory\n", "README/x.log": "ignored\n"})


@pytest.mark.parametrize("work", [mixed_changes, hidden_edits, conflicted_merge, swapped_kinds])
@pytest.mark.parametrize("ending", ["return --force", "destroy --yes --include-leased --include-unlanded"])
def test_work_comes_back_exactly_as_it_was(repo, work, ending):
    path = get()
    work(path)
    before = snapshot(path)
    errors = treeward(*ending.split(), path).stderr
    (entry,) = rescues()
    assert [line for line in errors.splitlines() if entry["id"] in line] == errors.splitlines()[:1]
    if ending.startswith("return"):
        assert_clean(path, git(repo, "rev-parse", "main"))
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    assert snapshot(restore_latest()) == before


def test_an_edit_is_found_when_hidden_after_an_earlier_look(repo):
    for _ in range(3):
        treeward("return", get())
    path = get()
    hidden_edits(path)
    treeward("return", path, status=3)


def test_a_restored_merge_can_be_finished(repo):
    path = get()
    conflicted_merge(path)
    treeward("return", "--force", path)
    restored = restore_latest()
    git(restored, "commit", "-qa", "--no-edit")
    assert git(restored, "rev-parse", "--verify", "HEAD^2")


def test_a_restore_stands_on_the_branch_if_that_has_not_moved(repo):
    path = get("-b", "task")
    write(path, {"README": "edited"})
    treeward("return", "--force", path)
    assert git(restore_latest(), "branch", "--show-current") == "task"
    assert git(restore_latest(), "branch", "--show-current") == ""


def test_untracked_content_never_enters_the_object_store(repo):
    path = get()
    write(path, {"secret": "untracked secret", ".env": "ignored secret"})
    blobs = git(path, "hash-object", "secret", ".env").split()
    inode = (path / "secret").stat().st_ino
    treeward("destroy", "--yes", "--include-leased", "--include-unlanded", path)
    for blob in blobs:
        git(repo, "cat-file", "-e", blob, status=1)
    directory = rescues()[0]["directory"]
    assert os.stat(f"{directory}/files/secret").st_ino == inode
    assert stat.S_IMODE(os.stat(os.path.dirname(directory)).st_mode) == 0o700


def test_a_clean_return_pins_commits_that_no_ref_reaches(repo):
    path = get()
    made = commit(path, {"work": "x"})
    assert "treeward rescue restore" in treeward("return", path).stderr
    assert git(repo, "for-each-ref", "--contains", made, "--format=%(refname)").startswith("refs/treeward/")


def test_commits_left_behind_by_a_checkout_are_rescued_once(repo):
    path = get()
    start = git(path, "rev-parse", "HEAD")
    left = commit(path, {"work": "x"})
    git(path, "checkout", "-q", start)
    treeward("return", path)
    treeward("return", get())
    (entry,) = rescues()
    assert json.loads(treeward("rescue", "show", entry["id"], "--json").stdout)["commits"] == [left]


def test_amended_commits_make_no_entry(repo):
    path = get("-b", "task")
    commit(path, {"work": "x"})
    git(path, "commit", "-q", "--amend", "-m", "better words")
    treeward("return", path)
    assert rescues() == []


@pytest.mark.parametrize("operation", ["rebase", "cherry-pick", "revert", "bisect", "squash"])
def test_the_next_holder_finds_no_operation_under_way(repo, operation):
    path = get()
    fresh = git(path, "status").splitlines()[1:]
    start = git(path, "rev-parse", "HEAD")
    first = commit(path, {"README": "theirs\n"})
    git(path, "checkout", "-q", start)
    second = commit(path, {"README": "ours\n"})
    third = commit(path, {"README": "ours again\n"})
    write(path, {"src/app.py": "autostashed\n"} if operation == "rebase" else {})
    arguments = {
        "rebase": ["rebase", "--autostash", first],
        "cherry-pick": ["cherry-pick", first, second],
        "revert": ["revert", second],
        "bisect": ["bisect", "start", third, start],
        "squash": ["merge", "--squash", first],
    }[operation]
    git(path, *arguments, status=None)
    treeward("return", path, status=3)
    treeward("return", "--force", path)

    assert git(path, "status").splitlines()[1:] == fresh
    assert git(path, "for-each-ref", "refs/bisect") == ""
    assert not [name for name in os.listdir(git(path, "rev-parse", "--git-dir")) if "MSG" in name[:10]]
    pinned = git(repo, "rev-list", "--glob=refs/treeward/*").split()
    assert {first, third} <= set(pinned)
    if operation == "rebase":
        assert git(repo, "grep", "autostashed", *pinned)


def test_a_nested_repository_is_moved_whole(repo):
    path = get()
    inner = git(make_repo(path / "vendor/lib", origin=None), "rev-parse", "HEAD")
    treeward("return", "--force", path)
    assert not (path / "vendor").exists()
    assert git(restore_latest() / "vendor/lib", "rev-parse", "HEAD") == inner


def test_a_nested_repository_committed_by_mistake_is_saved(repo):
    path = get()
    inner = git(make_repo(path / "lib", origin=None), "rev-parse", "HEAD")
    git(path, "add", "lib")
    git(path, "commit", "-qm", "oops")
    treeward("return", path)
    assert git(restore_latest() / "lib", "rev-parse", "HEAD") == inner


@pytest.mark.parametrize(("ours", "theirs"), [("a.log", "a.log"), ("a.log", "a.log/x"), ("cache/x", "cache")])
def test_ignored_files_that_the_checkout_would_overwrite_are_saved(repo, ours, theirs):
    path = get()
    treeward("return", path)
    write(path, {ours: "mine"})
    land(repo, {theirs: "tracked now"})
    assert get() == path
    assert rescued_files() == {ours: "mine"}
    assert (path / theirs).read_text() == "tracked now"


@pytest.mark.parametrize("committed", [False, True])
def test_files_hidden_only_by_the_tasks_own_gitignore_are_saved(repo, committed):
    path = get()
    rules = {".gitignore": "cache/\n/results\n", "src/.gitignore": "scratch\n"}
    (commit if committed else write)(path, rules)
    write(path, {"results/run1": "data", "src/scratch": "more"})
    build_cache(path)
    treeward("return", "--force", path)
    assert rescued_files().items() >= {"results/run1": "data", "src/scratch": "more"}.items()
    assert_clean(path, git(repo, "rev-parse", "main"))
    assert (path / "cache/built").exists()


def test_links_are_never_followed_out_of_the_slot(repo):
    outside = repo.parent / "outside"
    write(outside, {"app.py": "sentinel"})
    path = get()
    shutil.rmtree(path / "src")
    for name in ("src", "x.log"):
        (path / name).symlink_to(outside)
    treeward("return", "--force", path)
    treeward("destroy", "--yes", path)
    assert os.listdir(outside) == ["app.py"] and (outside / "app.py").read_text() == "sentinel"


def test_a_restore_saves_the_ignored_file_that_it_replaces(repo):
    configure(repo, "max_trees = 1")
    path = get()
    write(path, {"a.log": "first"})
    git(path, "add", "-f", "a.log")
    treeward("return", "--force", path)
    write(path, {"a.log": "second"})
    assert (restore_latest() / "a.log").read_text() == "first"
    assert sorted(Path(each["directory"], "files/a.log").read_text() for each in rescues()) == [
        "first",
        "second",
    ]


FULL_DISK = """
mount -t tmpfs -o size=64k none "$HOME/.treeward/rescue" || exit 9
treeward return --force "$1"
echo "exit $?, entries: $(ls "$HOME/.treeward/rescue")"
"""


def test_nothing_is_reset_if_the_rescue_fails(repo, home):
    path = get()
    mixed_changes(path)
    write(path, {"zz-large": "x" * 200_000})
    before = snapshot(path)
    (home / ".treeward/rescue").mkdir()
    result = run(*require_pid_namespace(), "sh", "-c", FULL_DISK, "sh", path)
    assert result.stdout == "exit 1, entries: \n"
    assert "nothing was reset" in result.stderr and "No space left" in result.stderr
    assert snapshot(path) == before
    assert status_of(path)["status"] == "leased"
    assert git(repo, "for-each-ref", "refs/treeward") == ""


def test_a_rescue_outlives_its_repository(repo, monkeypatch):
    path = get()
    mixed_changes(path)
    before = snapshot(path)
    treeward("return", "--force", path)
    git(repo.parent, "clone", "-q", "origin.git", "again")
    monkeypatch.chdir(repo.parent / "again")
    shutil.rmtree(repo)
    assert snapshot(restore_latest()) == before


def test_list_show_and_drop(repo):
    path = get("--lease-holder", "agent")
    commit(path, {"work": "x"})
    write(path, {"note": "12345"})
    treeward("return", "--force", path)
    (entry,) = rescues(cwd=repo.parent)
    assert (entry["slot"], entry["holder"]) == ("1", "agent") and entry["size"] > 5 and entry["time"]
    assert entry["summary"] in treeward("rescue", "list").stdout
    assert "note" in treeward("rescue", "show", entry["id"]).stdout
    assert "Dry run" in treeward("rescue", "drop", entry["id"]).stdout
    assert "Dropped 0" in treeward("rescue", "drop", "--older-than", "30d", "--yes").stdout
    for bad in ([], ["--older-than", "30"], ["../app-1"], [entry["id"], "absent"]):
        treeward("rescue", "drop", "--yes", *bad, status=1)
    assert rescues() == [entry]
    treeward("rescue", "drop", "--older-than", "0s", "--yes")
    assert rescues() == [] and git(repo, "for-each-ref", "refs/treeward") == ""


def test_the_hint_works_under_another_root(repo):
    path = get("--root", repo.parent / "other root")
    write(path, {"note": "x"})
    hint = treeward("return", "--force", path).stderr.splitlines()[0].partition(": ")[2]
    assert run("sh", "-c", hint).stdout == f"{path}\n" and (path / "note").exists()


@pytest.mark.parametrize("ending", ["return --force", "destroy --yes --include-leased --include-unlanded"])
def test_the_commits_of_a_worktree_inside_the_slot_are_pinned(repo, ending):
    path = get()
    git(path, "worktree", "add", "-q", "--detach", "trees/inner")
    made = commit(path / "trees/inner", {"work": "x"})
    treeward(*ending.split(), path)
    git(repo, "worktree", "prune")
    git(repo, "gc", "-q", "--prune=now")
    assert git(repo, "show", f"{made}:work") == "x"


@pytest.mark.parametrize("setting", ["core.untrackedCache", "feature.manyFiles"])
def test_an_untracked_cache_that_hides_a_file_decides_nothing(repo, setting):
    git(repo, "config", setting, "true")
    path = get()
    hide_from_the_untracked_cache(path)
    assert "src/notes.txt" in treeward("return", path, status=3).stderr
    treeward("destroy", "--yes", "--include-leased", "--include-unlanded", path)
    assert rescued_files() == {"src/notes.txt": "hidden"}


def test_no_untracked_cache_is_left_in_a_holders_index(repo):
    path = get()
    git(path, "update-index", "--force-untracked-cache")
    treeward("return", path)
    assert get() == path
    assert b"UNTR" not in (private_directory(path) / "index").read_bytes()
