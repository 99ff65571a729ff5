"""Task commands to interrupt. Each scenario gives its command, and a check of whatever that leaves."""

import json
from pathlib import Path

from tests.faults.invariants import assert_in_order, assert_nothing_lost
from tests.support import commit, git, treeward, write
from tests.support.pool import configure_user, land, rescued_files, rescues, snapshot, statuses
from tests.tasks.support import start
from tests.tasks.test_sync import LINES, changed

OWNERS = {"README": "the owner's edit\n", "owners": "the owner's file\n"}


def repaired(repo, home):
    """The tasks that the next command lists."""
    result = treeward("list", "--json")
    assert "left as it is" not in result.stderr
    assert_in_order(repo, home, statuses())
    return json.loads(result.stdout)


def landing(repo, home, check, uncommitted, style="rebase"):
    configure_user(home, f"[hooks]\npre_land = {json.dumps([check] if check else [])}")
    path = start("x")
    head = commit(path, {"committed": "work: commit\n"})
    write(path, {**uncommitted, "notes.log": "work: ignored\n"})
    old = commit(repo, {"src/app.py": "moved\n", "fresh/file": "new\n"})
    write(repo, OWNERS)
    before, owners = snapshot(path), git(repo, "status", "--porcelain")
    landed = {"committed": "work: commit\n", **uncommitted, "src/app.py": "moved\n"}

    def verify():
        listed = repaired(repo, home)
        assert git(repo, "status", "--porcelain") == owners
        assert {name: (repo / name).read_text() for name in OWNERS} == OWNERS
        if git(repo, "rev-parse", "main") != old:
            assert check != "false" and listed == []
            assert git(repo, "rev-parse", f"main~{1 + bool(uncommitted)}") == old
            assert {name: (repo / name).read_text() for name in landed} == landed
            saved = (Path(each["directory"], "files/notes.log") for each in rescues())
            assert "work: ignored\n" in [each.read_text() for each in saved if each.exists()]
            return
        assert [each["name"] for each in listed] == ["x"] and git(path, "branch", "--show-current") == "x"
        now = snapshot(path)
        if uncommitted:  # what -m has staged or committed may stay so
            assert now[3] == before[3] and head in git(path, "rev-parse", "HEAD", "HEAD^")
        else:
            assert now == before

    return ["land", "x", f"--{style}", *(["-m", "message"] if uncommitted else [])], verify


def land_rebased(repo, home):
    return landing(repo, home, "test -e fresh/file", {})


def land_with_message(repo, home):
    return landing(repo, home, "", {"committed": "work: edit\n", "new/file": "work: untracked\n"})


def land_squashed(repo, home):
    return landing(repo, home, "", {}, "squash")


def land_merged(repo, home):
    return landing(repo, home, "", {}, "merge")


def land_failing(repo, home):
    return landing(repo, home, "false", {})


SET_UP = """
[hooks]
post_create = ["echo hook > .env"]
pre_return = ["rm -f a.log"]
pre_land = ["echo check > .env; rm -r a.log; false"]
[[prepare]]
run = "mkdir -p cache/node_modules; cp src/app.py cache/node_modules/dep"
inputs = ["src/app.py"]
outputs = ["cache/node_modules"]
"""
IGNORED = {".env": "work: env\n", "a.log": "work: ignored\n", "cache/node_modules/dep": "work: patch\n"}


def land_over_ignored_files(repo, home):
    configure_user(home, SET_UP)
    write(path := start("x"), IGNORED)
    commit(path, {"committed": "work: commit\n"})
    commit(repo, {"src/app.py": "moved\n"})

    def verify():
        assert [each["name"] for each in repaired(repo, home)] == ["x"]
        assert_nothing_lost(repo, home, IGNORED.values())
        assert {name: (path / name).read_text() for name in IGNORED} in (
            IGNORED,
            {**IGNORED, ".env": "check\n"},
        )

    return ["land", "x"], verify


def park_over_hooks(repo, home):
    configure_user(home, SET_UP)
    write(start("x"), IGNORED)

    def verify():
        assert [each["name"] for each in repaired(repo, home)] == ["x"]
        path = start("x", "true", "--no-fetch")
        assert {name: (path / name).read_text() for name in IGNORED} == IGNORED

    return ["park", "x"], verify


def park(repo, home):
    path = start("x")
    commit(path, {"committed": "work: commit\n"})
    write(path, {"README": "work: staged\n"})
    git(path, "add", "README")
    write(path, {"README": "work: unstaged\n", "new/file": "work: untracked\n", "a.log": "work: ignored\n"})
    (path / "src/app.py").unlink()
    commit(repo, {"fresh/file": "new\n"})
    before = snapshot(path)

    def verify():
        assert [each["name"] for each in repaired(repo, home)] == ["x"]
        back = start("x", "true", "--no-fetch")
        assert snapshot(back) == before and git(back, "branch", "--show-current") == "x"

    return ["park", "x"], verify


def unpark(repo, home):
    command, verify = park(repo, home)
    treeward(*command)
    return ["run", "x", "--no-fetch", "--", "true"], verify


def unpark_over_hooks(repo, home):
    command, verify = park_over_hooks(repo, home)
    treeward(*command)
    return ["run", "x", "--no-fetch", "--", "true"], verify


def syncing(repo, home, reviewers):
    """The base moves, and a reviewer pushes those files."""
    land(repo, {"long": LINES, "doomed": "x\n"})
    path = start("x")
    commit(path, {"committed": "work: commit\n"})
    git(path, "push", "-qu", "origin", "x")
    if reviewers:
        git(repo, "switch", "-q", "--detach", "x")
        commit(repo, reviewers)
        git(repo, "push", "-q", "origin", "HEAD:x")
        git(repo, "switch", "-q", "main")
    write(path, {"README": "work: staged\n", "long": changed(10)})
    git(path, "add", "README", "long")
    write(path, {"README": "work: unstaged\n", "long": changed(10, 20), "new/file": "work: untracked\n"})
    (path / "doomed").unlink()
    commit(repo, arriving := {"long": changed(1), "fresh/file": "new\n"})
    write(repo, OWNERS)
    before = snapshot(path)

    def verify():
        assert [each["name"] for each in repaired(repo, home)] == ["x"]
        # Somebody might have begun to resolve a conflict at which git had stopped.
        assert all("<<<<<<<" in each for each in rescued_files().values()) and (reviewers or not rescues())
        assert git(path, "branch", "--show-current") == "x" and snapshot(path)[2] == before[2]
        assert {name: (repo / name).read_text() for name in OWNERS} == OWNERS
        if git(path, "rev-parse", "HEAD") == before[0]:
            assert snapshot(path) == before
        conflicts = arriving.keys() & reviewers
        treeward("sync", "x", "--no-fetch", status=3 if conflicts else 0)
        texts = {name: content.decode() for name, (content, _) in before[3].items()} | reviewers
        texts |= {} if conflicts else {**arriving, "long": changed(1, 10, 20)}
        now = {name: content.decode() for name, (content, _) in snapshot(path)[3].items()}
        assert now == texts or (conflicts and snapshot(path) == before)
        assert git(path, "show", ":README") == "work: staged"
        assert git(path, "show", ":long") + "\n" == (changed(10) if conflicts else changed(1, 10))

    return ["sync", "x", "--no-fetch"], verify


def sync(repo, home):
    return syncing(repo, home, {})


def sync_conflicting(repo, home):
    """The reviewer's commit fits the task, and then conflicts with the base."""
    return syncing(repo, home, {"fresh/file": "the reviewer's\n"})


def sync_over_seeds_and_steps(repo, home):
    configure_user(home, SET_UP)
    land(repo, {".worktreeinclude": "seed.log\n"})
    write(path := start("x"), IGNORED)
    write(repo, {"seed.log": "new\n"})
    commit(repo, {"src/app.py": "moved\n"})

    def verify():
        assert [each["name"] for each in repaired(repo, home)] == ["x"]
        assert_nothing_lost(repo, home, IGNORED.values())
        treeward("sync", "x", "--no-fetch")
        found = [(path / name).read_text() for name in ("seed.log", "cache/node_modules/dep", "a.log")]
        assert found == ["new\n", "moved\n", IGNORED["a.log"]]

    return ["sync", "x", "--no-fetch"], verify


def start_named(repo, home):
    write(repo, OWNERS)

    def verify():
        listed = repaired(repo, home)
        assert [each["name"] for each in listed] in ([], ["x"])
        path = start("x", "true", *([] if listed else ["--with-changes"]))
        assert git(path, "branch", "--show-current") == "x"
        assert snapshot(path)[3] == snapshot(repo)[3] and (repo / "README").read_text() == OWNERS["README"]

    return ["run", "x", "--with-changes", "--", "true"], verify


SCENARIOS = [
    land_rebased,
    land_with_message,
    land_squashed,
    land_merged,
    land_failing,
    land_over_ignored_files,
    park,
    unpark,
    park_over_hooks,
    unpark_over_hooks,
    start_named,
    sync,
    sync_conflicting,
    sync_over_seeds_and_steps,
]
