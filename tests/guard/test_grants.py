"""Granted folders, revoking, and waiting for a writer."""

import subprocess

import pytest

from tests.guard.host import at_terminal, state
from tests.guard.test_session import refused, reopened, writes
from tests.support import make_repo, write
from treeward.guard import reports, waiting


@pytest.fixture
def notes(home):
    write(home, {"notes/deep/a": "x", "notes-too/a": "x"})
    return home / "notes"


def grant(one, *paths):
    one.grant(one.grantable(list(map(str, paths))))


def test_a_granted_folder_covers_all_that_is_in_it_and_no_more(session, repo, home, notes):
    one = session(repo, "plan")
    grant(one, "~/notes")
    writes(one, notes / "deep/a", notes / "new/er/b")
    (notes / "out").symlink_to(home / ".gitconfig")
    (notes / "linked").hardlink_to(repo / "README")
    nested = make_repo(notes / "clone", origin=None)
    for path, words in {
        home / "notes-too/a": "needs a grant",
        notes / "out": "needs a grant",
        notes / "linked": "hard links",
        notes / ".git/config": "git repository",
        nested / "README": "only what was granted",
        repo / "README": "only what was granted",
    }.items():
        with refused(words):
            writes(one, path)
    assert reports.grants(one, str(notes / "deep/a"))["inspected"][0]["granted"]
    writes(session(repo, saved=reopened(one)), notes / "b")


def test_a_file_in_a_new_folder_is_refused_with_a_grant_that_works(session, repo, notes):
    one = session(repo)
    with refused(f"run: /grant {notes}/$"):
        writes(one, notes / "new/b")
    grant(one, f"{notes}/")
    writes(one, notes / "new/b")


@pytest.mark.parametrize("paths", [("", ""), ("", "deep"), ("", "deep/a"), ("deep", ""), ("deep/a", "")])
def test_two_sessions_grants_never_overlap_and_one_sessions_may(session, repo, home, notes, paths):
    first, second = session(repo), session(repo)
    grant(first, notes / paths[0])
    with refused("is held by"):
        grant(second, home / "notes-too", notes / paths[1])
    assert second.files == []
    grant(second, home / "notes-too")
    grant(first, notes / paths[1])
    first.revoke()
    grant(second, notes / paths[1])


def test_revoking_ends_the_named_grants_and_keeps_the_rest(session, repo, home, notes):
    one = session(repo, "implement")
    grant(one, notes, home / "file")
    with refused("no grant of its own"):
        one.revoke(["~/file", str(notes / "deep/a")])
    assert one.revoke(["~/notes"]) == [f"{notes}/"]
    with refused("needs a grant"):
        writes(one, notes / "b")
    writes(one, home / "file")
    one.revoke()
    assert (one.state, one.files, state(repo)) == ("implement", [], "held")


@pytest.mark.parametrize("in_host_plan", [False, True])
def test_revoking_the_last_grant_of_a_planner_leaves_it_in_plan(session, repo, notes, in_host_plan):
    one = session(repo, "plan")
    grant(one, notes)
    one.follow_host_plan(in_host_plan)
    one.revoke()
    one.follow_host_plan(False)
    assert (one.state, one.files, state(repo)) == ("plan", [], "free")


def test_a_wait_ends_with_the_lock_or_with_its_time(session, repo):
    writer, one, told = session(repo, "implement"), session(repo, "plan"), []
    with refused("after 0.01 s, .* is held by"):
        waiting.until_taken(one.implement, lambda: one.state, 0.01)
    waiting.until_taken(one.implement, lambda: one.state, announce=told.append, pause=lambda _: writer.plan())
    assert one.roots == [str(repo)] and "session s0" in told[0]


def test_a_wait_does_not_undo_plan(session, repo):
    writer, one = session(repo, "implement"), session(repo)
    with refused("stopped waiting"):
        waiting.until_taken(one.implement, lambda: one.state, pause=lambda _: (one.plan(), writer.plan()))
    assert (one.state, state(repo)) == ("plan", "free")


def test_a_person_grants_a_folder_and_the_model_may_give_it_up(agent, repo, notes):
    one, other = agent(), agent("codex", cwd=notes.parent)
    assert "needs a grant" in one.write(notes / "a")
    status, screen = at_terminal("treeward", "guard", "grant", notes, answer="y")
    assert status == 0 and f"{notes}/" in screen and "all that is in 1 folder" in screen
    assert one.write(notes / "a") == "" and one.shell("treeward guard revoke") == ""
    other.hook("SessionStart")
    assert "only the user" in other.run("treeward", "guard", "revoke", "--session", one.session).stderr
    assert "Revoked: ~/notes/" in one.run("treeward", "guard", "revoke").stderr
    assert "needs a grant" in one.write(notes / "a")


def test_a_person_waits_for_the_writer(agent, spawn, repo):
    writer, one = agent(), agent()
    assert writer.write("a") == "" and "`/treeward:implement --wait`" in one.write("a")
    assert "after 0.1 s" in one.type("/treeward:implement --wait 0.1 .")
    assert "number of seconds" in one.type("/treeward:implement --wait 5m")
    assert "only the user" in one.shell("treeward guard implement --wait")
    command = ("treeward", "guard", "implement", "--session", one.session, "--wait")
    waiter = spawn(*command, stderr=subprocess.PIPE, text=True)
    assert "Waiting for up to 300 s" in waiter.stderr.readline()
    writer.kill()
    assert "the one writer" in waiter.communicate()[1] and waiter.returncode == 0


def test_a_typed_wait_outlasts_the_hooks_deadline(agent, repo):
    writer, one = agent(), agent()
    assert writer.write("a") == "" and one.write("a")
    event = one.event("UserPromptSubmit", prompt="/treeward:implement --wait=3")
    assert "after 3 s" in one.run("treeward", "hook", "claude-code", "--deadline", "2.5", input=event).stdout
