"""Tasks whose branch has another name than they have."""

import pytest

from tests.support import git, treeward, write
from tests.tasks.support import start, tasks


@pytest.mark.parametrize("commit_in", ["git"], indirect=True)  # the week has a prefix under jj
def test_a_prefix_names_new_branches_and_tasks_keep_their_short_names(forge, commit_in, repo):
    write(repo.parent / "home", {".config/treeward/config.toml": 'branch_prefix = "me/"'})
    forge.push("theirs", {"t": "x"})
    start("theirs")
    start("api", commit_in("a"))
    start("page", commit_in("b"), "--base", "api")
    start("copy", "test -f a", "--from", "api")
    treeward("park", "api")
    treeward("rename", "api", "server")
    assert {name: (each["branch"], each["base"]) for name, each in tasks().items()} == {
        "theirs": ("theirs", "main"),
        "server": ("me/server", "main"),
        "page": ("me/page", "me/server"),
        "copy": ("me/copy", "main"),
    }
    treeward("land", "server", "--squash")
    assert [tasks()["page"][key] for key in ("base", "ahead")] == ["main", 1]
    treeward("return", "page")
    assert "existing branch me/page" in treeward("run", "page", "--", "test", "-f", "b").stderr
    assert "is the base" in treeward("run", "main", "--", "true", status=1).stderr


def test_a_branch_of_any_remote_becomes_a_task(forge, commit_in, repo):
    forge.fork("ann")
    forge.push("idea", {"hers": "x"}, owner="ann")
    forge.push("idea", {"ours": "x"})
    forge.push("topic", {"t": "x"})
    git_dir = repo / ".git" if (repo / ".git").exists() else repo / ".jj/repo/store/git"
    git(repo, f"--git-dir={git_dir}", "remote", "add", "ann", forge.repository("ann"))
    assert start("origin/topic", "test -f t") == start("topic")
    assert start("ann/idea", commit_in("mine")) == start("ann/idea")
    assert "ann has no branch gone" in treeward("run", "ann/gone", "--", "true", status=1).stderr
    for taken in ("ann/main", "origin/idea"):
        assert f"--from {taken}" in treeward("run", taken, "--", "true", status=1).stderr
    assert set(tasks()) == {"idea", "topic"}
    git(repo, f"--git-dir={git_dir}", "remote", "set-url", "origin", forge.repository())  # so no gh is asked
    treeward("pr", "idea")
    assert (forge.files("idea", "ann"), forge.files("idea")) == ({"hers", "mine"}, {"ours"})
