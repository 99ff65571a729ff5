"""Starting the command behind a gate, so that it runs only once the guardian is out of harm's way."""

from __future__ import annotations

import errno
import os

from treeward.process import tags
from treeward.reaper import channel
from treeward.reaper.job import CANNOT_RUN_STATUS, NOT_FOUND_STATUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.reaper.job import Job
    from treeward.reaper.signals import Inbox


class Launch:
    """A forked child that becomes the command on `go`. `failure` then gives exec's error, or end of file."""

    def __init__(self, job: Job, inbox: Inbox) -> None:
        gate, self._gate = os.pipe()
        self.failure, failure = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            status = CANNOT_RUN_STATUS
            try:
                os.close(self._gate)
                if os.read(gate, 1):
                    inbox.prepare_for_exec()
                    status = _become(job, failure)
            finally:
                os._exit(status)
        os.close(gate)
        os.close(failure)

    def pin_own_group(self) -> int:
        """Give the command a group, and return a child that stays in it as a zombie.

        Until that child is collected the group's number cannot pass to a stranger, so membership is proof.
        """
        os.setpgid(self.pid, self.pid)
        anchor = os.fork()
        if not anchor:
            try:
                os.setpgid(0, self.pid)
            finally:
                os._exit(0)
        try:  # noqa: SIM105 - importing contextlib costs start-up time
            os.setpgid(anchor, self.pid)
        except ProcessLookupError:
            pass  # it was quicker
        return anchor

    def go(self) -> None:
        channel.send(self._gate)
        os.close(self._gate)


def _become(job: Job, failure: int) -> int:
    environment = tags.tagged(job.environment, job.tag)
    program = job.command[0]
    try:
        if job.directory is not None:
            environment["PWD"] = os.path.abspath(job.directory)
            os.chdir(job.directory)
    except OSError as error:
        channel.send(failure, error.errno, error.strerror, job.directory)
        return CANNOT_RUN_STATUS
    try:
        if not program:
            raise FileNotFoundError(errno.ENOENT, "")
        os.execvpe(program, list(job.command), environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # a script with no #! line, which a shell would run itself
            os.execve("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *job.command], environment)
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            channel.send(failure, errno.ENOENT, "command not found", program)
            return NOT_FOUND_STATUS
        channel.send(failure, error.errno, error.strerror, program)
        return CANNOT_RUN_STATUS
