"""Syncing tasks in a jj repository."""

import pytest

from tests.faults.invariants import SOAK
from tests.faults.test_crashes import interruptions
from tests.support import treeward, write
from tests.support.pool import land, rescues
from tests.tasks.support import start, tasks
from tests.tasks.test_sync import LINES, changed, outcomes, review, sync
from tests.vcs.jj.support import contents, jj, log, snapshot
from tests.vcs.jj.test_tasks import advance, committing, subjects


def assert_in_step(app, *paths):
    """No workspace is stale, and no change has a second version or a conflict."""
    for path in (*paths, app):
        jj(path, "status")
    assert log(app, "(divergent() | conflicts()) ~ ::remote_bookmarks()") == [] and rescues() == []


def test_a_stack_is_rebased_with_its_working_copies(colocated, upstream):
    land(upstream, {"long": LINES})
    api = start("api", committing("api"))
    page = start("page", f"{committing('page')}; jj describe -m Next", "--base", "api")
    write(page, {"long": changed(20), "new": "untracked\n"})
    change = log(page, "@ | @-", "change_id")
    tip = land(upstream, {"long": changed(1)})

    assert outcomes("--all") == [("api", "synced"), ("page", "synced")]

    assert log(colocated, "main") == [tip]
    assert subjects(page, "main..@") == ["Next", "Change page", "Change api"]
    assert log(page, "@ | @-", "change_id") == change and log(page, "page-") == log(api, "@-")
    assert [(page / name).read_text() for name in ("long", "new")] == [changed(1, 20), "untracked\n"]
    assert_in_step(colocated, api, page)
    assert (tasks()["page"]["ahead"], tasks()["page"]["behind"]) == (1, 0)


def test_a_conflict_leaves_the_workspace_and_the_log_as_they_were(repo):
    committed, edited = start("x", committing("README")), start("y", committing("own"))
    write(edited, {"README": "edited\n"})
    advance(repo, {"README": "theirs\n"})

    def state():
        return snapshot(committed), snapshot(edited), sorted(log(repo, "all()"))

    before = state()
    assert outcomes("x", "y", status=3) == [("x", "conflict"), ("y", "conflict")] and state() == before


def test_pushed_commits_are_taken_in_and_an_edited_commit_stays_so(repo, upstream):
    path = start("x", f"{committing('one')}; jj bookmark set x -r @-; jj git push -b x; {committing('two')}")
    jj(path, "bookmark", "set", "x", "-r", "@-")
    first = review(upstream, "x", {"first": "x"}, "First")
    assert sync("x")[0]["x"]["taken"] == 1 and log(path, "x-") == [first] == log(path, "@--")

    jj(path, "edit", "x")
    write(path, {"two": "edited\n"})
    advance(repo, {"fresh": "1"})
    sync("x")
    review(upstream, "x", {"second": "x"}, "Second")
    sync("x")
    assert subjects(path, "main..x") == ["Second", "Change two", "First", "Change one"]
    assert (path / "two").read_text() == "edited\n" and outcomes("x") == [("x", "current")]
    assert_in_step(repo, path)


@pytest.mark.slow
@pytest.mark.timeout(3600 if SOAK else 300)
def test_a_workspace_outlasts_any_interruption(repo, home, record_property):
    advance(repo, {"long": LINES})
    path = start("x", committing("own"))
    write(path, {"long": changed(20), "new": "untracked\n"})
    advance(repo, {"long": changed(1)})
    before = contents(path)
    after = before | {"long": (changed(1, 20).encode(), before["long"][1])}
    for _ in interruptions(repo, home, ["sync", "x", "--no-fetch"], record_property, sample=1):
        assert "left as it is" not in treeward("list").stderr and contents(path) in (before, after)
        sync("x", "--no-fetch")
        assert contents(path) == after and subjects(repo, "main..x") == ["Change own"]
        assert_in_step(repo, path)
