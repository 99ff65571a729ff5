"""Driving tasks through the installed command."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import git, run, treeward
from tests.support.pool import snapshot


def tasks(*flags, **options):
    return {each["name"]: each for each in json.loads(treeward("list", "--json", *flags, **options).stdout)}


def start(name, script="true", *flags, **options):
    """Run a shell script in the task, and return the task's checkout."""
    result = treeward("run", name, *flags, "--", "sh", "-ec", f'echo "$TREEWARD_DIR"; {script}', **options)
    return Path(result.stdout.splitlines()[0])


def committing(name, content="x"):
    """A script that commits one file."""
    return f"echo {content} > {name}; git add {name}; git commit -qm 'Change {name}'"


def subjects(repo, ref="main"):
    return git(repo, "log", "--format=%s", ref).splitlines()[:-1]


def refused(repo, path, *arguments):
    """Try to land, and see that the task and the base are as they were. Returns what was said."""

    def state():
        return (
            snapshot(path),
            git(path, "branch", "--show-current"),
            snapshot(repo),
            git(repo, "show-ref", "--heads"),
        )

    before = state()
    said = treeward("land", *arguments, status=3).stderr
    assert state() == before
    return said


def undo(said):
    run("sh", "-c", said.rpartition("To undo: ")[2])


class Running:
    """A task whose command runs `script`, and then waits until it is told to finish."""

    def __init__(self, spawn, name, script="true", **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = f'{script}; echo "$TREEWARD_DIR"; cat'
        self.process = spawn("treeward", "run", name, "--", "sh", "-ec", command, **pipes, **options)
        self.path = Path(self.process.stdout.readline().strip())
        assert os.path.isabs(self.path), self.process.stderr.read()

    def finish(self):
        """Returns what `run` said."""
        errors = self.process.communicate("")[1]
        assert self.process.returncode == 0, errors
        return errors
