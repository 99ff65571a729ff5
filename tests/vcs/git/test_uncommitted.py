"""Generated hooks and git-crypt, which a plain worktree lacks."""

import os
import shutil
import time

import pytest

from tests.support import commit, git, require, run, script, treeward, wait_until, write
from tests.support.pool import get, land, private_directory, rescued_files, rescues


def generate_hooks(repo, ignores_itself=True):
    """As husky lays them out."""
    land(repo, {".husky/pre-commit": 'echo "vetoed in $(cd "$1" && pwd)"; exit 1\n'})
    write(repo, {".husky/_/.gitignore": "*"} if ignores_itself else {".git/info/exclude": "/.husky/_\n"})
    script(repo / ".husky/_/pre-commit", 'top=$(dirname "$0")/../..; sh "$top/.husky/pre-commit" "$top"')
    git(repo, "config", "core.hooksPath", ".husky/_")


@pytest.mark.parametrize("ignores_itself", [True, False])
@pytest.mark.parametrize("older", [True, False])
def test_generated_hooks_run_in_a_slot(repo, ignores_itself, older):
    if older:
        treeward("return", get())
    generate_hooks(repo, ignores_itself)
    for _ in range(2):
        slot = get()
        assert git(slot, "status", "--porcelain") == ""
        refused = run("git", "commit", "--allow-empty", "-m", "x", cwd=slot, status=1)
        assert f"vetoed in {slot}" in refused.stderr
        treeward("return", slot)
        assert rescues() == []


def test_a_hook_that_is_not_ignored_is_not_copied(repo):
    script(repo / "hooks/pre-commit", "exit 1")
    git(repo, "config", "core.hooksPath", "hooks")
    assert not (get() / "hooks").exists()


def encrypt(repo, *key):
    run(require("git-crypt"), "init", *key, cwd=repo)
    name = "-".join(["git-crypt", *key[1:]])
    land(repo, {".gitattributes": f"secret filter={name} diff={name}\n", "secret": "hunter2\n"})


def settle(slot):
    """git reads a file again, through its filter, if it was written in the same second as the index."""
    written = int((slot / "secret").stat().st_mtime)
    wait_until(lambda: time.time() > written + 1.1)
    git(slot, "status")


@pytest.mark.parametrize("key", [(), ("-k", "team")])
@pytest.mark.parametrize("older", [True, False])
def test_an_unlocked_clone_has_unlocked_slots(repo, older, key):
    if older:
        treeward("return", get())
    encrypt(repo, *key)
    for content in ("hunter2\n", "hunter3\n"):
        slot = get()
        assert (slot / "secret").read_text() == content
        treeward("return", slot)
        land(repo, {"secret": "hunter3\n", "README": content})
    assert rescues() == []
    commit(slot := get(), {"secret": "hunter4\n"})
    assert "GITCRYPT" in git(slot, "cat-file", "blob", "HEAD:secret")


@pytest.mark.parametrize("copied", [True, False])
@pytest.mark.parametrize("ending", ["return --force", "destroy --yes --include-leased --include-unlanded"])
def test_no_key_or_secret_reaches_the_rescue(repo, home, ending, copied):
    treeward("return", get())  # so that the keys are no part of how the slot was set up
    encrypt(repo)
    slot = get()
    if copied:  # the usual way round the problem
        shutil.rmtree(private_directory(slot) / "git-crypt")
        shutil.copytree(repo / ".git/git-crypt", private_directory(slot) / "git-crypt")
    write(slot, {"README": "work"})
    treeward(*ending.split(), slot)
    assert rescued_files() == {"README": "work"}
    saved = b"".join(each.read_bytes() for each in (home / ".treeward/rescue").rglob("*") if each.is_file())
    assert b"GITCRYPTKEY" not in saved and b"hunter2" not in saved
    assert (repo / ".git/git-crypt/keys/default").exists()


def test_a_key_that_only_the_slot_has_is_rescued(repo, home):
    run(require("git-crypt"), "init", cwd=(slot := get()))
    treeward("return", slot)
    assert list((home / ".treeward/rescue").rglob("git-crypt/keys/default"))
    assert not (private_directory(slot) / "git-crypt/keys/default").exists()


def test_slots_follow_the_clone_as_it_is_locked_and_unlocked(repo, home):
    encrypt(repo)
    run("git-crypt", "export-key", home / "key")
    settle(slot := get())
    treeward("return", slot)
    run("git-crypt", "lock")
    assert get() == slot and b"GITCRYPT" in (slot / "secret").read_bytes()
    settle(slot)
    treeward("return", slot)
    run("git-crypt", "unlock", home / "key")
    assert get() == slot and (slot / "secret").read_text() == "hunter2\n"
    assert git(slot, "status", "--porcelain") == "" and rescues() == []


def test_locking_a_slot_leaves_the_clones_key(repo):
    encrypt(repo)
    run("git-crypt", "lock", cwd=get())
    assert os.listdir(repo / ".git/git-crypt/keys") == ["default"]
