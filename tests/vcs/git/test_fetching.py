"""A remote that does not answer, or wants a password."""

import http.server
import signal
import subprocess
import threading

import pytest

from tests.support import commit, git, treeward, wait_until
from tests.support.pool import get, is_running, land, read_pid
from tests.support.terminal import Terminal
from tests.vcs.git.support import assert_no_debris, clone


@pytest.fixture
def locked_origin(repo):
    """Makes origin a loopback server that serves its files only to ann, with her password."""
    origin = repo.parent / "origin.git"

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic YW5uOnNlY3JldA==":
                git(origin, "update-server-info")
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="origin"')
            return self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), lambda *each: Handler(*each, directory=origin)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        git(repo, "config", "protocol.http.allow", "always")
        git(repo, "remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/")
        yield
        server.shutdown()


def test_a_hanging_fetch_fails_in_time_and_leaves_nothing_running(repo, home, silent_ssh, monkeypatch):
    git(repo, "remote", "set-url", "origin", "stand-in:app")
    monkeypatch.setenv("TREEWARD_FETCH_TIMEOUT", "1.5")
    monkeypatch.setenv("STUBBORN", "1")
    message = treeward("get", "--lease", status=1).stderr
    assert "no answer in 1.5 s" in message and "fetch_timeout" in message
    wait_until(lambda: not is_running(read_pid(silent_ssh)), 10)
    assert_no_debris(repo, home)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_fetch_leaves_nothing_running(repo, silent_ssh, spawn, monkeypatch, number):
    monkeypatch.setenv("STUBBORN", "1" if number == signal.SIGKILL else "")
    git(repo, "remote", "set-url", "origin", "stand-in:app")
    process = spawn("treeward", "get", "--lease", stderr=subprocess.DEVNULL)
    pid = read_pid(silent_ssh)
    process.send_signal(number)
    assert process.wait(60) != 0
    wait_until(lambda: not is_running(pid), 10)


def test_the_limit_holds_for_a_partial_clones_objects(repo, home, silent_ssh, monkeypatch):
    git(repo.parent / "origin.git", "config", "uploadpack.allowFilter", "true")
    partial = clone(repo, "partial", "--filter=blob:none", "--no-checkout")
    git(partial, "remote", "set-url", "origin", "stand-in:app")
    monkeypatch.setenv("TREEWARD_FETCH_TIMEOUT", "1.5")
    assert (
        "fetch_timeout" in treeward("get", "--lease", "--no-fetch", cwd=partial, status=1, timeout=60).stderr
    )
    wait_until(lambda: not is_running(read_pid(silent_ssh)), 10)
    assert_no_debris(partial, home)


def test_a_password_is_refused_at_once_with_no_terminal(repo, home, locked_origin):
    message = treeward("get", "--lease", status=1).stderr
    assert "could not read Username" in message and "--no-fetch" in message
    assert_no_debris(repo, home)


def test_a_password_is_asked_for_on_a_terminal_with_no_time_limit(repo, locked_origin, spawn, monkeypatch):
    newest = land(clone(repo, "other"), {"README": "two\n"})
    monkeypatch.setenv("TREEWARD_FETCH_TIMEOUT", "0.001")
    terminal = Terminal(spawn, "treeward", "get", "--lease")
    for question, answer in (("Username", "ann\n"), ("Password", "secret\n")):
        terminal.expect(question)
        terminal.send(answer)
    assert terminal.finish() == 0, terminal.seen
    assert git(repo, "rev-parse", "origin/main") == newest


def test_the_limit_holds_while_a_partial_clone_judges_what_has_landed(repo, silent_ssh, monkeypatch):
    git(repo.parent / "origin.git", "config", "uploadpack.allowFilter", "true")
    partial = clone(repo, "partial", "--filter=blob:none")
    slot = get(cwd=partial)
    commit(slot, {"README": "mine\n"})
    land(repo, {"README": "theirs\n"})
    git(partial, "fetch", "-q")
    git(partial, "remote", "set-url", "origin", "stand-in:app")
    monkeypatch.setenv("TREEWARD_FETCH_TIMEOUT", "1.5")
    assert (
        "no answer in 1.5 s" in treeward("destroy", slot, "--include-leased", timeout=60, status=None).stdout
    )


@pytest.mark.parametrize("kind", ["tags", "notes"])
def test_a_fetch_changes_no_ref_of_the_users_own(repo, kind):
    git(repo, "config", "fetch.prune", "true")
    git(repo, "config", "--add", "remote.origin.fetch", f"+refs/{kind}/*:refs/{kind}/*")
    git(repo, "config", "--add", "remote.origin.fetch", "^refs/heads/unwanted")
    other = clone(repo, "other")
    newest = land(other, {"README": "two\n"})
    git(other, "push", "-q", "origin", f"HEAD:refs/{kind}/both", "HEAD:refs/heads/unwanted")
    for name in ("both", "unpushed"):
        git(repo, "update-ref", f"refs/{kind}/{name}", "HEAD")
    before = git(repo, "for-each-ref", f"refs/{kind}")
    assert git(get(), "rev-parse", "HEAD") == newest
    assert git(repo, "for-each-ref", f"refs/{kind}", "refs/remotes/origin/unwanted") == before
