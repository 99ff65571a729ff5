"""What `pr` pushes, and above all what it will not replace. None of this needs gh."""

import os
import shutil
from pathlib import Path

import pytest

from tests.pull_requests.support import pr
from tests.support import commit, git, run, script, treeward, write
from tests.support.pool import snapshot
from tests.tasks.support import Running, committing, start, tasks
from tests.vcs.jj.support import jj


@pytest.fixture(autouse=True)
def without_gh(home, monkeypatch):
    """Each directory of PATH that has gh gives way to one with links to all else in it."""
    places = os.environ["PATH"].split(os.pathsep)
    for number, place in enumerate(places):
        if shutil.which("gh", path=place):
            (rest := home / f"path-{number}").mkdir()
            for program in Path(place).iterdir():
                if program.name != "gh":
                    (rest / program.name).symlink_to(program)
            places[number] = str(rest)
    monkeypatch.setenv("PATH", os.pathsep.join(places))


def kept(forge, branch, *arguments):
    """See that `pr` leaves the remote's branch alone. Returns what was said."""
    before = forge.tip(branch)
    said = treeward("pr", *arguments or [branch], status=3).stderr
    assert forge.tip(branch) == before
    return said


def test_a_reviewers_commit_is_never_pushed_away(forge):
    path = start("fix", committing("a"))
    pr("fix")
    git(path, "commit", "-q", "--amend", "-m", "Reworded")
    assert pr("fix")[0]["commit"] == forge.tip("fix") == git(path, "rev-parse", "HEAD")
    forge.push("fix", {"a": "theirs\n"})
    mine = commit(path, {"a": "mine\n"})
    assert kept(forge, "fix").endswith("has 1 commit that it lacks. To take that in: treeward sync fix\n")

    git(path, "pull", "--rebase", status=1)  # HEAD's log now has their commit
    git(path, "rebase", "--abort")
    kept(forge, "fix")
    git(path, "reset", "-q", "--hard", "origin/fix")  # and so has the branch's
    git(path, "reset", "-q", "--hard", mine)
    assert "which somebody else pushed to origin/fix" in kept(forge, "fix")

    git(path, "reset", "-q", "--hard", "origin/fix")
    forge.push("main", {"other": "x"})
    git(path, "pull", "-q", "--rebase", "origin", "main")
    commit(path, {"a": "theirs, and then mine\n"})
    assert pr("fix")[0]["pushed"] and forge.files("fix") == {"a", "other"}

    forge.push("fix", {"a": "amended\n"}, "change", amend=True)
    kept(forge, "fix")


def test_the_users_own_commit_from_another_clone_stays_too(forge, repo):
    path = start("fix", committing("a"))
    pr("fix")
    git(repo.parent, "clone", "-qb", "fix", forge.repository(), "laptop")
    commit(repo.parent / "laptop", {"b": "x"})
    git(repo.parent / "laptop", "push", "-q")
    git(path, "commit", "-q", "--amend", "-m", "Reworded")
    kept(forge, "fix")
    git(path, "cherry-pick", "origin/fix")
    assert pr("fix")[0]["pushed"] and forge.files("fix") == {"a", "b"}

    forge.push("main", {"other": "x"})
    forge.update_branch("fix")  # that merge has nothing of its own
    git(path, "pull", "-q", "--rebase", "origin", "main")
    commit(path, {"a": "later"})
    assert pr("fix")[0]["pushed"] and git(forge.repository(), "rev-list", "--merges", "fix") == ""


def test_a_commit_that_arrives_during_the_push_stays(forge, repo, home, monkeypatch):
    path = start("fix", committing("a"))
    pr("fix")
    theirs = forge.push("elsewhere", {"b": "x"})
    git(path, "commit", "-q", "--amend", "-m", "Reworded")
    real = shutil.which("git")
    arrive = f"{real} --git-dir {forge.repository()} branch -f fix {theirs}; {real} -C {repo} fetch -q"
    script(home / "late/git", f'case "$*" in *" push --quiet"*) {arrive};; esac; exec {real} "$@"')
    monkeypatch.setenv("PATH", f"{home / 'late'}{os.pathsep}{os.environ['PATH']}")
    assert "stale info" in treeward("pr", "fix", status=3).stderr and forge.tip("fix") == theirs


@pytest.mark.parametrize("commit_in", ["jj"], indirect=True)
def test_under_jj_only_the_tasks_own_commits_are_replaced(forge, commit_in):
    script(forge.repository() / "hooks/post-receive", "echo Visit https://forge.invalid/pull/new/fix")
    path = start("fix", "echo x > a")
    assert pr("fix", "-m", "Add a")[0]["link"] == "https://forge.invalid/pull/new/fix"
    jj(path, "describe", "@-", "-m", "Reworded")
    assert pr("fix")[0]["pushed"] and git(forge.repository(), "log", "-1", "--format=%s", "fix") == "Reworded"
    forge.push("fix", {"b": "theirs"})
    start("fix", commit_in("c"))
    assert "treeward sync fix" in kept(forge, "fix")


def test_without_gh_it_pushes_where_git_would_and_shows_the_link(forge, repo):
    forge.fork("me")
    link = "https://forge.invalid/me/app/-/merge_requests/new?source=fix"
    script(forge.repository("me") / "hooks/post-receive", f"echo To open a request; echo '  {link}'")
    git(repo, "remote", "add", "mine", forge.repository("me"))
    git(repo, "config", "remote.pushDefault", "mine")
    git(repo, "config", "push.followTags", "true")
    path = start("fix", f"{committing('a')}; git tag -am private private")
    for _ in range(2):  # a remote offers it only when something is pushed
        assert treeward("pr", "fix").stdout == f"{link}\n"
    assert (
        forge.files("fix", "me") == {"a"} and not forge.tip("fix") and not git(forge.repository("me"), "tag")
    )
    assert git(path, "rev-parse", "--abbrev-ref", "@{upstream}") == "mine/fix"
    assert treeward("list", "--fetch").stderr == "Pull requests were not refreshed: gh is not installed\n"


def test_a_branch_that_follows_the_base_is_not_pushed_to_it(forge, repo):
    git(repo, "config", "push.default", "upstream")
    git(repo, "branch", "--track", "fix", "origin/main")
    start("fix", committing("a"))
    assert pr("fix")[0]["pushed_to"] == "origin/fix" and forge.files("main") == set()


def test_a_refusal_changes_nothing_and_holds_up_no_other_task(forge, repo):
    path = start("fix", "echo x > a")
    assert "treeward pr fix -m MESSAGE" in kept(forge, "fix")
    before = snapshot(path)
    hook = script(repo / ".git/hooks/pre-push", 'echo "$TREEWARD_TASK is not ready"; exit 1')
    assert "fix is not ready" in kept(forge, "fix", "fix", "-m", "Add a") and snapshot(path) == before
    hook.unlink()

    start("empty")
    start("taken", committing("t"))
    forge.push("taken", {"theirs": "x"})
    empty, taken, fix = pr("empty", "taken", "fix", "-m", "Add a", status=3)
    assert "no commits of its own" in empty["reason"] and "treeward rename taken" in taken["reason"]
    assert (fix["pushed"], forge.files("fix"), forge.files("taken")) == (True, {"a"}, {"theirs"})


def test_what_the_base_has_dropped_is_not_published(forge, repo):
    commit(repo, {"secret": "x"})
    said = treeward("run", "fix", "--", "sh", "-ec", committing("a")).stderr
    assert "starts on 1 local commit that origin lacks. A pull request would carry it too." in said
    git(repo, "reset", "-q", "--hard", "HEAD~")
    assert "built on 1 commit that main lacks" in kept(forge, "fix")


def test_hints_follow_the_teams_way(forge, repo):
    def hint(name, script):
        return treeward("run", name, "--", "sh", "-ec", script).stderr.rpartition(", ")[2].strip()

    assert hint("fix", committing("a")) == "treeward land fix"
    write(repo, {"treeward.toml": 'land_style = "pr"'})
    run("sh", "-c", hint("fix", "true"))
    (repo / "treeward.toml").unlink()
    assert forge.files("fix") == {"a"} and hint("fix", committing("b")) == "treeward pr fix"


def test_a_commit_that_came_after_the_merge_outlasts_the_next_task_of_that_name(forge, repo):
    start("fix", committing("a"))
    pr("fix")
    forge.squash(forge.open("fix"))
    forge.push("fix", {"afterthought": "x"})
    git(repo, "fetch", "-q")
    assert tasks() == {}
    start("fix", committing("b"))
    kept(forge, "fix")


def test_commits_go_out_beside_a_running_command_and_from_a_parked_task(forge, spawn):
    running = Running(spawn, "fix", committing("a"))
    assert pr("fix")[0]["pushed"]
    write(running.path, {"half": "written"})
    assert "still at work" in kept(forge, "fix", "fix", "-m", "Too early")
    running.finish()
    treeward("park", "fix")
    assert pr("fix", "-m", "Finish")[0]["pushed"] and forge.files("fix") == {"a", "half"}
