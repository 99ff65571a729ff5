"""Requests, through the real gh."""

import os
import time

import pytest

from tests.pull_requests.support import log_in, pr, summary
from tests.support import git, script, treeward
from tests.support.terminal import Terminal
from tests.tasks.support import committing, start, tasks
from tests.vcs.jj.support import jj
from treeward import Tasks
from treeward.pool.pool import SlotPool
from treeward.tasks.pull_requests.github import Repository
from treeward.tasks.pull_requests.places import Places


def test_a_request_is_opened_followed_and_edited(github, repo):
    start("calm")
    start("fix", "echo x > a; git add a; git commit -qm '--title @x {owner}' -m 'Why it is so.'")
    done = Tasks(repo).pr("fix", draft=True)
    [request] = github.requests
    assert (done.opened, done.pr.number, done.pr.state) == (True, 1, "draft")
    assert (request["title"], request["body"]) == ("--title @x {owner}", "Why it is so.")

    request |= {
        "draft": False,
        "checks": "FAILURE",
        "reviews": ["APPROVED", "CHANGES_REQUESTED"],
        "base": "release",
    }
    calls = len(github.calls)
    assert summary(tasks()["fix"]) == (1, "draft", "", "") and len(github.calls) == calls
    listed = tasks("--fetch")
    assert len(github.calls) == calls + 1 and list(listed) == ["fix", "calm"] and listed["calm"]["pr"] is None
    assert summary(listed["fix"]) == (1, "open", "failed", "changes_requested")
    assert "(#1: checks failed, changes requested; seen " in treeward("list").stdout

    assert "Its branch stays fix" in treeward("rename", "fix", "login").stderr
    [done] = pr("login", "--title", "Better")
    assert (done["opened"], done["pushed"], request["title"], request["base"]) == (
        False,
        False,
        "Better",
        "release",
    )

    request["state"] = "CLOSED"
    assert pr("login")[0]["pr"]["number"] == 2


def test_only_the_tasks_own_request_is_shown(github, repo):
    github.open("patch", commit="1" * 40, state="MERGED", closed="2020-01-01T00:00:00Z")
    start("patch", f"{committing('a')}; git push -q origin patch")
    start("same", committing("b"))
    github.push("same", {"theirs": "x"})
    github.open("same")
    ours = github.open("patch", decision="APPROVED")
    github.fork("stranger")
    for _ in range(11):
        github.open("patch", owner="stranger", commit=github.tip("patch"))
    listed = tasks("--fetch")
    assert (
        summary(listed["patch"]) == (ours["number"], "open", "", "approved") and listed["same"]["pr"] is None
    )
    assert len(github.calls) == 2 and "branch1" not in github.calls[1]["variables"]


def test_each_failure_is_one_line_and_the_listing_goes_on(github, repo, home):
    def complaint():
        result = treeward("list", "--fetch")
        assert "(#1: open; seen " in result.stdout and result.stderr.count("\n") == 1, result
        return result.stderr

    start("fix", committing("a"))
    pr("fix")
    for failure, words in [
        ((401, {}, {"message": "Bad credentials"}), "gh auth login --hostname github.com"),
        ((502, {}, {"message": "Two\x1b[2J\nlines"}), "not refreshed: Two"),
        ((200, {}, {"data": {"repository": {}}}), "cannot be read"),
    ]:
        github.failure = failure
        assert words in (said := complaint()) and "\x1b" not in said

    log_in(home)
    assert "gh is not logged in to github.com" in complaint()
    start("fix", committing("b"))
    [done] = pr("fix", status=1)
    assert done["pushed"] and "not logged in" in done["reason"] and github.files("fix") == {"a", "b"}

    log_in(home, "github.com")
    limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 1800)}
    github.failure = (
        200,
        limit,
        {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]},
    )
    assert "rate limit is used up for another 2" in complaint()
    calls = len(github.calls)
    assert "rate limit" in complaint() and len(github.calls) == calls

    (repo / ".git/treeward-requests.json").write_text("{")
    github.failure = None
    assert tasks()["fix"]["pr"] is None
    github.repository().rename(away := github.root / "away")
    assert treeward("list", "--fetch").stderr.count("\n") == 1
    away.rename(github.repository())
    assert summary(tasks("--fetch")["fix"]) == (1, "open", "", "")


def test_an_enterprise_host_is_asked_only_if_gh_knows_it(github, repo, home):
    for host in ("github.corp.invalid", "gitlab.invalid"):
        git(home, "config", "--global", "--add", f"url.{github.root}/.insteadOf", f"https://{host}/")
    start("fix", committing("a"))
    git(repo, "remote", "set-url", "origin", "https://gitlab.invalid/acme/app.git")
    assert pr("fix")[0]["pr"] is None and treeward("list", "--fetch").stderr == ""
    git(repo, "remote", "set-url", "origin", "https://github.corp.invalid/acme/app.git")
    assert "--hostname github.corp.invalid" in pr("fix", status=1)[0]["reason"] and github.calls == []
    log_in(home, "github.corp.invalid")
    assert pr("fix")[0]["opened"] and {each["url"] for each in github.calls} == {
        "github.corp.invalid/api/graphql"
    }


def test_requests_from_a_fork_go_upstream(github, repo):
    github.fork("me")
    git(repo, "remote", "set-url", "origin", "https://github.com/me/app.git")
    git(repo, "remote", "add", "upstream", "https://github.com/acme/app")
    start("api", committing("a"))
    start("page", committing("b"), "--base", "api")
    said = treeward("pr", "page", "api").stderr
    assert [(each["owner"], each["branch"], each["base"]) for each in github.requests] == [
        ("me", "api", "main"),
        ("me", "page", "main"),
    ]
    assert "page carries 1 commit that upstream/main lacks" in said and not github.tip("api")


@pytest.mark.slow
def test_a_task_from_a_request_updates_it(github, commit_in, repo):
    is_git = (repo / ".git").exists()
    github.fork("ann")
    github.push("release", {"r": "x"})
    for number, (owner, branch, base) in enumerate(
        [("acme", "topic", "release"), ("ann", "idea", "main"), ("ann", "main", "main")], 1
    ):
        github.push(branch, {f"theirs-{number}": "x"}, owner=owner)
        github.open(branch, base, owner)
        path = start(name := f"review-{number}", commit_in("mine"), "--from", f"pr:{number}")
        if branch == "main":
            pr(name)
        elif is_git:
            git(path, "push")
        else:
            jj(path, "bookmark", "set", branch, "-r", "@-")
            jj(path, "git", "push", "-b", branch, "--remote", "origin" if owner == "acme" else "fork-ann")
        assert github.files(branch, owner) == {f"theirs-{number}", "mine"}
    listed = tasks()
    assert [(each["pr"]["number"], each["branch"], each["base"]) for each in listed.values()] == [
        (1, "topic", "release"),
        (2, "idea", "main"),
        (3, "review-3", "main"),
    ]
    assert len(github.requests) == 3 and github.files("main") == set()

    github.push("idea", {"again": "x"}, owner="ann")
    start("review-2", commit_in("more"))
    assert "treeward sync review-2" in pr("review-2", status=3)[0]["reason"]
    treeward("sync", "review-2")
    assert pr("review-2")[0]["pushed_to"] == "fork-ann/idea"
    github.requests[1]["state"] = "CLOSED"
    start("review-2", commit_in("late"))
    assert "is closed" in pr("review-2", status=3)[0]["reason"] and "late" not in github.files("idea", "ann")


def test_a_task_ends_although_a_reviewer_changed_its_lines_before_the_merge(github, repo):
    for name in ("fix", "more"):
        start(name, committing(name))
    pr("fix", "more")
    for request in github.requests:
        github.push(request["branch"], {request["branch"]: "as suggested\n"})
        github.squash(request, delete=True)
    assert "#2, is merged" in pr("more", status=3)[0]["reason"]
    start("more", committing("late"))
    assert {name: summary(each) for name, each in tasks("--fetch").items()} == {"more": (2, "merged", "", "")}


def test_the_default_branch_is_not_pushed_even_if_a_request_is_from_it(github, repo):
    github.push("release", {"r": "x"})
    github.push("main", {"m": "x"})
    github.open("main", "release")
    start("review", committing("a"), "--from", "pr:1")
    assert "would go to origin/main" in pr("review", status=3)[0]["reason"] and github.files("main") == {"m"}


def test_watch_asks_by_itself_and_rings_for_a_red_check(github, spawn, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    start("fix", committing("a"))
    pr("fix")
    github.requests[0]["checks"] = "FAILURE"
    github.may_answer.clear()
    terminal = Terminal(spawn, "treeward", "list", "--watch", columns=100, env=os.environ)
    terminal.expect("#1")
    github.may_answer.set()
    terminal.expect("treeward pr fix --fix")
    terminal.send("q")
    assert terminal.finish() == 0 and "\a" in terminal.seen and "1 needs you" in terminal.seen


def test_every_kind_of_url_leads_to_its_repository(github, repo, home):
    script(home / "bin/ssh", '[ "$*" = "-G -- work" ] && echo hostname ssh.github.com')
    git(repo, "config", "url.git@github.com:.insteadOf", "gh:")
    ours = Repository("github.com", "acme", "app")
    for url, expected in {
        "git@github.com:acme/app.git": ours,
        "ssh://git@ssh.github.com:443/acme/app": ours,
        "https://me:secret@GitHub.com/acme/app/": ours,
        "git@work:acme/app.git": ours,
        "gh:acme/app": ours,
        "https://github.com.example.invalid/acme/app": None,
        "git@gitlab.invalid:group/inner/app.git": None,
        "../acme/app": None,
    }.items():
        git(repo, "remote", "set-url", "origin", url)
        assert Places(SlotPool.at(str(repo), None, print)).repository("origin") == expected, url
