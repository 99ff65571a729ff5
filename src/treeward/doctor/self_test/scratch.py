"""A repository and a home for one trial, and the processes that it starts. Nothing outlasts it."""

import os
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from treeward import files, locks, text
from treeward.errors import ProcessUnknown, TreewardError
from treeward.process import terminate
from treeward.process.residents import Scan

PATIENCE = 30
TREEWARD = (sys.executable, "-m", "treeward")
# How programs are found and run. Any other variable could lead to the user's own pools, agents or settings.
_KEPT = ("PATH", "LANG", "LC_", "PYTHON", "LD_", "DYLD_", "DEVELOPER_DIR", "GIT_EXEC_PATH")
_OURS = ("TREEWARD_PROCESS_BACKEND", "TREEWARD_TAGS")
_GIT_CONFIG = "[user]\nname = treeward\nemail = treeward@localhost\n[maintenance]\nauto = false\n"
# A sleeper shows that it lives by a lock, so the answer does not come from the code on trial. It waits for a
# lock of ours, and so ends when we do, however that comes about.
_SLEEPER = """
import fcntl, os, sys
life, lifeline = open(sys.argv[1] + ".life", "w"), open(sys.argv[2])
{first}
fcntl.flock(life, fcntl.LOCK_EX)
open(sys.argv[1] + ".ready", "w").close()
fcntl.flock(lifeline, fcntl.LOCK_SH)
"""


class Failed(TreewardError):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


class Scratch:
    def __init__(self, top: Path) -> None:
        self.top, self.repo = top, top / "Café"
        self.started: list[subprocess.Popen[bytes]] = []
        kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT) or name in _OURS}
        self._environment = kept | {
            "HOME": f"{top}/home",
            "TMPDIR": f"{top}/tmp",
            "PYTHONUSERBASE": site.getuserbase(),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def furnish(self) -> None:
        for directory in (self.top / "home", self.top / "tmp", self.repo):
            directory.mkdir()
        (self.top / "home/.gitconfig").write_text(_GIT_CONFIG)
        (self.repo / "README").write_text("one\n")
        for arguments in (("init", "-qb", "main"), ("add", "README"), ("commit", "-qm", "Begin")):
            self.run("git", *arguments)

    def run(self, *argv: object, cwd: Path | None = None) -> str:
        """The output of a command that must succeed."""
        words = list(map(str, argv))
        shown = f"treeward {words[3]}" if argv[:3] == TREEWARD else os.path.basename(words[0])
        # Files and not pipes, which a leak would hold open.
        with tempfile.TemporaryFile(dir=self.top) as output, tempfile.TemporaryFile(dir=self.top) as errors:
            try:
                status = self._start(words, cwd, output.fileno(), errors.fileno()).wait(PATIENCE)
            except subprocess.TimeoutExpired:
                raise Failed(f"{shown} gave no answer in {PATIENCE} s") from None
            output.seek(0)
            errors.seek(0)
            expect(not status, f"{shown} exited {status}: {_last_lines(errors.read())}")
            return os.fsdecode(output.read()).removesuffix("\n")

    def treeward(self, *arguments: object, cwd: Path | None = None) -> str:
        return self.run(*TREEWARD, *arguments, cwd=cwd)

    def sleeper(self, name: str, first: str = "") -> list[str]:
        """The command line of a process that runs the code `first`, and then waits."""
        return [
            sys.executable,
            "-c",
            _SLEEPER.format(first=first),
            f"{self.top}/{name}",
            f"{self.top}/lifeline",
        ]

    def start(self, name: str, first: str = "", cwd: Path | None = None) -> "subprocess.Popen[bytes]":
        """Start a sleeper, and wait until it is ready."""
        with (self.top / f"{name}.log").open("wb") as errors:
            process = self._start(self.sleeper(name, first), cwd, subprocess.DEVNULL, errors.fileno())
        self.await_ready(name, process)
        return process

    def await_ready(self, name: str, process: "subprocess.Popen[bytes] | None" = None) -> None:
        deadline = time.monotonic() + PATIENCE
        while not (self.top / f"{name}.ready").exists():
            if (process and process.poll() is not None) or time.monotonic() > deadline:
                said = files.read_bytes(f"{self.top}/{name}.log") or b""
                raise Failed(f"the {name} did not start: {_last_lines(said)}")
            time.sleep(0.01)

    def lives(self, name: str) -> bool:
        if lock := locks.try_lock(f"{self.top}/{name}.life"):
            lock.release()
        return lock is None

    def _start(
        self, words: list[str], cwd: Path | None, output: int, errors: int
    ) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            words,
            cwd=cwd or self.repo,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,  # the same with a terminal as without
        )
        self.started.append(process)
        return process


def _last_lines(output: bytes) -> str:
    return "\n".join(map(text.printable, os.fsdecode(output).strip().splitlines()[-6:]))


@contextmanager
def made(parent: str | None) -> Iterator[Scratch]:
    with ExitStack() as stack:
        top = stack.enter_context(tempfile.TemporaryDirectory(prefix="treeward-self-test-", dir=parent))
        scratch = Scratch(Path(files.real_path(top)))
        stack.callback(_await_quiet, scratch)
        lifeline = locks.try_lock(f"{top}/lifeline")
        assert lifeline
        stack.enter_context(lifeline)
        yield scratch


def _await_quiet(scratch: Scratch) -> None:
    """A process that was still at work could put files back into the directory."""
    for process in scratch.started:
        process.kill()
        process.wait()
    with suppress(ProcessUnknown):
        scan = Scan()
        terminate.wait_for(scan.others(scan.inside(str(scratch.top))), 5)
