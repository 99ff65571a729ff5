"""Comparing, parking and landing a task, in each kind of repository."""

import pytest

from tests.support import commit, git, make_repo, require, run, treeward, write
from tests.support.pool import configure_user, land, rescues, snapshot
from tests.tasks.support import committing, start, tasks
from tests.vcs.git.support import clone
from tests.vcs.git.test_submodules import add_library, publish


def assert_a_whole_day(home, move_base, name="new", check="true"):
    """The task is parked, fails a check on the moved base, and then lands."""
    path = start("x", committing("a"))
    write(path, {name: "uncommitted\n"})
    move_base()
    before = snapshot(path)
    assert treeward("diff", "x", "--name-only").stdout.split() == ["a", name]
    treeward("park", "x")
    assert start("x") == path and snapshot(path) == before
    configure_user(home, '[hooks]\npre_land = ["false"]')
    assert "check failed" in treeward("land", "x", "-m", "Last", status=3).stderr
    assert snapshot(path) == before
    configure_user(home, f'[hooks]\npre_land = ["{check}"]')
    treeward("land", "x", "-m", "Last")
    assert git(".", "log", "-2", "--format=%s", "main").splitlines() == ["Last", "Change a"]
    assert tasks() == {} and rescues() == []


def test_a_submodule_whose_pin_the_base_moves(repo, home):
    library = add_library(repo, "lib")
    publish(repo)
    start("x", "git submodule update -q --init")

    def repin():
        land(library, {"newer": "x"})
        git(repo / "lib", "pull", "-q")
        publish(repo)

    assert_a_whole_day(home, repin, check="test -e lib/newer")
    assert git(repo, "status", "--porcelain") == ""


def test_lfs(repo, home):
    require("git-lfs")
    git(repo, "lfs", "install")
    land(repo, {".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "old\n"})
    assert_a_whole_day(home, lambda: commit(repo, {"big.bin": "moved\n"}), "new.bin", "grep -q moved big.bin")
    assert (
        "git-lfs" in git(repo, "show", "main:new.bin") and (repo / "new.bin").read_text() == "uncommitted\n"
    )


def test_a_sparse_checkout(repo, home):
    land(repo, {"other/file": "x"})
    git(repo, "sparse-checkout", "set", "src")
    start("x")
    other = clone(repo, "elsewhere")

    def move_base():
        land(other, {"other/file": "moved"})
        git(repo, "pull", "-q", "origin", "main")

    assert_a_whole_day(home, move_base, check="test ! -e other")
    assert git(repo, "show", "main:other/file") == "moved" and not (repo / "other").exists()


@pytest.mark.parametrize("flag", ["--bare", "--depth=1"])
def test_a_bare_or_shallow_clone(repo, home, monkeypatch, flag):
    land(repo, {"second": "x"})
    monkeypatch.chdir(thin := clone(repo, "thin", flag))

    def move_base():
        land(repo, {"later": "x"})
        git(thin, "fetch", "-q", "origin", *(["main:main"] if flag == "--bare" else []))

    assert_a_whole_day(home, move_base, check="test -e later")


@pytest.mark.parametrize(
    ("variable", "value"), [("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")]
)
def test_other_storage_formats(home, monkeypatch, request, variable, value):
    if value == "reftable":
        request.getfixturevalue("newest_git")
    monkeypatch.setenv(variable, value)
    monkeypatch.chdir(repo := make_repo(home.parent / "app"))
    assert_a_whole_day(home, lambda: commit(repo, {"later": "x"}))


def test_rebased_commits_are_signed_if_the_users_are(repo, home):
    run(require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", home / "key")
    for name, value in (("gpg.format", "ssh"), ("user.signingKey", home / "key"), ("commit.gpgSign", "true")):
        git(repo, "config", name, value)
    assert_a_whole_day(home, lambda: commit(repo, {"later": "x"}))
    assert all("gpgsig" in git(repo, "cat-file", "commit", each) for each in ("main", "main^"))
