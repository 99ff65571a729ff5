import os
import shutil
import subprocess

import pytest

from tests.support import BAD_BYTE, git, make_repo, require, treeward, wait_until, write
from tests.support.pool import build_cache, get, land, rescued_files, rescues, restore_latest, status_of
from tests.vcs.jj.support import assert_clean, clone, commit, contents, jj, log, snapshot

DESTROY = "destroy --yes --include-leased --include-unlanded"


def mixed_changes(path):
    commit(path, {"committed": "c\n", "doomed": "d\n", "gone-unseen": "g\n"})
    write(path, {"README": "recorded\n", "recorded-new": "r\n", "vanished": "v\n"})
    (path / "doomed").unlink()
    jj(path, "describe", "--message=--a plan\n\nwith a body")
    write(
        path, {"README": "unseen\r\n", "deep/er/note": "n\n", f"odd name\n{BAD_BYTE}": "o\n", ":(glob)*": "g"}
    )
    (path / "vanished").unlink()
    (path / "gone-unseen").unlink()
    (path / "src/app.py").chmod(0o755)
    (path / "link").symlink_to("/nonexistent")


def conflicted_merge(path):
    theirs = commit(path, {"README": "theirs\n", "both/new": "theirs\n"})
    jj(path, "new", "main")
    ours = commit(path, {"README": "ours\n", "both/new": "ours\n"})
    jj(path, "new", ours, theirs)
    write(path, {"both/new": "resolved, but not recorded\n"})


def swapped_kinds_and_nested_repositories(path):
    shutil.rmtree(path / "src")
    write(path, {"src": "now a file\n"})
    jj(path, "status")
    (path / "README").unlink()
    write(path, {"README/inner": "now a directory\n", "README/x.log": "ignored\n"})

    make_repo(path / "vendor/lib", origin=None)
    jj(path, "git", "init", "--no-colocate", "inner")
    write(path, {"inner/kept.log": "ignored only from outside"})


def forget_history(repo):
    """Leave jj with no memory of the commits that it has hidden."""
    for command in ("op abandon ..@-", "util gc --expire=now", "debug reindex"):
        jj(repo, "--ignore-working-copy", *command.split())


@pytest.mark.parametrize(
    ("work", "ending"),
    [
        (mixed_changes, DESTROY),
        (conflicted_merge, "return --force"),
        (swapped_kinds_and_nested_repositories, "return --force"),
    ],
)
def test_work_comes_back_exactly_as_it_was(repo, work, ending):
    path = get("--no-fetch")
    fresh = contents(path)
    work(path)
    before = snapshot(path)
    treeward(*ending.split(), path)
    if ending == DESTROY:
        assert jj(repo, "workspace", "list", "-T", "name") == "default"
    else:
        assert_clean(path, log(repo, "main")[0])
        assert contents(path) == fresh
    assert log(repo, "mutable() & description(exact:'') ~ working_copies()") == []
    forget_history(repo)
    assert snapshot(restore_latest()) == before


def test_what_jj_has_not_recorded_is_saved_outside_the_store(repo):
    path = get("--no-fetch")
    large = "x" * (2 << 20)
    write(path, {"large": large})
    assert "? large" in jj(path, "status")
    write(path, {"secret": "untracked", "README": "edited"})
    treeward("return", "--force", path)
    write(path, {".env": "ignored"})
    build_cache(path)
    treeward("destroy", "--yes", path)
    saved = {"large": large, "secret": "untracked", "README": "edited", ".env": "ignored"}
    assert rescued_files() == saved
    for content in saved.values():
        store = repo / ".jj/repo/store/git"
        git(store, "cat-file", "-e", git(store, "hash-object", "--stdin", input=content), status=1)


def test_ignored_files_that_a_checkout_would_replace_or_uncover_are_saved(repo, upstream):
    path = get("--no-fetch")
    commit(path, {".gitignore": "cache/\n*.log\n/results\n"})
    ours = {"a.log": "1", "b.log": "2", "cache/x": "3", "results/run": "4"}
    write(path, {"results/run": "4"})
    treeward("return", path)
    write(path, {name: content for name, content in ours.items() if name != "results/run"})
    theirs = {"a.log": "tracked now", "b.log/x": "tracked now", "cache": "tracked now"}
    tip = land(upstream, theirs)
    assert get() == path
    assert_clean(path, tip)
    assert rescued_files() == ours
    assert {name: (path / name).read_text() for name in theirs} == theirs


@pytest.mark.parametrize("user", ["bookmark", "workspace", "child"])
def test_a_change_that_something_else_builds_on_is_neither_rewritten_nor_abandoned(repo, user):
    path = get("--no-fetch")
    write(path, {"work": "recorded"})
    jj(path, "status")
    (change,) = log(path, "@")
    uses = {"bookmark": "bookmark create kept -r", "workspace": "edit", "child": "new --no-edit"}
    jj(repo, *uses[user].split(), change)
    others = log(repo, f"{change}::")
    write(path, {"work": "not recorded"})
    treeward("return", "--force", path)
    assert log(repo, f"{change}:: & ::visible_heads()") == others
    assert (restore_latest() / "work").read_text() == "not recorded"


def test_finished_commits_stay_in_the_log_and_are_pinned_unless_a_bookmark_has_them(repo):
    path = get("--no-fetch")
    commit(path, {"named": "n"})
    jj(path, "bookmark", "create", "task", "-r", "@-")
    treeward("return", path)
    assert rescues() == []
    made = commit(get("--no-fetch"), {"work": "w"})
    assert "treeward rescue restore" in treeward("return", path).stderr
    assert made in log(repo, "visible_heads()")
    pins = ("for-each-ref", "--format=%(objectname)", "refs/treeward")
    assert git(repo / ".jj/repo/store/git", *pins) == made
    treeward("rescue", "drop", "--yes", rescues()[0]["id"])
    assert git(repo / ".jj/repo/store/git", *pins) == ""


def test_a_stale_slots_files_are_saved(repo):
    path = get("--no-fetch")
    write(path, {"undone": "recorded, then undone from elsewhere"})
    jj(path, "status")
    jj(repo, "undo")
    write(path, {"README": "edited while stale"})
    before = contents(path)
    treeward("return", "--force", path)
    assert_clean(path, log(repo, "main")[0])
    assert contents(restore_latest()) == before


def test_two_restores_do_not_share_a_change(repo):
    path = get("--no-fetch")
    write(path, {"work": "w"})
    jj(path, "describe", "-m", "a plan")
    treeward("return", "--force", path)
    first, second = restore_latest(), restore_latest()
    write(first, {"work": "goes on"})
    jj(first, "status")
    assert "A work" in jj(second, "status") and (second / "work").read_text() == "w"
    assert log(second, "@", "description ++ parents.map(|p| p.bookmarks())") == ["a plan", "main"]


def test_a_slot_deleted_by_hand_gives_up_its_change(repo):
    path = get("--no-fetch")
    write(path, {"work": "recorded"})
    jj(path, "status")
    before = snapshot(path)
    shutil.rmtree(path)
    treeward("return", path)
    assert snapshot(restore_latest()) == before


def test_a_rescue_outlives_its_repository(repo, upstream, monkeypatch):
    path = get("--no-fetch")
    mixed_changes(path)
    before = snapshot(path)
    treeward("return", "--force", path)
    monkeypatch.chdir(clone(upstream, "again", "--colocate"))
    monkeypatch.setenv("TREEWARD_VCS", "jj")
    shutil.rmtree(repo)
    assert snapshot(restore_latest()) == before


# Stands in front of jj, and stops at the call that has the given words.
PAUSE = """#!/bin/sh
case "$*" in *"$PAUSE_AT"*) echo >"$PAUSED"; while [ -e "$PAUSED" ]; do sleep 0.02; done; exit 1 ;; esac
exec {jj} "$@"
"""


@pytest.mark.parametrize("step", ["heads(::", "workspace update-stale", ")..@"])
def test_a_return_that_is_killed_loses_nothing_and_is_repaired(repo, home, spawn, step):
    path = get("--no-fetch")
    mixed_changes(path)
    before = snapshot(path)
    write(home, {"bin/jj": PAUSE.format(jj=require("jj"))})
    (home / "bin/jj").chmod(0o755)
    paused = home / "paused"
    variables = {"PATH": f"{home}/bin:{os.environ['PATH']}", "PAUSE_AT": step, "PAUSED": str(paused)}
    victim = spawn("treeward", "return", "--force", path, env=os.environ | variables, stderr=subprocess.PIPE)
    wait_until(lambda: paused.exists() or victim.poll() is not None)
    victim.kill()
    victim.wait()
    paused.unlink()

    if step == "heads(::":  # still saving
        assert status_of(path)["status"] == "leased" and snapshot(path) == before and rescues() == []
        return
    assert status_of(path)["status"] == "available"
    assert_clean(path, log(repo, "main")[0])
    assert len(rescues()) == 1
    assert log(repo, "mutable() ~ working_copies()", "description.first_line()") == ["--a plan", "change"]
    assert snapshot(restore_latest()) == before
