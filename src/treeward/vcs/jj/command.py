"""Calling jj so that it records nothing by itself."""

import json
import os
import shutil
from collections.abc import Iterable
from typing import Any

from treeward import locks
from treeward.errors import TreewardError, VcsError
from treeward.vcs import durable, markers
from treeward.vcs.runner import DEADLINE, Call
from treeward.vcs.variables import NO_PROMPTS, NOT_FOR_JJ, environment_without

_SETTINGS = (
    "snapshot.auto-track=none()",
    "snapshot.auto-update-stale=false",
    "fsmonitor.backend=none",
    "signing.behavior=drop",  # our commits are empty, and a key may want a password
    "templates.new_description='\"\"'",
    "git.abandon-unreachable-commits=false",  # it would rebase any workspace on a deleted branch
    "ui.log-word-wrap=false",
)
# jj needs a working directory, and ours may have gone with the slot.
_FROM_DIRECTORY = ("/bin/sh", "-c", 'cd "$0" && exec "$@"')


class Jj:
    """jj, aimed at one workspace."""

    def __init__(self, workspace: str, directory: str, lock_file: str) -> None:
        self._workspace = workspace
        self._directory = directory
        self._lock_file = lock_file

    def start(
        self,
        *arguments: str,
        touch: bool = False,
        settings: Iterable[str] = _SETTINGS,
        quiet: bool = True,
        **options: Any,
    ) -> Call:
        """Only with `touch` does jj snapshot the workspace's tracked files, and update them afterwards."""
        program = shutil.which("jj")
        if program is None:
            raise TreewardError("jj is not installed, or not on PATH")
        flags = ["--no-pager", "--color=never", *(f"--config={each}" for each in settings)]
        flags += ["--quiet"] if quiet else []
        flags += [] if touch else ["--ignore-working-copy"]
        argv = [*_FROM_DIRECTORY, self._directory, os.path.abspath(program), "-R", self._workspace, *flags]
        environment = environment_without(NOT_FOR_JJ)
        if not options.get("terminal"):
            environment |= NO_PROMPTS
        return Call([*argv, *arguments], ("jj", *arguments[:2]), environment, **options)

    def run(self, *arguments: str, **options: Any) -> bytes:
        return self.start(*arguments, **options).output()

    def record(self, *arguments: str, **options: Any) -> str:
        """Run a command that adds to the operation log, in turn with every other treeward.

        Operations made side by side fork the log, and after a fork jj can take any workspace, the user's
        too, for one that has left it ("seems to be a sibling", jj-vcs/jj#9314). Returns what jj said.
        """
        lock = locks.wait_for_lock(self._lock_file, DEADLINE)
        if lock is None:
            raise VcsError("another treeward command is still changing this jj repository")
        with lock:
            try:
                call = self.start(*arguments, **options)
                call.output()
                return call.errors
            finally:  # jj syncs its own records, and not the git objects and refs that they name
                store = os.path.dirname(self._lock_file)
                durable.settle(markers.read_path(f"{store}/store/git_target"))

    def update_files(self) -> None:
        """Check out the working-copy commit. If no file changed, this records nothing and needs no lock."""
        self.run("workspace", "update-stale", touch=True)

    def ids(self, revset: str) -> list[str]:
        template = 'self.commit_id() ++ "\\n"'
        return self.run("log", "--no-graph", "-r", revset, "-T", template).decode().split()

    def setting(self, name: str) -> Call:
        """Asks for the user's own value, which is empty if there is none."""
        return self.start("config", "get", name, settings=(), ok=(0, 1))


def version(timeout: float) -> str:
    argv = ("jj", "--version")
    return os.fsdecode(Call(argv, argv, os.environ, timeout=timeout).output()).strip()


def quoted(value: str) -> str:
    """A string in any of jj's languages."""
    escaped = (f"\\x{ord(char):02x}" if char < " " or char in '"\\' else char for char in value)
    return f'"{"".join(escaped)}"'


def commits(ids: Iterable[str]) -> str:
    """A revset of these commits, whatever bookmarks are called."""
    return f"({' | '.join(f'commit_id({each})' for each in ids if each) or 'none()'})"


def row(*expressions: str) -> str:
    """A template that prints the values as one line of JSON."""
    values = ' ++ "," ++ '.join(f"json({each})" for each in expressions)
    return f'"[" ++ {values} ++ "]\\n"'


def rows(output: bytes) -> list[Any]:
    return [json.loads(line) for line in output.splitlines()]
