"""Every stuck slot has one command that clears it, and `status` gives that command."""

import json
import shutil

import pytest

from tests.support import commit, git, require_pid_namespace, run, treeward, write
from tests.support.pool import (
    Holder,
    advice,
    configure,
    get,
    private_directory,
    rescued_files,
    status_of,
    statuses,
)


def clone_again(repo, path):
    shutil.rmtree(repo / ".git")
    git(repo.parent, "clone", "-q", "origin.git", "again")
    (repo.parent / "again/.git").rename(repo / ".git")


def delete_registration(repo, path):
    shutil.rmtree(private_directory(path))


def delete_directory(repo, path):
    shutil.rmtree(path)


def delete_git_file(repo, path):
    (path / ".git").unlink()


def replace_with_link(repo, path):
    path.symlink_to(path.rename(repo.parent / "elsewhere"))


def spoil_index(repo, path):
    (private_directory(path) / "index").write_bytes(b"spoilt" * 20)


def spoil_head(repo, path):
    (private_directory(path) / "HEAD").write_bytes(b"")


def strand_lock(repo, path):
    (private_directory(path) / "index.lock").touch()


def only_edit(repo, path):
    pass


@pytest.mark.parametrize("leased", [False, True])
@pytest.mark.parametrize(
    "mishap",
    [
        clone_again,
        delete_registration,
        delete_directory,
        delete_git_file,
        replace_with_link,
        spoil_index,
        spoil_head,
        strand_lock,
        only_edit,
    ],
)
def test_the_advice_clears_the_slot_and_loses_nothing(repo, spawn, mishap, leased):
    holder = Holder(spawn)
    path = holder.path
    if not leased:
        treeward("return", "--force", path)
    write(path, {"README": "edited"})
    mishap(repo, path)
    holder.die()
    run(*advice(status_of(path)["next_step"]))
    assert [each["status"] for each in statuses()] in ([], ["available"])
    if mishap is not delete_directory:
        assert (rescued_files().get("README") or (path / "README").read_text()) == "edited"
    configure(repo, "max_trees = 1")
    treeward("doctor")
    get()


def test_forgetting_a_damaged_slot_rescues_its_commits(repo):
    made = commit(path := get(), {"work": "x"})
    delete_git_file(repo, path)
    assert "is left as it was" in run(*advice(status_of(path)["next_step"])).stderr
    assert made in git(repo, "for-each-ref", "refs/treeward/rescue")


@pytest.mark.parametrize("mishap", [clone_again, delete_registration])
def test_slots_that_their_repository_has_forgotten_take_up_no_room_and_are_pruned(repo, spawn, mishap):
    holder, idle = Holder(spawn), get()
    treeward("return", idle)
    for path in (holder.path, idle):
        write(path, {f"note-{path.parent.name}": "x"})
    for path in (holder.path, idle)[: 1 if mishap is clone_again else 2]:
        mishap(repo, path)
    holder.die()
    configure(repo, "max_trees = 1")
    taken = get()
    treeward("prune", "--prune-orphans", "--yes")
    assert [each["path"] for each in statuses()] == [str(taken)]
    assert {"note-1", "note-2"} <= set(rescued_files())


FULL_DISK = """
mkdir -p "$HOME/.treeward" && mount -t tmpfs -o size=1m none "$HOME/.treeward" || exit 9
treeward return "$(treeward get --lease)"
cat /dev/zero > "$HOME/.treeward/ballast"
treeward prune --yes >&2 && treeward status --json
"""


def test_prune_works_on_a_full_disk(repo):
    assert json.loads(run(*require_pid_namespace(), "sh", "-c", FULL_DISK).stdout) == []
    assert len(git(repo, "worktree", "list").splitlines()) == 1
