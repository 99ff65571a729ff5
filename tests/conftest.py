import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import REHEARSING, ROOT, git, make_repo, script

GIT_CONFIG = """\
[user]
    name = Test
    email = test@example.invalid
[init]
    defaultBranch = main
[protocol]
    allow = never
[protocol "file"]
    allow = always
[gc]
    auto = 0
[maintenance]
    auto = false
"""

KEPT = ("CI", "TREEWARD_PROCESS_BACKEND", "TREEWARD_TAGS", *(["LD_PRELOAD"] if REHEARSING else []))


def pytest_configure():
    # A shell's background job, and nohup, pass these on as ignored, and tests send them to their children.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_xdist_auto_num_workers():
    """Tests spend about half of their time waiting for the disk, a signal or a timeout."""
    return min(2 * (os.cpu_count() or 1), 16)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Give every test a scratch home and working directory, and none of the caller's variables."""
    scratch = tmp_path.resolve()
    tools = ROOT / ".tools" / "bin"
    # TEST_GIT_DIRECTORY holds another git to test with, in place of the one on PATH.
    first = [os.path.dirname(sys.executable), *filter(None, [os.environ.get("TEST_GIT_DIRECTORY")])]
    path = os.pathsep.join([*first, os.environ["PATH"], str(tools)])
    for name in list(os.environ):
        if name not in KEPT and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for variable, name in (("HOME", "home"), ("TMPDIR", "tmp"), ("XDG_RUNTIME_DIR", "runtime")):
        (scratch / name).mkdir(mode=0o700)
        monkeypatch.setenv(variable, str(scratch / name))
    monkeypatch.setenv("PATH", path)
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(scratch))
    monkeypatch.chdir(scratch)
    (scratch / "home" / ".gitconfig").write_text(GIT_CONFIG)
    return scratch / "home"


@pytest.fixture
def repo(home, monkeypatch, tmp_path_factory):
    """A clone named `app` of the bare `origin.git` beside it. The test starts inside the clone."""
    template, clone = tmp_path_factory.getbasetemp().resolve() / "template", home.parent / "app"
    if not template.exists():  # a copy saves each test a dozen runs of git
        make_repo(template / "app")
        for sample in list(template.rglob("*.sample")):
            sample.unlink()
    for name in ("app", "origin.git"):
        shutil.copytree(template / name, home.parent / name, copy_function=shutil.copy)
    for file in (clone / ".git/config", clone / ".git/FETCH_HEAD", home.parent / "origin.git/config"):
        file.write_text(file.read_text().replace(str(template), str(home.parent)))
    git(clone, "update-index", "--refresh")
    monkeypatch.chdir(clone)
    return clone


@pytest.fixture
def spawn():
    """Start processes as Popen does. Each is killed, if it still runs, when the test ends."""
    started = []

    def start(*argv, **options):
        started.append(subprocess.Popen(list(map(str, argv)), **{"stdin": subprocess.DEVNULL, **options}))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            stream.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and sys.platform == "linux":
        report.outcome = "failed"
        report.longrepr = f"CI must have every component, but this test skipped: {report.longrepr}"
    return report


@pytest.fixture
def silent_ssh(home, monkeypatch):
    """Stands in for an ssh that hangs. Gives the file that its pid is written to."""
    pid_file = home / "ssh.pid"
    body = f"[ $STUBBORN ] && trap '' TERM; echo $$ > {pid_file}; exec sleep 170"
    monkeypatch.setenv("GIT_SSH", str(script(home / "ssh", body)))
    git(home, "config", "--global", "protocol.ssh.allow", "always")
    return pid_file
