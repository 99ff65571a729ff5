"""Driving the pool through the installed command."""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path

from tests.support import commit, git, treeward, wait_until, write
from treeward.process import table


def get(*flags, **options):
    return Path(treeward("get", "--lease", *flags, **options).stdout.removesuffix("\n"))


def get_json(*flags, **options):
    return json.loads(treeward("get", "--lease", "--json", *flags, **options).stdout)


def statuses(*flags, **options):
    return json.loads(treeward("status", "--json", *flags, **options).stdout)


def status_of(path, **options):
    (found,) = (each for each in statuses(**options) if each["path"] == str(path))
    return found


def rescues(*flags, **options):
    return json.loads(treeward("rescue", "list", "--json", *flags, **options).stdout)


def restore_latest():
    newest = max(rescues(), key=lambda each: os.stat(each["directory"] + "/rescue.json").st_mtime_ns)
    return Path(treeward("rescue", "restore", newest["id"]).stdout.removesuffix("\n"))


def rescued_files():
    """The content of every regular file in the rescue, by its path in the slot."""
    return _files_of(rescues())


def files_set_aside():
    return _files_of(each for each in rescues("--all") if each["set_aside"])


def _files_of(entries):
    roots = [Path(each["directory"], "files") for each in entries]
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


def build_cache(path, place="cache"):
    """Leave an ignored directory that declares itself a cache, and return a file in it."""
    write(path / place, {"CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55", "built": "costly"})
    return path / place / "built"


def advice(output, start="treeward "):
    """The last command that `output` recommends, as arguments."""
    return shlex.split(start + output.rpartition(f": {start}")[2].splitlines()[0])


def private_directory(path):
    return Path(git(path, "rev-parse", "--absolute-git-dir"))


def hide_from_the_untracked_cache(path):
    """Make src/notes.txt in the second in which git has looked, and have the index rewritten later."""
    for _ in range(3):
        (path / "src/notes.txt").unlink(missing_ok=True)
        write(path, {"src/old": ""})
        (path / "src/old").unlink()
        git(path, "-c", "core.untrackedCache=true", "status")
        write(path, {"src/notes.txt": "hidden"})
        second = int((path / "src").stat().st_mtime)
        wait_until(lambda second=second: time.time() > second + 1.1)
        write(path, {"README": "edited"})
        git(path, "checkout", "--", "README")
        if not git(path, "--no-optional-locks", "status", "--porcelain"):
            return
        git(path, "update-index", "--no-untracked-cache")
    # A git that compares nanoseconds is not misled, and the file is then simply new.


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
    return table.read(int(pid)) is not None


def read_pid(path):
    return int(wait_until(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text()))
