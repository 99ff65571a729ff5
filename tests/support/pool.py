"""Driving the pool through the installed command."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import commit, git, run, treeward, wait_until


def get(*flags, **options):
    return Path(treeward("get", "--lease", *flags, **options).stdout.removesuffix("\n"))


def get_json(*flags, **options):
    return json.loads(treeward("get", "--lease", "--json", *flags, **options).stdout)


def statuses(*flags, **options):
    return json.loads(treeward("status", "--json", *flags, **options).stdout)


def status_of(path, **options):
    (found,) = (each for each in statuses(**options) if each["path"] == str(path))
    return found


def rescues(**options):
    return json.loads(treeward("rescue", "list", "--json", **options).stdout)


def restore_latest():
    newest = max(rescues(), key=lambda each: os.stat(each["directory"] + "/rescue.json").st_mtime_ns)
    return Path(treeward("rescue", "restore", newest["id"]).stdout.removesuffix("\n"))


def rescued_files():
    """The content of every regular file in the rescue, by its path in the slot."""
    roots = [Path(each["directory"], "files") for each in rescues()]
    return {
        str(path.relative_to(root)): path.read_text(errors="replace")
        for root in roots
        for path in root.rglob("*")
        if path.is_file()
    }


def record_file(path):
    return path.parent / "treeward-slot.json"


def configure(repo, content):
    """Write the repository's settings, without making its checkout dirty."""
    (repo / "treeward.toml").write_text(content)
    (repo / ".git" / "info" / "exclude").write_text("/treeward.toml\n")


def configure_user(home, content):
    path = home / ".config" / "treeward" / "config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def land(repo, files, message="on main"):
    """Commit to main and push."""
    made = commit(repo, files, message)
    git(repo, "push", "-q", "origin", "main")
    return made


def snapshot(path):
    """All that a holder could have done in a checkout, for comparing before and after."""
    files = {
        str(each.relative_to(path)): (os.readlink(each) if each.is_symlink() else each.read_bytes(), mode)
        for each in path.rglob("*")
        if ".git" not in each.relative_to(path).parts and (each.is_symlink() or each.is_file())
        for mode in [each.lstat().st_mode]
    }
    index = git(path, "ls-files", "--stage", "-v", "-z")
    return git(path, "rev-parse", "HEAD"), index, git(path, "status", "--porcelain", "-z"), files


def assert_clean(path, at):
    assert git(path, "rev-parse", "HEAD") == at
    assert git(path, "status", "--porcelain", "--untracked-files=all") == ""
    assert git(path, "branch", "--show-current") == ""
    assert {line[0] for line in git(path, "ls-files", "-v").splitlines()} == {"H"}


class Holder:
    """A shell that leases a slot in its own name, then waits outside it."""

    def __init__(self, spawn, *flags):
        script = 'treeward get --lease --json --lease-holder-pid $$ "$@" && exec cat'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = spawn("sh", "-c", script, "sh", *flags, **pipes)
        self.lease = json.loads(self.process.stdout.readline())
        self.path = Path(self.lease["path"])

    def die(self):
        self.process.kill()
        self.process.wait()


def start_ready(spawn, script, **options):
    """Start a shell script, and return once it has printed a line."""
    process = spawn("sh", "-c", script, stdout=subprocess.PIPE, **options)
    assert process.stdout.readline()
    return process


def is_running(pid):
    state = run("ps", "-o", "stat=", "-p", pid, status=None).stdout.strip()
    return bool(state) and not state.startswith("Z")


def read_pid(path):
    return int(wait_until(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text()))
