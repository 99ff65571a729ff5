"""Starts a version control program: closed stdin, a deadline, and failure as an exception."""

import os
import signal
import subprocess
from collections.abc import Container, Mapping, Sequence

from treeward import text
from treeward.errors import VcsError
from treeward.process import residents

DEADLINE = 3600.0


class TimedOut(VcsError):
    pass


class Call:
    """A started command. Start several and pass them to `outputs` to run them side by side."""

    def __init__(
        self,
        argv: Sequence[str],
        shown: Sequence[str],
        environment: Mapping[str, str],
        *,
        stdin: bytes | None = None,
        ok: Container[int] = (0,),
        timeout: float = DEADLINE,
        foreign: bool = False,
        terminal: bool = False,
    ) -> None:
        """`foreign` marks a call that runs others' programs (ssh, hooks), which may leave daemons.

        Only a call with `terminal` can prompt. Any other has a session of its own, so that a KILL aimed at
        our group cannot strand one of git's lock files in the user's repository.
        """
        self._shown, self._stdin, self._ok, self._timeout = shown, stdin, ok, timeout
        self._terminal = terminal
        self._log = None
        self.errors = ""
        if foreign:
            import tempfile

            self._log = tempfile.TemporaryFile()  # noqa: SIM115 - a daemon would hold a pipe open for good
        try:
            self._process = subprocess.Popen(
                argv,
                env=environment if foreign else {**environment, **residents.worker_mark()},
                stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
                stdout=self._log or subprocess.PIPE,
                stderr=self._log or subprocess.PIPE,
                start_new_session=not terminal,
            )
        except FileNotFoundError:
            raise VcsError(f"{argv[0]} is not installed, or not on PATH") from None

    @property
    def status(self) -> int:
        return self._process.returncode

    def output(self) -> bytes:
        try:
            output, errors = self._process.communicate(self._stdin, self._timeout)
            if self._log:
                self._log.seek(0)
                output, errors = b"", self._log.read()
        except subprocess.TimeoutExpired:
            raise TimedOut(f"{text.command(*self._shown)}: no answer in {self._timeout:g} s") from None
        finally:
            self.abandon()
        self.errors = os.fsdecode(errors).strip()
        if self.status not in self._ok:
            shown = text.command(*self._shown[:8])
            raise VcsError(f"{shown}: {self.errors or f'exit status {self.status}'}")
        return output

    def abandon(self) -> None:
        """End the command if it still runs. TERM comes first, so that git removes its lock files."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._process.poll() is not None:
                break
            # The uncollected leader keeps its number from being reused.
            (os.kill if self._terminal else os.killpg)(self._process.pid, number)
            try:
                self._process.wait(2)
            except subprocess.TimeoutExpired:
                continue
        for stream in filter(None, (self._process.stdout, self._process.stderr, self._log)):
            stream.close()


def outputs(*calls: Call) -> list[bytes]:
    """Collect in the order given: put the call that prints most first, or it waits on a full pipe."""
    try:
        return [call.output() for call in calls]
    finally:
        for call in calls:
            call.abandon()


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(2)
