"""Signals as bytes on a pipe, so that one `select` waits for everything and uses no CPU."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` imports enum, which would slow a bare `reap`
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

HUP: int = _signal.SIGHUP
INT: int = _signal.SIGINT
QUIT: int = _signal.SIGQUIT
KILL: int = _signal.SIGKILL
TERM: int = _signal.SIGTERM
CHLD: int = _signal.SIGCHLD
CONT: int = _signal.SIGCONT
STOP: int = _signal.SIGSTOP
TSTP: int = _signal.SIGTSTP
TTIN: int = _signal.SIGTTIN
TTOU: int = _signal.SIGTTOU
USR1: int = _signal.SIGUSR1
USR2: int = _signal.SIGUSR2

_CAUGHT = (HUP, INT, QUIT, TERM, CHLD, CONT, TSTP, TTIN, TTOU, USR1, USR2)


class Inbox:
    """Catches signals from its creation until `close`. Only for the main thread."""

    def __init__(self) -> None:
        self.ignored = {number for number in _CAUGHT if _signal.getsignal(number) == _signal.SIG_IGN}
        self._open_pipe()
        self._old_wakeup = _signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        caught = [number for number in _CAUGHT if number != HUP or HUP not in self.ignored]  # as nohup asks
        self._old_handlers = {number: _signal.signal(number, _do_nothing) for number in caught}
        self._old_mask = _signal.pthread_sigmask(_signal.SIG_UNBLOCK, _CAUGHT)

    def _open_pipe(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._reader, False)
        os.set_blocking(self._writer, False)

    def fileno(self) -> int:
        return self._reader

    def take(self) -> bytes:
        """The numbers of the signals that arrived since the last call."""
        try:
            return os.read(self._reader, 65536)
        except BlockingIOError:
            return b""

    def hold(self) -> None:
        """Keep signals pending until `release`. Call before a fork, or the child's would reach our pipe."""
        block(_CAUGHT)

    def release(self) -> None:
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, _CAUGHT)

    def separate(self) -> None:
        """After a fork, give the child a pipe of its own."""
        inherited = (self._reader, self._writer)
        self._open_pipe()
        _signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        for descriptor in inherited:
            os.close(descriptor)

    def prepare_for_exec(self) -> None:
        """Leave signals as our caller set them. Python itself ignores PIPE and XFSZ."""
        for number in (*_CAUGHT, _signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(number, _signal.SIG_IGN if number in self.ignored else _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, self._old_mask)

    def suspend(self, number: int) -> None:
        """Stop this process until it is continued. The kernel declines if no shell could continue it."""
        _signal.signal(number, _signal.SIG_DFL)
        os.kill(os.getpid(), number)
        _signal.signal(number, _do_nothing)

    def close(self) -> None:
        for number, handler in self._old_handlers.items():
            _signal.signal(number, _signal.SIG_DFL if handler is None else handler)
        _signal.set_wakeup_fd(self._old_wakeup)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, self._old_mask)
        os.close(self._reader)
        os.close(self._writer)


def block(numbers: Iterable[int]) -> None:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, numbers)


def _do_nothing(number: int, frame: object) -> None:
    pass
