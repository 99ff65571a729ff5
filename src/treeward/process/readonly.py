"""Running a command while the kernel denies it every write outside a private temp directory."""

import contextlib
import errno
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from treeward import text
from treeward.errors import TreewardError
from treeward.process import confinement
from treeward.process.platform import landlock, seatbelt

PREFIX = "treeward-readonly.tmp-"
ABANDONED_AFTER = 60  # seconds; a new directory is not locked in its first instant
# Tools that fail when they cannot write their cache.
CACHE_VARIABLES = ("RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "npm_config_cache")
FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class CannotStart(TreewardError):
    """The program is missing or cannot be run. `exit_code` is what a shell would exit with."""

    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"{text.command(program)}: {error.strerror}")
        self.exit_code = 127 if isinstance(error, FileNotFoundError) else 126


def run(argv: list[str]) -> int:
    """Return the command's exit status. This takes over the signals of the calling process."""
    if not confinement.SEATBELT:
        landlock.require()
    # Signals wait until they can be passed on, so that none can cut the clean-up short.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *FORWARDED})
    # If ignored, it would take the exit status with it. With no handler, macOS drops it even when blocked.
    signal.signal(signal.SIGCHLD, lambda *_: None)

    def prepare() -> None:
        if not confinement.SEATBELT:
            landlock.confine(scratch)
            landlock.end_with_parent(signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    with _scratch_directory() as scratch:
        words = [*seatbelt.prefix(scratch), *_runnable(argv)] if confinement.SEATBELT else argv
        try:
            child = subprocess.Popen(words, env=_environment(scratch), preexec_fn=prepare, close_fds=False)
        except subprocess.SubprocessError:
            raise TreewardError("The kernel refused to confine the command, so it was not run.") from None
        except OSError as error:
            raise CannotStart(argv[0], error) from None
        return _wait(child)


def _runnable(argv: list[str]) -> list[str]:
    """sandbox-exec would report a program that it cannot start by an exit status of its own."""
    if shutil.which(argv[0]):
        return argv
    cause = errno.EACCES if "/" in argv[0] and os.path.exists(argv[0]) else errno.ENOENT
    raise CannotStart(argv[0], OSError(cause, os.strerror(cause)))


def _environment(scratch: str) -> dict[str, str]:
    return {
        **os.environ,
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch),
        **{name: os.path.join(scratch, name.lower()) for name in CACHE_VARIABLES},
        "TMPPREFIX": os.path.join(scratch, "zsh"),
        "GIT_OPTIONAL_LOCKS": "0",
    }


def _wait(child: "subprocess.Popen[bytes]") -> int:
    while (status := child.poll()) is None:
        number, from_terminal = _next_signal()
        # What the terminal sends, such as Ctrl-C, reaches the command without help.
        if number == signal.SIGHUP or not (number == signal.SIGCHLD or from_terminal):
            child.send_signal(number)
    return status if status >= 0 else 128 - status


def _next_signal() -> tuple[int, bool]:
    """Its number, and whether the terminal sent it."""
    awaited = {signal.SIGCHLD, *FORWARDED}
    if sys.platform == "linux" and not confinement.SEATBELT:
        received = signal.sigwaitinfo(awaited)
        return received.si_signo, not received.si_pid
    # macOS does not name the sender.
    number = signal.sigwait(awaited)
    return number, number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextlib.contextmanager
def _scratch_directory() -> Iterator[str]:
    """The directory is locked while in use, so that a later run can remove one that a killed run left."""
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as path, _locked(path):
        yield path


@contextlib.contextmanager
def _locked(directory: str) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove_abandoned() -> None:
    with contextlib.suppress(OSError), os.scandir(tempfile.gettempdir()) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.name.startswith(PREFIX) and _is_old_and_ours(entry.stat(follow_symlinks=False)):
                    with _locked(entry.path):
                        shutil.rmtree(entry.path, ignore_errors=True)


def _is_old_and_ours(status: os.stat_result) -> bool:
    private = status.st_uid == os.getuid() and status.st_mode & 0o777 == 0o700
    return private and time.time() - status.st_mtime > ABANDONED_AFTER
