"""Where a repository keeps its data, and which remotes and branches it has."""

import pytest

from tests.support import BAD_BYTE, commit, git, make_repo, treeward, write
from tests.support.pool import assert_clean, get, get_json, land, rescues, restore_latest, snapshot, status_of
from tests.vcs.git.support import assert_no_debris, assert_round_trip, clone, destroy, force_return


@pytest.mark.parametrize("per_worktree_config", [False, True])
def test_a_bare_layout_shares_one_pool_and_keeps_its_config(repo, per_worktree_config):
    bare = clone(repo, "project/.bare", "--bare")
    write(bare.parent, {".git": "gitdir: .bare\n"})
    git(bare, "worktree", "add", "-q", "../main", "main")
    if per_worktree_config:
        git(bare, "config", "extensions.worktreeConfig", "true")
        git(bare.parent / "main", "config", "--worktree", "core.bare", "false")
    config, newest = (bare / "config").read_bytes(), land(repo, {"README": "two\n"})
    slots = [get(cwd=place) for place in (bare, bare.parent, bare.parent / "main")]
    assert len({slot.parent.parent for slot in slots}) == 1 and slots[0].name == "project"
    assert_clean(slots[0], newest)
    git(slots[0], "commit", "-q", "--allow-empty", "-m", "left behind")
    git(slots[0], "checkout", "-q", newest)
    destroy(slots[0])
    assert len(rescues(cwd=bare)) == 1 and (bare / "config").read_bytes() == config


def test_fetching_in_a_mirror_overwrites_no_local_branch(repo):
    git(repo, "push", "-q", "origin", "main:task")
    mirror = clone(repo, "mirror.git", "--mirror")
    slot = get("--branch", "task", cwd=mirror)
    made = commit(slot, {"work": "unpushed\n"})
    treeward("return", slot)
    newest = land(repo, {"README": "two\n"})
    assert_clean(get(cwd=mirror), newest)
    assert git(mirror, "rev-parse", "task") == made


def test_a_git_directory_kept_elsewhere(repo, monkeypatch):
    monkeypatch.chdir(clone(repo, "apart", f"--separate-git-dir={repo.parent}/apart.git"))
    assert_round_trip()


@pytest.mark.parametrize(
    ("variable", "value"), [("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")]
)
def test_other_storage_formats(home, monkeypatch, request, variable, value):
    if value == "reftable":
        request.getfixturevalue("newest_git")
    monkeypatch.setenv(variable, value)
    repo = make_repo(home.parent / "app")
    monkeypatch.chdir(repo)
    assert value in (repo / ".git" / "config").read_text()
    slot = assert_round_trip()
    git(slot, "switch", "-qc", "topic")
    git(slot, "commit", "-qam", "conflicts")
    git(slot, "cherry-pick", land(repo, {"README": "two\n"}), status=1)
    assert status_of(slot)["branch"] == "topic"
    assert "cherry-pick is under way" in treeward("return", slot, status=3).stderr
    force_return(slot)
    assert_clean(slot, git(repo, "rev-parse", "HEAD"))
    git(slot, "rev-parse", "--quiet", "--verify", "CHERRY_PICK_HEAD", status=1)


def test_no_remote_uses_the_local_branch(home, monkeypatch):
    monkeypatch.chdir(make_repo(home.parent / "alone", origin=None))
    assert_round_trip()


def test_the_remote_is_the_only_one_else_the_tracked_one_else_a_question(repo):
    git(repo, "remote", "rename", "origin", "company")
    newest = land(clone(repo, "other"), {"README": "two\n"})
    assert_clean(get(), newest)
    git(repo, "remote", "add", "fork", repo.parent / "nowhere")
    assert "cannot choose among the remotes company, fork" in treeward("get", "--lease", status=1).stderr
    git(repo, "branch", "-q", "--set-upstream-to", "company/main")
    assert_clean(get(), newest)


def test_an_unreachable_remote_is_not_taken_for_no_remote(repo, home):
    git(repo, "remote", "set-url", "origin", repo.parent / "nowhere")
    message = treeward("get", "--lease", status=1).stderr
    assert "fetch failed from origin" in message and "nowhere" in message and "--no-fetch" in message
    assert_no_debris(repo, home)
    treeward("return", get("--no-fetch"))


def test_the_default_branch_when_origin_head_is_stale_or_absent(repo):
    git(repo, "config", "--global", "remote.origin.followRemoteHEAD", "never")
    git(repo, "branch", "master")
    newest = land(repo, {"README": "two\n"})
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/master")
    assert_clean(get(), newest)
    git(repo, "remote", "set-head", "origin", "--delete")
    git(repo, "switch", "-qc", "develop")
    assert get_json()["base_branch"] == "main"
    git(repo, "remote", "remove", "origin")
    assert get_json()["base_branch"] == "develop"
    git(repo, "switch", "-q", "--detach")
    assert get_json()["base_branch"] == "main"


@pytest.mark.parametrize("cloned", [False, True])
def test_no_commits(home, cloned):
    git(home.parent, "init", "-q", "--bare", "origin.git")
    git(home.parent, *(("clone", "-q", "origin.git") if cloned else ("init", "-q")), "empty")
    repo = home.parent / "empty"
    assert "has no commits yet" in treeward("get", "--lease", cwd=repo, status=1).stderr
    assert git(repo, "rev-list", "--all") == ""
    assert_no_debris(repo, home)


def test_an_orphan_branch_hides_neither_its_files_nor_the_commit_before_it(repo):
    slot = get()
    base, before = git(slot, "rev-parse", "HEAD"), commit(slot, {"early": "work\n"})
    git(slot, "switch", "-q", "--orphan", "pages")
    write(slot, {"index.html": "staged\n"})
    git(slot, "add", "index.html")
    force_return(slot)
    assert_clean(slot, base)
    assert git(repo, "for-each-ref", "--contains", before, "refs/treeward")
    assert git(restore_latest(), "status", "--porcelain", "-b") == "## No commits yet on pages\nA  index.html"


def test_a_commit_left_for_an_orphan_branch_is_rescued(repo):
    slot = get()
    before = commit(slot, {"early": "work\n"})
    git(slot, "switch", "-q", "--orphan", "pages")
    commit(slot, {"index.html": "committed\n"})
    destroy(slot)
    assert git(repo, "for-each-ref", "--contains", before, "refs/treeward")


def test_odd_bytes_in_the_repositorys_path_and_in_file_names(home, monkeypatch):
    odd = f" a b\n{BAD_BYTE}'\"*"
    repo = make_repo(home.parent / f"in{odd}" / f"app{odd}x")
    monkeypatch.chdir(repo)
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    slot = assert_round_trip(name=f":(top){odd}")
    work = snapshot(slot)
    destroy(slot)
    assert snapshot(restore_latest()) == work
