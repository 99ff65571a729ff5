"""The controlling terminal: who has it, and getting it back in a usable state."""

from __future__ import annotations

import os
import stat
import termios

from treeward.process import table, tags


class Terminal:
    """Block TTOU before changing it from the background. Failures are ignored, since it may have hung up."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._modes = None
        # A pager after us in a pipeline sets modes of its own, which are not ours to undo.
        if self.is_ours() and not _is_pipe(1):
            self._modes = termios.tcgetattr(descriptor)

    @classmethod
    def open(cls) -> Terminal | None:
        try:
            return cls(os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK))
        except (OSError, termios.error):
            return None

    def foreground(self) -> int | None:
        try:
            return os.tcgetpgrp(self._descriptor)
        except OSError:
            return None

    def is_ours(self) -> bool:
        return self.foreground() == os.getpgrp()

    def can_be_lent(self) -> bool:
        """Whether we are the whole foreground job, so that no script or pipeline around us needs it."""
        return self.is_ours() and os.getpgrp() == os.getpid() and not _is_pipe(1) and not _is_pipe(2)

    def give(self, group: int) -> None:
        try:  # noqa: SIM105 - contextlib would slow a bare `reap`
            os.tcsetpgrp(self._descriptor, group)
        except OSError:
            pass

    def is_held_by_run(self, tag: str) -> bool:
        """Whether the foreground group is the run's or has died. The user's own shell is neither."""
        group = self.foreground()
        if not group or group == os.getpgrp():
            return False
        return all(tags.carries(process.pid, tag) for process in table.snapshot() if process.group == group)

    def reclaim(self, tag: str, *, restore_modes: bool) -> None:
        if self.is_held_by_run(tag):
            self.give(os.getpgrp())
        if restore_modes and self._modes and self.is_ours():
            try:  # noqa: SIM105
                termios.tcsetattr(self._descriptor, termios.TCSANOW, self._modes)
            except termios.error:
                pass

    def close(self) -> None:
        os.close(self._descriptor)


def _is_pipe(descriptor: int) -> bool:
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
