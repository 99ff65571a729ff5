"""Programs and conversions that git runs during a checkout."""

import os
import shutil
import signal

import pytest

from tests.support import commit, git, require, script, treeward, write
from tests.support.pool import (
    assert_clean,
    get,
    is_running,
    land,
    read_pid,
    rescued_files,
    rescues,
    restore_latest,
    status_of,
)
from tests.vcs.git.support import assert_no_debris, destroy, force_return


@pytest.fixture
def lfs(repo):
    require("git-lfs")
    git(repo, "lfs", "install")
    return land(repo, {".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large content\n"})


def test_lfs_content_arrives_unless_smudging_is_skipped(repo, lfs, monkeypatch):
    assert (get() / "big.bin").read_text() == "large content\n"
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    slot = get()
    assert (slot / "big.bin").read_text().startswith("version https://git-lfs")
    monkeypatch.delenv("GIT_LFS_SKIP_SMUDGE")
    treeward("return", slot)
    assert rescues() == []


def test_rescued_lfs_content_outlives_the_repositorys_own_copy(repo, lfs):
    slot = get()
    commit(slot, {"new.bin": "committed\n"})
    write(slot, {"big.bin": "staged\n"})
    git(slot, "add", "big.bin")
    write(slot, {"big.bin": "unstaged\n"})
    destroy(slot)
    shutil.rmtree(repo / ".git" / "lfs" / "objects")
    restored = restore_latest()
    assert [(restored / name).read_text() for name in ("new.bin", "big.bin")] == ["committed\n", "unstaged\n"]
    assert git(restored, "cat-file", "--filters", ":big.bin") == "staged"


def test_a_missing_lfs_program_is_named(repo, lfs, home):
    for key in ("process", "smudge", "clean"):  # it may be installed beside git, where git always looks
        command = git(repo, "config", f"filter.lfs.{key}")
        git(repo, "config", f"filter.lfs.{key}", f"PATH=/nowhere {command}")
    message = treeward("get", "--lease", status=1).stderr
    assert "cannot check out" in message and "git-lfs: " in message and "not found" in message
    assert_no_debris(repo, home)


def use_filter(repo, smudge, clean="cat"):
    for key, value in (("required", "true"), ("smudge", smudge), ("clean", clean)):
        git(repo, "config", f"filter.own.{key}", value)


def test_a_filter_that_fails_during_a_reset_loses_nothing(repo):
    use_filter(repo, "cat")
    slot = get()
    write(slot, {"README": "work\n"})
    newest = land(
        repo, {".gitattributes": "*.dat filter=own\n", "a": "first\n", "b.dat": "data\n", "c": "last\n"}
    )
    use_filter(repo, "echo no key >&2; false")
    assert "no key" in force_return(slot, status=1).stderr
    assert status_of(slot)["status"] != "available"
    use_filter(repo, "cat")
    assert get() == slot
    assert_clean(slot, newest)
    assert rescued_files() == {"README": "work\n"} and len(rescues()) == 1


def test_a_clean_filter_that_fails_never_reads_as_clean(repo):
    use_filter(repo, "cat")
    land(repo, {".gitattributes": "*.dat filter=own\n", "b.dat": "data\n"})
    slot = get()
    write(slot, {"b.dat": "edit\n"})
    use_filter(repo, "cat", "false")
    assert "cannot be verified" in force_return(slot, status=1).stderr
    assert (slot / "b.dat").read_text() == "edit\n"


def test_a_filters_daemon_does_not_hold_up_the_checkout(repo):
    pid_file = repo.parent / "daemon"
    use_filter(repo, "cat")
    land(repo, {".gitattributes": "*.dat filter=own\n", "b.dat": "data\n"})
    use_filter(repo, f"sleep 170 >/dev/null & echo $! > {pid_file}; cat")
    slot = get(timeout=60)
    assert is_running(read_pid(pid_file))
    os.kill(read_pid(pid_file), signal.SIGKILL)
    assert (slot / "b.dat").read_text() == "data\n"


def test_files_that_git_calls_modified_straight_after_checkout_are_not_work(repo):
    commit(repo, {"dos.txt": "a\r\nb\r\n", "mixed.bat": "a\r\nb\n"})
    land(repo, {".gitattributes": "*.txt text eol=lf\n*.bat text eol=crlf\n"})
    slot = get()
    for name in ("dos.txt", "mixed.bat"):
        os.utime(slot / name, (1, 1))
    assert git(slot, "diff", "--name-only") == "dos.txt\nmixed.bat"
    treeward("return", slot)
    assert get() == slot and rescues() == []
    write(slot, {"dos.txt": "a\r\nc\r\n"})
    force_return(slot)
    assert rescued_files() == {"dos.txt": "a\nc\n"} and status_of(slot)["status"] == "available"


def test_a_failing_post_checkout_hook_is_a_warning_and_its_daemon_ends_with_the_lease(repo):
    pid_file = repo.parent / "daemon"
    script(repo / ".git/hooks/post-checkout", f"sleep 170 & echo $! > {pid_file}; echo broken $3; exit 2")
    result = treeward("get", "--lease", timeout=60)
    assert "post-checkout hook failed: broken 1" in result.stderr and is_running(read_pid(pid_file))
    treeward("return", result.stdout.strip())
    assert not is_running(read_pid(pid_file))


@pytest.mark.parametrize(
    "move", ["git commit -q --allow-empty -m hooked", "git symbolic-ref HEAD refs/heads/main"]
)
def test_a_post_checkout_hook_that_moves_head_fails_get(repo, move):
    base = git(repo, "rev-parse", "HEAD")
    script(repo / ".git/hooks/post-checkout", move)
    assert "post-checkout hook moved HEAD" in treeward("get", "--lease", status=1).stderr
    assert_clean(get(), base)
    assert git(repo, "rev-parse", "main") == base


@pytest.mark.parametrize("configured", [False, True])
def test_no_other_hook_can_stop_a_rescue(repo, request, configured):
    if configured:
        request.getfixturevalue("newest_git")
    slot = get()
    commit(slot, {"work": "unpushed\n"})
    hook = script(repo / ".git/hooks" / ("veto" if configured else "reference-transaction"), "exit 1")
    if configured:
        git(repo, "config", "hook.veto.command", hook)
        git(repo, "config", "hook.veto.event", "reference-transaction")
    git(repo, "branch", "refused", status=128)
    treeward("return", slot)
    assert len(rescues()) == 1
