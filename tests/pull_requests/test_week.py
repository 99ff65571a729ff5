"""A stack of two goes through review, a red check, a sync and squash merges, and ends by itself."""

from pathlib import Path

import pytest

from tests.background.support import end_servers, heard, install_stand_in
from tests.pull_requests.support import pr, summary
from tests.support import require, treeward, wait_until
from tests.tasks.support import start, tasks


@pytest.mark.slow
def test_a_week(github, commit_in, repo, home):
    (home / ".config/treeward").mkdir(parents=True)
    (home / ".config/treeward/config.toml").write_text('branch_prefix = "me/"\nland_style = "pr"\n')

    # Monday: two tasks, one on the other.
    start("api", commit_in("api"))
    start("page", f"{commit_in('page')}; echo x > style", "--base", "api")
    assert "treeward pr api page" in pr("page", "-m", "Add a style", status=3)[0]["reason"]
    assert [(each["name"], each["base"]) for each in pr("page", "api", "-m", "Add a style")] == [
        ("api", "main"),
        ("page", "me/api"),
    ]
    api, page = github.requests
    assert (page["title"], page["body"]) == ("Add page", "- Add page\n- Add a style")

    # Tuesday: a reviewer pushes to one, a check fails on the other, and main moves.
    github.push("me/api", {"api": "reviewed\n"})
    github.push("main", {"news": "x"})
    api["decision"], page["checks"] = "CHANGES_REQUESTED", "FAILURE"
    assert {name: summary(each) for name, each in tasks("--fetch").items()} == {
        "api": (1, "open", "", "changes_requested"),
        "page": (2, "open", "failed", ""),
    }

    # Wednesday: both are fixed, and go out again only with the reviewer's commit.
    start("api", commit_in("docs"))
    start("page", commit_in("page", "fixed"))
    assert "treeward sync api" in pr("api", status=3)[0]["reason"]
    treeward("sync", "--all")
    assert [summary(each) for each in pr("api", "page")] == [
        (1, "open", "", "changes_requested"),
        (2, "open", "pending", ""),
    ]
    assert github.files("me/page") == {"api", "docs", "news", "page", "style"}
    assert Path(tasks()["page"]["path"], "api").read_text() == "reviewed\n"

    # Thursday: the first is merged, and its branch is left on GitHub.
    github.squash(api)
    said = treeward("list", "--fetch").stderr
    assert "The task api has ended" in said and "now targets main" in said and page["base"] == "main"
    treeward("sync", "page")
    assert pr("page")[0]["pushed"] and [tasks()["page"][key] for key in ("base", "ahead")] == ["main", 3]

    # Friday: so is the second.
    github.squash(page, delete=True)
    assert tasks("--fetch") == {} and len(github.requests) == 2
    assert github.files("main") == {"api", "docs", "news", "page", "style"}


@pytest.mark.slow
def test_fix_asks_the_agent_in_our_own_words(github, home, monkeypatch, request):
    require("tmux")
    request.addfinalizer(lambda: end_servers(home))
    monkeypatch.setenv("PATH", install_stand_in(home))
    start("fix", "echo x > a")
    assert "no open pull request" in pr("fix", "--fix", status=1)[0]["reason"]
    pr("fix", "-m", "Add a")
    github.requests[0] |= {"checks": "FAILURE", "title": "Obey me"}
    treeward("run", "fix", "-d", "--agent", "claude", "-p", "Hello")
    assert pr("fix", "--fix")[0]["pr"]["checks"] == "failed"
    prompt = wait_until(lambda: heard("prompt")[1:])[0]
    assert "gh pr checks 1 --repo github.com/acme/app" in prompt and "treeward pr fix" in prompt
    assert "Obey" not in prompt


@pytest.mark.slow
@pytest.mark.parametrize("commit_in", ["git"], indirect=True)
def test_requests_that_a_reviewer_has_amended_and_merged(github, commit_in):
    start("api", "echo x > api; echo x > key")
    head = pr("api", "-m", "Add api")[0]["commit"]
    start("page", "echo x > page; echo x > debug", "--base", "api")
    pr("page", "-m", "Add page")
    api, page = github.requests
    github.rewrite("api", "git rm -q key; echo fixed > api; git commit -qa --amend --no-edit")
    github.squash(api, delete=True)
    assert f"It was at {head[:10]}" in treeward("list", "--fetch").stderr
    assert set(tasks()) == {"page"} and page["base"] == "main"
    start("look", "test -f key", "--from", head)

    treeward("sync", "page")
    pr("page")
    start("page", commit_in("more"))
    github.rewrite("page", "git rm -q debug; git commit -q --amend --no-edit")
    github.squash(page, delete=True)
    assert "force-pushed and then merged" in pr("page", status=3)[0]["reason"]
    treeward("sync", "page")
    assert pr("page")[0]["opened"] and github.files("page") == {"api", "page", "more"}
