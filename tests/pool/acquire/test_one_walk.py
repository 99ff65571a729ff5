"""A hand-out looks at the files once, and what happens after that look costs nobody their work."""

import os
import random
import shutil

import pytest

from tests.support import git, script, treeward, write
from tests.support.pool import assert_clean, get, land, rescues


@pytest.fixture
def idle(repo):
    treeward("return", slot := get())
    return slot


def during_the_fetch(repo, home, monkeypatch, action):
    """Have the next fetch wait for the end of a walk, and then run `action`. Returns git's log."""
    log = home / "calls"
    wait = f"for n in $(seq 600); do grep -q ' status ' {log} && break; sleep 0.02; done"
    wait += f"; grep -c ' status ' {log} > {home}/walks"
    body = f'{wait}; (unset GIT_DIR; {action}) >&2; exec git upload-pack "$@"'
    git(repo, "config", "remote.origin.uploadpack", script(home / "serve", body))
    monkeypatch.setenv("GIT_TRACE_PERFORMANCE", str(log))
    return log


def test_the_walk_runs_beside_the_fetch(repo, home, monkeypatch, idle):
    during_the_fetch(repo, home, monkeypatch, "true")
    assert treeward("get", "--lease").stdout.strip() == str(idle)
    assert (home / "walks").read_text() == "1\n"


@pytest.mark.parametrize("reason", ["new base", "ignored file"])
def test_no_reset_rests_on_that_walk(repo, home, monkeypatch, idle, reason):
    if reason == "new base":
        old = git(repo, "rev-parse", "HEAD")
        land(repo, {"README": "two\n"})
        git(repo, "reset", "-q", "--hard", old)
        git(repo, "update-ref", "refs/remotes/origin/main", old)
    else:
        write(idle, {".env": ""})
    during_the_fetch(repo, home, monkeypatch, f"echo mine > {idle}/README")
    assert treeward("get", "--lease").stdout.strip() != str(idle)
    assert (idle / "README").read_text() == "mine\n"


def test_that_walk_is_dropped_if_somebody_has_had_the_slot_since(repo, home, monkeypatch, idle):
    action = f"cd {repo}; treeward return $(treeward get --lease --no-fetch); echo mine > {idle}/new"
    during_the_fetch(repo, home, monkeypatch, action)
    assert treeward("get", "--lease").stdout.strip() != str(idle)


def test_a_slot_follows_any_change_of_the_base(repo, idle):
    chance, names = random.Random(1), ["a", "a/b", "a/b/c", "d/e", "d/f", ":(top)g*", "-h"]
    for _ in range(12):
        for name in chance.sample(names, 2):
            path = repo / name
            for step in (path, *path.parents[: name.count("/")]):
                if step.is_symlink() or step.is_file():
                    step.unlink()
            shutil.rmtree(path, ignore_errors=True)
            kind = chance.choice(["file", "file", "program", "link", "gone"])
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "link":
                path.symlink_to("README")
            elif kind != "gone":
                path.write_text(str(chance.random()))
                os.chmod(path, 0o755 if kind == "program" else 0o644)
        git(repo, "add", "--all")
        git(repo, "commit", "-q", "--allow-empty", "-m", "move")
        assert get() == idle
        assert_clean(idle, git(repo, "rev-parse", "HEAD"))
        assert not [place for place, folders, files in os.walk(idle) if not (folders or files)]
        treeward("return", idle)
    assert rescues() == []
