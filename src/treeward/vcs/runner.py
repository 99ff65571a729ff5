"""Starts a version control program: closed stdin, a deadline, and failure as an exception."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager

from treeward import text
from treeward.errors import VcsError
from treeward.process import residents, table

DEADLINE = 3600.0
_GRACE = 2.0
# Runs a command, and ends its process group if stdin closes first. That happens however we die.
_TETHER = """exec 3<&0 </dev/null
(read -r _ <&3; trap '' TERM; kill -s TERM 0; sleep 2; kill -s KILL 0) >/dev/null 2>&1 &
"$@" 3<&-
status=$?
{ kill -s KILL $!; wait $!; } 2>/dev/null
exit $status"""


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
        tethered: bool = False,
    ) -> None:
        """`foreign` marks a call that runs others' programs (ssh, hooks), which may leave daemons.

        Only a call with `terminal` can prompt. Any other has a session of its own, so that a KILL aimed at
        our group cannot strand one of git's lock files in the user's repository. One that may hang on the
        network must not outlive us, so it is `tethered`, unless it has `stdin` or `terminal`.
        """
        self._shown, self._stdin, self._ok, self._timeout = shown, stdin, ok, timeout
        self._terminal = terminal
        if tethered := tethered and not terminal and stdin is None:
            argv = ["/bin/sh", "-c", _TETHER, "treeward", *argv]
        self._log = None
        self.errors = ""
        if foreign:
            import tempfile  # with shutil it takes 2 ms, and most runs of `return` make no such call

            self._log = tempfile.TemporaryFile()  # noqa: SIM115 - a daemon would die of a closed pipe
        _started.calls = [call for call in _started.calls if call._process.poll() is None]
        try:
            with _interrupt_deferred():
                self._process: subprocess.Popen[bytes] = subprocess.Popen(
                    argv,
                    env=environment if foreign else {**environment, **residents.worker_mark()},
                    stdin=subprocess.DEVNULL if stdin is None and not tethered else subprocess.PIPE,
                    stdout=self._log or subprocess.PIPE,
                    stderr=self._log or subprocess.PIPE,
                    start_new_session=not terminal,
                )
                _started.calls.append(self)
        except FileNotFoundError:
            raise VcsError(f"{argv[0]} is not installed, or not on PATH") from None

    @property
    def status(self) -> int:
        return self._process.returncode

    def output(self) -> bytes:
        try:
            output, errors = self._exchange(time.monotonic() + self._timeout)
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

    def _exchange(self, deadline: float) -> tuple[bytes, bytes]:
        """Like `communicate`, but done when the command is: a filter's daemon may hold the pipes for good."""
        process, unsent = self._process, memoryview(self._stdin or b"")
        received: dict[object, list[bytes]] = {process.stdout: [], process.stderr: []}
        with selectors.PollSelector() as selector:
            for stream in filter(None, (process.stdout, process.stderr)):
                selector.register(stream, selectors.EVENT_READ)
            if process.stdin and self._stdin is not None:
                os.set_blocking(process.stdin.fileno(), False)
                selector.register(process.stdin, selectors.EVENT_WRITE)
            while selector.get_map():
                ended = process.poll() is not None
                ready = selector.select(0 if ended else 0.1)
                if ended and not ready:
                    break
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(process.args, self._timeout)
                for key, _ in ready:
                    if key.fileobj is process.stdin:
                        unsent = _send(key.fd, unsent)
                        if not unsent:
                            selector.unregister(process.stdin)
                            process.stdin.close()
                    elif chunk := os.read(key.fd, 1 << 16):
                        received[key.fileobj].append(chunk)
                    else:
                        selector.unregister(key.fileobj)
        # `wait` with a time limit would sleep up to 50 ms too long.
        began = time.monotonic()
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(process.args, self._timeout)
            time.sleep(min(0.0001 + (time.monotonic() - began) / 20, 0.01))
        return b"".join(received[process.stdout]), b"".join(received[process.stderr])

    def abandon(self) -> None:
        """End the command if it still runs. TERM comes first, so that git removes its lock files."""
        process = self._process
        if process.poll() is None:
            # We collect the leader last, so that its pid cannot be reused. The group gets KILL even if the
            # leader has ended, because its children may ignore TERM.
            for number in (signal.SIGTERM, signal.SIGKILL):
                try:
                    (os.kill if self._terminal else os.killpg)(process.pid, number)
                except (ProcessLookupError, PermissionError):  # macOS, when only zombies are left
                    break
                _await_exit(process.pid, group=not self._terminal)
            process.poll()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr, self._log)):
            stream.close()


class _Started(threading.local):
    def __init__(self) -> None:
        self.calls: list[Call] = []


_started = _Started()


def abandon_all() -> None:
    """End this thread's calls, before undoing their work. Ctrl-C can come before one is waited for."""
    for call in _started.calls:
        call.abandon()


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Delay Ctrl-C. If it interrupted Popen, we would lose the pid of a process that has started."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    arrived: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if arrived:
            raise KeyboardInterrupt


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent[: 1 << 16]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:  # its exit status will say why it stopped reading
        return unsent[:0]


def _await_exit(leader: int, *, group: bool) -> None:
    began = time.monotonic()
    while (waited := time.monotonic() - began) < _GRACE:
        if all(leader != (each.group if group else each.pid) for each in table.snapshot()):
            return
        time.sleep(min(waited, 0.02))


def outputs(*calls: Call) -> list[bytes]:
    """Collect in the order given: put the call that prints most first, or it waits on a full pipe."""
    try:
        return [call.output() for call in calls]
    finally:
        for call in calls:
            call.abandon()


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(2)
