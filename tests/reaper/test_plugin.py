"""The pytest plugin, in real pytest runs."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import run, wait_until

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "treeward.pytest_plugin")
PRELUDE = """
import multiprocessing, os, subprocess, time
import pytest
from treeward.process import table

def leak(name, prefix=""):
    subprocess.run(["sh", "-c", {orphan!r}.replace("NAME", name).replace("PREFIX", prefix)], check=True)

def alive(name):
    return table.read(int(open(f"{folder}/{{name}}").read())) is not None
"""


@pytest.fixture
def suite(sleepers, monkeypatch):
    for name in ("PYTEST_XDIST_WORKER", "PYTEST_ADDOPTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # the others only slow it down

    def write(tests, ini=""):
        prelude = PRELUDE.format(orphan=sleepers.orphan("NAME", "PREFIX"), folder=sleepers.folder)
        Path("test_it.py").write_text(prelude + tests)
        Path("pytest.ini").write_text(f"[pytest]\n{ini}\n")

    return write


def blamed(output):
    return {int(pid): culprit for culprit, pid in re.findall(r"(?m)^(.+) leaked pid (\d+),", output)}


def test_it_is_installed_and_inert(suite, sleepers, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    suite("def test_leaks(pytestconfig):\n    assert not pytestconfig.getoption('reap')\n    leak('a')")
    assert "leaked" not in run(sys.executable, "-m", "pytest").stdout
    assert sleepers.alive("a")


SCOPES = """
leak("imported")

@pytest.fixture(scope="class")
def server():
    leak("server")

@pytest.fixture
def tidy():
    child = subprocess.Popen(["sleep", "170"])
    yield
    child.kill()

class TestServer:
    def test_leaks(self, server):
        leak("first")

    def test_clean(self, server, tidy):
        assert alive("server") and not alive("first")

@pytest.mark.reap_later
def test_starts_something_shared():
    leak("later")

def test_clears_the_environment():
    assert not alive("server") and alive("imported") and alive("later")
    subprocess.Popen(["{program}", "cleared"], env={{}})
    subprocess.run(["sh", "-c", {ready!r}])

def test_forks():
    if not (child := os.fork()):
        time.sleep(170)
    open("forked", "w").write(str(child))
"""


def test_each_leak_is_ended_with_its_scope_and_blamed_on_it(backend, suite, sleepers):
    suite(SCOPES.format(program=sleepers.program, ready=sleepers.ready("cleared")), "reap = true")
    result = run(*PYTEST)
    assert blamed(result.stdout + result.stderr) == {
        sleepers.pid("first"): "test_it.py::TestServer::test_leaks",
        sleepers.pid("server"): "class fixture server",
        sleepers.pid("cleared"): "test_it.py::test_clears_the_environment",
        int(Path("forked").read_text()): "test_it.py::test_forks",
        sleepers.pid("imported"): "the session",
        sleepers.pid("later"): "the session",
    }
    assert not any(map(sleepers.alive, ["first", "server", "cleared", "imported", "later"]))


def test_it_can_fail_the_test_even_for_a_ghost(native, suite, sleepers):
    suite("def test_leaks(): leak('ghost', 'env -i')\ndef test_clean(): pass")
    result = run(*PYTEST, "--reap-fail-on-leak", status=1)
    assert re.findall(r"(?m)^ERROR (\S+)", result.stdout) == ["test_it.py::test_leaks"]
    assert not sleepers.alive("ghost")


MULTIPROCESSING = """
@pytest.mark.parametrize("method", ["forkserver", "spawn", "forkserver"])
def test_tidy(method):
    child = multiprocessing.get_context(method).Process(target=print)
    child.start()
    child.join()
    assert child.exitcode == 0

def test_leaks():
    multiprocessing.get_context("forkserver").Process(target=time.sleep, args=[170], daemon=True).start()
"""


def test_multiprocessings_helpers_are_not_leaks_but_its_workers_are(backend, suite):
    suite(MULTIPROCESSING)
    # The fork server's socket needs a shorter path than the scratch directory may have.
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        result = run("env", f"TMPDIR={short}", *PYTEST, "--reap", "-W", "error::UserWarning")
    assert list(blamed(result.stdout + result.stderr).values()) == ["test_it.py::test_leaks"]


WORKERS = """
def until(name):
    while not os.path.exists(name):
        time.sleep(0.01)

def test_both(worker_id):
    if worker_id == "gw0":
        leak("slow")
        open("started", "w").close()
        until("cleared")
        assert alive("slow")
    else:
        until("started")
        leak("quick")

def test_next(worker_id):
    open("cleared", "w").close()
"""


def test_xdist_workers_keep_to_their_own_processes(backend, suite, sleepers):
    suite(WORKERS)
    result = run(*PYTEST, "-p", "xdist.plugin", "-n2", "--dist=each", "--reap")
    assert blamed(result.stdout) == {
        sleepers.pid(name): "test_it.py::test_both" for name in ("slow", "quick")
    }


HANGS = """
@pytest.fixture(scope="session")
def server():
    leak("server")

def test_hangs(server):
    leak("a", {prefix!r})
    if {forks} and not os.fork():  # it holds pytest's descriptors
        time.sleep(170)
    open("hanging", "w").close()
    {hang}
"""


@pytest.mark.parametrize("ending", ["kill", "time-out", "kill-with-xdist"])
def test_nothing_is_left_when_pytest_dies(backend, ending, suite, sleepers, spawn):
    # pytest-timeout's own last step, taken when the leaks are in place rather than by the clock.
    expire = "import pytest_timeout as t; t.timeout_timer(request.node, t._get_item_settings(request.node))"
    hang = expire if ending == "time-out" else "time.sleep(170)"
    tests = HANGS.format(prefix="env -i" if backend == "native" else "", forks=backend == "native", hang=hang)
    suite(tests.replace("(server)", "(server, request)"))
    plugins = {
        "kill": [],
        "time-out": ["-p", "pytest_timeout"],
        "kill-with-xdist": ["-p", "xdist.plugin", "-n1"],
    }
    running = spawn(*PYTEST, "--reap", *plugins[ending], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_until(Path("hanging").exists)
    if ending != "time-out":
        assert sleepers.alive("a")
        running.kill()
    output = running.communicate(timeout=60)[0]
    assert ending != "time-out" or (b"Timeout" in output and b"1 failed" not in output)
    wait_until(lambda: not sleepers.alive("a") and not sleepers.alive("server"))


def test_the_hosts_earlier_children_and_spared_names_are_left(suite, sleepers):
    suite("def test_leaks(): leak('spared')", "reap_spare = sleep")
    host = (
        "import pytest, subprocess, sys; child = subprocess.Popen(['cat'], stdin=subprocess.PIPE);"
        "print(int(pytest.main(sys.argv[1:])), child.poll())"
    )
    assert run(sys.executable, "-c", host, *PYTEST[3:], "--reap-fail-on-leak").stdout.endswith("0 None\n")
    assert sleepers.alive("spared")


def test_a_bad_grace_is_a_usage_error(suite):
    suite("", "reap_grace = soon")
    assert "reap_grace" in run(*PYTEST, "--reap", status=4).stderr


MOCKED = """
from unittest import mock

@pytest.fixture(scope="class")
def mocked():
    with {patch}:
        yield

@pytest.mark.usefixtures("mocked")
class TestMocked:
    def test_leaks(self):
        leak("a")

    def test_clean(self):
        pass

def test_afterwards():
    assert not alive("a")
"""


@pytest.mark.parametrize(
    "patch",
    [
        '"os.getpid", return_value=2**22',
        '"os.listdir", side_effect=OSError',
        '"builtins.open", mock.mock_open()',
    ],
)
def test_a_wider_fixtures_mocks_only_put_the_check_off(suite, sleepers, patch):
    suite(MOCKED.format(patch=f"mock.patch({patch})"))
    output = run(*PYTEST, "--reap").stdout
    (culprit,) = blamed(output).values()
    assert "3 passed" in output and (culprit.endswith("::test_leaks") or "or an earlier test" in culprit)
