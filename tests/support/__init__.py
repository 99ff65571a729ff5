"""What most tests need: the installed command, real git, and waiting on a condition."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PID_NAMESPACE = ("unshare", "-Urpf", "--mount-proc", "--kill-child")
REHEARSING = bool(os.environ.get("REHEARSAL"))  # Linux, made as like a Mac as .ci/rehearsal/run can
LINUX = sys.platform == "linux" and not REHEARSING
BAD_BYTE = "\udcff" if LINUX else ""  # for odd file names; a Mac refuses one that is not UTF-8
# macOS has no setsid program. This runs the command after it in a session of its own.
SETSID = (
    f"{shlex.quote(sys.executable)} -ISc 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"
)


def run(*argv, status=0, **options):
    """Run a command to its end and check its exit status, unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options = {"capture_output": True, "text": True, "errors": "surrogateescape", "timeout": 150, **options}
    result = subprocess.run(list(map(str, argv)), **options)
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    assert status in (None, result.returncode), f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def treeward(*arguments, **options):
    return run("treeward", *arguments, **options)


def git(directory, *arguments, **options):
    return run("git", "-C", directory, *arguments, **options).stdout.rstrip("\n")


def write(directory, files):
    for name, content in files.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)


def contents(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def script(path, body):
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def commit(directory, files, message="change"):
    """Write and commit `files`, and return the commit's id."""
    write(directory, files)
    git(directory, "add", "--force", "--", *files)
    git(directory, "commit", "-qm", message)
    return git(directory, "rev-parse", "HEAD")


def make_repo(path, origin="origin.git"):
    """A repository with one commit, pushed to a bare `origin` beside it unless that is None."""
    path.mkdir(parents=True)
    git(path, "init", "-q")
    commit(path, {"README": "one\n", "src/app.py": "a\nb\nc\n", ".gitignore": "cache/\n*.log\n.env\n"})
    if origin:
        git(path.parent, "clone", "-q", "--bare", path, origin)
        git(path, "remote", "add", "-f", "origin", path.parent / origin)
        git(path, "remote", "set-head", "origin", "main")
    return path


def wait_until(condition, timeout=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.01)
    return value


def require(program):
    """The program's path. Skips the test on a machine without it."""
    if program in ("setsid", "timeout"):
        require_linux(program)
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def require_linux(what):
    """Skips the test on macOS, and in CI's rehearsal of it. `what` is what the test needs Linux for."""
    if not LINUX:
        pytest.skip(f"needs Linux for {what}")
    if listing := os.environ.get("PYTEST_LINUX_ONLY"):  # CI leaves these tests out of its rehearsal
        with open(listing, "a") as file:
            print(os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0], file=file)


def require_pid_namespace():
    """The command prefix for a private PID namespace. Skips the test where those are refused."""
    require_linux("namespaces")
    return PID_NAMESPACE if _namespaces_work() else pytest.skip("user and PID namespaces are not available")


@functools.cache
def _namespaces_work():
    return bool(shutil.which("unshare")) and run(*PID_NAMESPACE, "true", status=None).returncode == 0
