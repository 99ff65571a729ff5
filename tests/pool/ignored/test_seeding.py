import os

import pytest

from tests.support import commit, git, treeward, write
from tests.support.pool import Holder, configure, get, land, rescued_files, rescues, restore_latest, status_of


@pytest.fixture(autouse=True)
def seeds(repo):
    land(repo, {".worktreeinclude": ".env\ncache/keys/\nlink.log\nloose\nREADME\n"})
    write(repo, {".env": "SECRET=1", "cache/keys/a b": "key", "cache/big": "no", "loose": "not ignored"})
    (repo / ".env").chmod(0o600)
    (repo / "link.log").symlink_to("../elsewhere")


def test_ignored_files_that_the_manifest_names_are_seeded(repo):
    path = get()
    assert git(path, "ls-files", "--others").splitlines() == [".env", "cache/keys/a b", "link.log"]
    assert (path / ".env").stat().st_mode & 0o777 == 0o600
    assert os.readlink(path / "link.log") == f"{repo.parent}/elsewhere"


def test_seeds_go_on_return_and_are_fresh_on_each_lease(repo):
    path = get()
    write(repo, {".env": "SECRET=2"})
    treeward("return", path)
    assert git(path, "ls-files", "--others", "--directory") == "" and rescues() == []
    assert (get() / ".env").read_text() == "SECRET=2"


@pytest.mark.parametrize("ending", ["return", "destroy --yes --include-leased"])
def test_only_edited_seeds_are_rescued(repo, ending):
    path = get()
    write(path, {".env": "SECRET=9"})
    treeward(*ending.split(), path)
    assert rescued_files() == {".env": "SECRET=9"}


def test_the_inventory_survives_a_reclaim(repo, spawn):
    holder = Holder(spawn)
    holder.die()
    assert status_of(holder.path)["status"] == "available"
    assert get("--include-file", os.devnull) == holder.path
    assert not (holder.path / ".env").exists() and rescues() == []


def test_an_ignored_file_in_a_seeds_place_is_rescued(repo):
    path = get()
    treeward("return", path)
    write(path, {".env": "somebody's own"})
    assert (get() / ".env").read_text() == "SECRET=1"
    assert rescued_files() == {".env": "somebody's own"}


def test_a_seed_that_became_tracked_is_not_deleted(repo):
    path = get()
    commit(path, {".env": "SECRET=1"})
    git(path, "push", "-q", "origin", "HEAD:main")
    treeward("return", path)
    assert (path / ".env").exists() and status_of(path)["status"] == "available"


def test_only_the_committed_manifest_counts(repo):
    write(repo, {".worktreeinclude": "cache/big\n"})
    assert not (get() / "cache/big").exists()


@pytest.mark.parametrize("content", [b"cache/big\n", b"\xef\xbb\xbfcache/big\r\n# note\r\n", b"cache/big"])
def test_include_file_replaces_the_manifest(repo, content):
    (repo.parent / "list").write_bytes(content)
    assert git(get("--include-file", "../list"), "ls-files", "--others") == "cache/big"


def test_a_bad_include_file_is_refused_before_anything_is_made(repo, home):
    (repo.parent / "wide").write_text("cache/big\n", encoding="utf-16")
    for name, cause in (("../wide", "not UTF-8"), ("absent", "No such file"), ("/dev/zero", "larger than")):
        assert cause in treeward("get", "--lease", "--include-file", name, status=1).stderr
    assert not (home / ".treeward").exists()


def test_seeding_never_writes_through_a_link(repo):
    path = get()
    treeward("return", path)
    (repo.parent / "outside").mkdir()
    (repo / ".git/info/exclude").write_text("cache\n")
    (path / "cache").symlink_to(repo.parent / "outside")
    assert get() == path
    assert os.listdir(repo.parent / "outside") == []


def test_a_restored_seed_is_saved_again_and_reaches_no_later_holder(repo):
    write(get(), {".env": "SECRET=9"})
    treeward("return", "1")
    (first,) = rescues()
    path = restore_latest()
    assert (path / ".env").read_text() == "SECRET=9"
    treeward("rescue", "drop", "--yes", first["id"])
    treeward("return", path)
    assert not (path / ".env").exists() and rescued_files() == {".env": "SECRET=9"}


def test_a_virtualenv_is_never_seeded(repo):
    land(repo, {".worktreeinclude": "cache/\n"})
    write(repo, {"cache/venv/pyvenv.cfg": "", "cache/venv/bin/pip": ""})
    (repo / "cache/linked").symlink_to(repo / "cache/venv")
    first, second = treeward("get", "--lease"), treeward("get", "--lease")
    assert sorted(os.listdir(f"{first.stdout.strip()}/cache")) == ["big", "keys"]
    assert first.stderr.count("Not seeding") == 1 and "Not seeding" not in second.stderr


def test_personal_lists_lie_beneath_the_committed_one(repo, home):
    land(repo, {".worktreeinclude": "\ufeff!c.log\n"})
    write(repo, {"a.log": "", "b.log": "", "c.log": "", ".git/info/worktreeinclude": "!b.log\nc.log\n.env"})
    write(home, {"list": "?.log"})
    git(repo, "config", "worktree.includeFile", "~/list")
    assert git(get(), "ls-files", "--others").splitlines() == [".env", "a.log"]
    assert git(get("--include-file", os.devnull), "ls-files", "--others") == ""
    (home / "list").unlink()
    assert git(get(), "ls-files", "--others") == ".env"


def test_a_cache_is_seeded_only_if_it_is_named_and_is_no_work_when_rebuilt(repo):
    land(repo, {".gitignore": ".env\nnode_modules/\n", ".worktreeinclude": "**/.env\n"})
    write(repo, {"node_modules/pkg/.env": "theirs", "node_modules/pkg/index.js": "1"})
    path = get()
    assert git(path, "ls-files", "--others").splitlines() == [".env"]
    land(repo, {".worktreeinclude": "node_modules/\n"})
    path = get()
    assert (path / "node_modules/pkg/index.js").read_text() == "1"
    write(path, {"node_modules/pkg/index.js": "2"})
    treeward("return", path)
    assert rescues() == []
    configure(repo, '[[prepare]]\nrun = "true"\ninputs = []\noutputs = ["node_modules"]')
    assert not (get() / "node_modules/pkg/index.js").exists()
