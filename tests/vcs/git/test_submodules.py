"""Submodules: each slot has its own repository for each, so all that is in one can be lost with it."""

import os
import shutil
import signal

import pytest

from tests.support import commit, git, make_repo, script, treeward, write
from tests.support.pool import (
    Holder,
    assert_clean,
    build_cache,
    get,
    read_pid,
    rescued_files,
    rescues,
    restore_latest,
    snapshot,
    status_of,
)
from tests.vcs.git.support import destroy, force_return


def publish(repo, message="pin"):
    git(repo, "commit", "-qam", message)
    git(repo, "push", "-q", "origin", "HEAD:main")
    return git(repo, "rev-parse", "HEAD")


def add_library(repo, name):
    library = make_repo(repo.parent / f"{name}-source", f"{name}.git")
    git(repo, "submodule", "add", "-q", repo.parent / f"{name}.git", name)
    return library


@pytest.fixture
def library(repo):
    """A clone of the repository that `repo` has as its submodule `lib`."""
    source = add_library(repo, "lib")
    publish(repo)
    return source


@pytest.fixture
def nested(repo, library):
    source = add_library(library, "deep")
    repin(repo, "lib", publish(library))
    return source


def repin(repo, path, pin):
    git(repo, "update-index", "--cacheinfo", f"160000,{pin},{path}")
    git(repo, "commit", "-qm", "move the pin")
    git(repo, "push", "-q", "origin", "HEAD:main")
    return git(repo, "rev-parse", "HEAD")


def get_initialised():
    slot = get()
    git(slot, "submodule", "update", "-q", "--init", "--recursive")
    return slot


def work_in(module):
    git(module, "switch", "-qc", "side")
    commit(module, {"side": "on a branch\n"})
    git(module, "switch", "-q", "--detach", "HEAD^")
    commit(module, {"tagged": "kept by a tag alone\n"})
    git(module, "tag", "-am", "annotated", "v1")
    git(module, "reset", "-q", "--hard", "HEAD^")
    for number in "12":
        write(module, {"README": f"stash {number}\n"})
        git(module, "stash", "push", "-qm", f"number {number}")
    commit(module, {"unpushed": "work\n"})
    write(module, {"README": "staged\n"})
    git(module, "add", "README")
    write(module, {"README": "unstaged\n", "loose/file": "untracked\n"})
    (module / "src" / "app.py").unlink()


def private_state(module):
    stashes = git(module, "stash", "list", "--format=%H %gs")
    return snapshot(module), stashes, git(module, "for-each-ref", "refs/heads/side", "refs/tags")


def test_nested_submodules_follow_their_pins_despite_submodule_recurse(repo, library, nested):
    git(repo, "config", "--global", "submodule.recurse", "true")
    treeward("return", get())
    slot = get_initialised()
    build_cache(slot, "lib/deep/cache")
    treeward("return", slot)
    deep = commit(nested, {"README": "newer\n"})
    git(nested, "push", "-q", "origin", "main")
    middle = repin(library, "deep", deep)
    top = repin(repo, "lib", middle)
    assert get() == slot
    for path, pin in ((".", top), ("lib", middle), ("lib/deep", deep)):
        assert_clean(slot / path, pin)
    assert (slot / "lib/deep/cache/built").exists() and rescues() == []


@pytest.mark.parametrize("end", [force_return, destroy])
def test_all_work_in_nested_submodules_is_rescued_and_restored_with_no_remote(repo, nested, end):
    git(repo, "config", "submodule.lib.ignore", "all")
    slot = get_initialised()
    modules = ("lib", "lib/deep")
    clean = [private_state(slot / path) for path in modules]
    for path in modules:
        work_in(slot / path)
    git(slot, "update-index", "lib")
    git(slot, "commit", "-qm", "an unpushed pin")
    work, config = [private_state(slot / path) for path in modules], (repo / ".git/config").read_bytes()
    assert "lib/deep/README" in treeward("return", slot, status=3).stderr
    for name in ("lib.git", "deep.git"):
        shutil.rmtree(repo.parent / name)

    end(slot)
    if end is force_return:
        assert [private_state(slot / path) for path in modules] == clean
        for path in modules:  # the rescue must not lean on what the slot still has
            git(slot / path, "reflog", "expire", "--expire=now", "--all")
            git(slot / path, "gc", "-q", "--prune=now")
    restored = restore_latest()
    assert [private_state(restored / path) for path in modules] == work
    assert (repo / ".git/config").read_bytes() == config and len(rescues()) == 1


def test_a_dead_holders_submodule_edit_keeps_the_lease_and_its_stash_does_not(repo, library, spawn):
    holder = Holder(spawn)
    git(holder.path, "submodule", "update", "-q")
    write(holder.path, {"lib/README": "edited\n"})
    holder.die()
    assert "tracked changes: lib/README" in status_of(holder.path)["recovery_reason"]
    git(holder.path / "lib", "stash", "-q")
    assert status_of(holder.path)["status"] == "available"
    assert git(holder.path / "lib", "stash", "list") == ""
    assert git(restore_latest() / "lib", "show", "stash:README") == "edited"


def test_a_submodule_that_the_task_added_leaves_and_comes_back(repo):
    slot = get()
    base = git(slot, "rev-parse", "HEAD")
    make_repo(repo.parent / "extra-source", "extra.git")
    git(slot, "submodule", "add", "-q", repo.parent / "extra.git", "vendor/extra")
    commit(slot / "vendor/extra", {"mine": "unpushed\n"})
    write(slot, {"vendor/extra/notes.log": "ignored\n"})
    work = snapshot(slot), snapshot(slot / "vendor/extra")
    force_return(slot)
    assert_clean(slot, base)
    assert not (slot / "vendor").exists()
    assert get() == slot
    git(slot, "submodule", "add", "-q", repo.parent / "extra.git", "vendor/extra")  # nothing is in the way
    restored = restore_latest()
    assert (snapshot(restored), snapshot(restored / "vendor/extra")) == work


def test_a_submodule_that_the_base_replaces_goes_and_only_its_ignored_files_are_rescued(repo, library):
    slot = get_initialised()
    write(slot, {"lib/notes.log": "ignored\n"})
    treeward("return", slot)
    git(repo, "rm", "-q", "lib")
    commit(repo, {"lib/notes.log": "vendored\n"})
    git(repo, "push", "-q", "origin", "main")
    assert get() == slot
    assert_clean(slot, git(repo, "rev-parse", "HEAD"))
    assert [path.name for path in (slot / "lib").iterdir()] == ["notes.log"]
    assert rescued_files() == {"lib/notes.log": "ignored\n"}


@pytest.mark.parametrize(
    ("drop", "end"),
    [
        ("rm -qf lib", force_return),
        ("rm -qf --cached lib", force_return),
        ("submodule deinit -f lib", destroy),
    ],
)
def test_commits_of_a_submodule_that_the_task_dropped_are_rescued(repo, library, drop, end):
    slot = get_initialised()
    made = commit(slot / "lib", {"mine": "unpushed\n"})
    git(slot, *drop.split())
    end(slot)
    restored = restore_latest()
    module = git(restored, "rev-parse", "--path-format=absolute", "--git-path", "modules/lib")
    assert git(restored, f"--git-dir={module}", "--work-tree=.", "rev-parse", "HEAD") == made
    if "--cached" in drop:
        assert git(restored / "lib", "status", "--porcelain") == ""
        assert git(restored / "lib", "rev-parse", "HEAD") == made


def test_a_submodules_commit_outlives_its_slot_being_deleted_by_hand(repo, library):
    slot = get_initialised()
    made = commit(slot / "lib", {"mine": "unpushed\n"})
    shutil.rmtree(slot)
    treeward("return", slot)
    restored = restore_latest()
    git(restored, "submodule", "update", "-q")
    assert git(restored / "lib", "show", f"{made}:mine") == "unpushed"


def test_an_unpushed_commit_is_rescued_even_once_the_base_pins_it(repo, library):
    slot = get_initialised()
    made = commit(slot / "lib", {"mine": "unpushed\n"})
    publish(slot)
    treeward("return", slot)
    treeward("rescue", "drop", rescues()[0]["id"], "--yes")
    destroy(slot)
    assert git(restore_latest() / "lib", "rev-parse", "HEAD") == made


def test_a_pin_that_cannot_be_fetched_costs_one_message(repo, library):
    slot = get_initialised()
    before = snapshot(slot)
    repin(repo, "lib", "1" * 40)
    treeward("return", slot)
    result = treeward("get", "--lease")
    assert result.stderr.count("cannot fetch commit 111111111111 of the submodule lib") == 1
    assert result.stdout != f"{slot}\n" and snapshot(slot) == before and rescues() == []


def test_a_pin_that_only_the_main_checkout_has_is_taken_from_there(repo, library):
    slot = get_initialised()
    treeward("return", slot)
    pin = commit(repo / "lib", {"local": "not pushed yet\n"})
    git(repo, "commit", "-qam", "local pin")
    assert get() == slot
    assert_clean(slot / "lib", pin)


def test_a_pin_hidden_by_ignore_all_is_not_taken_for_landed(repo, library):
    git(repo, "config", "--file", ".gitmodules", "submodule.lib.ignore", "all")
    publish(repo)
    slot = get()
    write(slot, {"README": "picked\n"})
    git(slot, "update-index", "README", "--cacheinfo", f"160000,{'2' * 40},lib")
    git(slot, "commit", "-qm", "an edit and a pin")
    commit(repo, {"README": "picked\n"})
    git(repo, "push", "-q", "origin", "main")
    assert "not contained in" in treeward("destroy", slot, "--include-leased", "--yes", status=None).stdout
    assert slot.exists()


def test_files_in_a_gitlink_with_no_gitmodules_are_rescued(repo):
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},stray")
    git(repo, "commit", "-qm", "a nested repository, added by accident")
    slot = get()
    write(slot, {"stray/notes": "unseen\n"})
    destroy(slot)
    assert rescued_files() == {"stray/notes": "unseen\n"}


def test_starting_inside_a_submodule_pools_the_submodule(repo, library):
    slot = get(cwd=repo / "lib" / "src")
    assert slot.name == "lib"
    assert_clean(slot, git(library, "rev-parse", "HEAD"))
    assert git(slot, "rev-parse", "--show-toplevel") == str(slot)
    write(slot, {"README": "edited\n"})
    force_return(slot)
    assert git(repo, "status", "--porcelain") == "" and rescued_files() == {"README": "edited\n"}


def test_submodules_of_a_slot_follow_a_moved_repository(repo, nested, monkeypatch):
    slot = get_initialised()
    write(slot, {"lib/deep/README": "edited\n"})
    moved = repo.parent / "further" / "down"
    moved.parent.mkdir()
    monkeypatch.chdir(repo.rename(moved))
    assert "lib/deep/README" in status_of(slot)["changed_files"]
    assert git(slot / "lib/deep", "status", "--porcelain") == " M README"


def test_a_shallow_submodules_pin_is_nobodys_work(repo, library):
    commit(library, {"README": "past the pin\n"})
    git(library, "push", "-q", "origin", "main")
    git(repo, "config", "submodule.lib.url", f"file://{repo.parent}/lib.git")
    slot = get()
    git(slot, "submodule", "update", "-q", "--depth=1")
    treeward("return", slot)
    destroy(slot)
    assert rescues() == []


def test_a_slot_is_returned_while_it_is_cloning_a_submodule(repo, library, spawn):
    started = repo.parent / "started"
    slot = get()
    ssh = script(repo.parent / "ssh", f"echo $$ > {started}; exec sleep 170")
    stand_in = ("-c", "protocol.ssh.allow=always", "-c", "submodule.lib.url=stand-in:lib")
    environment = {**os.environ, "GIT_SSH": str(ssh), "GIT_SSH_VARIANT": "simple"}
    clone = spawn(
        "git", *stand_in, "submodule", "update", "-q", cwd=slot, env=environment, start_new_session=True
    )
    read_pid(started)
    os.killpg(clone.pid, signal.SIGKILL)
    clone.wait()
    force_return(slot)
    assert get() == slot
    git(slot, "submodule", "update", "-q")
    assert_clean(slot / "lib", git(library, "rev-parse", "HEAD"))


def test_a_slot_that_cannot_be_inspected_is_saved_with_working_submodules(repo, library):
    slot = get_initialised()
    made = commit(slot / "lib", {"mine": "unpushed\n"})
    write(slot, {".gitattributes": "README filter=broken\n", "README": "two\n", "lib/README": "edited\n"})
    git(repo, "config", "filter.broken.required", "true")
    destroy(slot)
    git(repo, "config", "--unset", "filter.broken.required")
    module = restore_latest() / "lib"
    assert git(module, "rev-parse", "HEAD") == made and git(module, "status", "--porcelain") == " M README"


def test_a_submodule_with_no_work_is_cloned_afresh_for_a_restore(repo, library):
    slot = get_initialised()
    write(slot, {"README": "edited\n"})
    work = snapshot(slot)
    destroy(slot)
    git(repo, "config", "--remove-section", "submodule.lib")
    config = (repo / ".git/config").read_bytes()
    assert rescues()[0]["size"] < 4096
    assert snapshot(restore_latest()) == work and (repo / ".git/config").read_bytes() == config


@pytest.mark.parametrize("end", [force_return, destroy])
def test_a_submodule_with_its_repository_among_its_files(repo, library, end):
    slot = get()
    git(slot, "clone", "-q", repo.parent / "lib.git", "lib")
    work_in(slot / "lib")
    work = private_state(slot / "lib")
    end(slot)
    assert private_state(restore_latest() / "lib") == work
