"""The guardian: it starts the command, and ends its leaks when the run ends or the supervisor dies.

The supervisor sends it END or PASS_ON, with a signal, or RESUME, with a stop's count. It sends the supervisor
these messages:

    STARTED, pid, start     the command is forked, and about to run
    RUNNING                 exec worked
    FAILED, errno, reason, name
    STOPPED, signal, count  the command has stopped, and how often it has
    ENDING, ending, status  the teardown begins
    CLEARED, leaks          the teardown is over
"""

import errno
import os
import select
import time

from treeward.process import table, tags
from treeward.process.entry import Process
from treeward.reaper import channel, signals, subreaper
from treeward.reaper.job import EXITED, KILLED, SIGNALLED, TIMED_OUT, UNSTARTED, Job, Result, shell_status
from treeward.reaper.terminal import Terminal

TIMEOUT_STATUS, CANNOT_RUN_STATUS, NOT_FOUND_STATUS = 124, 126, 127
STARTED, RUNNING, FAILED, STOPPED, ENDING, CLEARED = range(6)
END, PASS_ON, RESUME = range(3)

_LONGEST_WAIT = 86400.0  # select refuses what does not fit a time_t


class Guardian:
    def __init__(self, job: Job, inbox: signals.Inbox, supervisor: Process, orders: int, news: int) -> None:
        self._job = job
        self._inbox = inbox
        self._supervisor = supervisor
        self._orders = orders  # end of file here means that the supervisor has died
        self._news = news
        self._adopting = subreaper.begin()
        self._stops = 0
        self._stopped = False

    def run(self, own_group: bool, terminal: Terminal | None) -> Result:
        """Called straight after the fork, with signals held."""
        try:
            self._inbox.separate()
            self._launch = launch = _Launch(self._job, self._inbox)
            self._anchor = launch.pin_own_group() if own_group else 0
        except OSError as error:  # out of processes or descriptors
            channel.send(self._news, FAILED, error.errno, error.strerror, self._job.command[0])
            channel.send(self._news, ENDING, UNSTARTED, CANNOT_RUN_STATUS)
            raise
        if own_group:
            os.setpgid(0, 0)
            if terminal:
                terminal.give(launch.pid)
        else:
            # With only a group of our own, the kernel would take us for a shell. It would then let Ctrl-Z
            # stop a job that nobody can continue.
            os.setsid()
        self._inbox.release()
        signals.block([signals.TTOU])
        command = table.read(launch.pid)
        channel.send(self._news, STARTED, launch.pid, command.start if command else 0)
        launch.go()

        ending, status = self._wait()
        channel.send(self._news, ENDING, ending, status)
        group = launch.pid if own_group else 0
        found = self._job.clear(command, adopting=self._adopting, group=group, settle=ending == EXITED)
        self._wake_supervisor()
        channel.send(self._news, CLEARED, [leak.fields() for leak in found])
        subreaper.has_children()  # collects the anchor and the last of the dead
        return Result(ending, status, found)

    def _wait(self) -> tuple[str, int]:
        deadline = None if self._job.timeout is None else time.monotonic() + self._job.timeout
        watched = [self._inbox.fileno(), self._orders, self._launch.failure]
        while True:
            left = None if deadline is None else min(max(0, deadline - time.monotonic()), _LONGEST_WAIT)
            ready = select.select(watched, [], [], left)[0]
            arrived = self._inbox.take()
            status = self._collect()
            if self._launch.failure in watched and (self._launch.failure in ready or status is not None):
                watched.remove(self._launch.failure)
                failure = channel.receive(self._launch.failure)
                channel.send(self._news, FAILED if failure else RUNNING, *failure)
            if status is not None:
                return EXITED, status
            for number in (signals.TERM, signals.HUP):
                if number in arrived:
                    return SIGNALLED, 128 + number
            if self._orders in ready:
                order = channel.receive(self._orders)
                if not order:
                    return KILLED, 128 + signals.KILL
                kind, number = order
                if kind == END:
                    return SIGNALLED, 128 + number
                if kind == PASS_ON:
                    self._pass_on(number)
                # `fg` may have reached the command by itself, and a stop since then must not be undone.
                elif self._stopped and number == self._stops:
                    self._pass_on(signals.CONT)
            if deadline is not None and time.monotonic() >= deadline:
                return TIMED_OUT, TIMEOUT_STATUS

    def _collect(self) -> int | None:
        """Collect the dead, and return the command's status if it is among them."""
        wanted = -1 if self._adopting else self._launch.pid
        while True:
            pid, status = os.waitpid(wanted, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            if not pid:
                return None
            if pid != self._launch.pid:
                continue
            self._stopped = os.WIFSTOPPED(status)
            if os.WIFCONTINUED(status):
                self._wake_supervisor()
            elif self._stopped:
                self._stops += 1
                channel.send(self._news, STOPPED, os.WSTOPSIG(status), self._stops)
            else:
                return shell_status(status)

    def _pass_on(self, number: int) -> None:
        to_group = self._anchor and number not in (signals.USR1, signals.USR2)
        # We have not collected the command yet, so its pid cannot have been reused.
        try:  # noqa: SIM105 - contextlib would slow a bare `reap`
            (os.killpg if to_group else os.kill)(self._launch.pid, number)
        except (PermissionError, ProcessLookupError):
            pass

    def _wake_supervisor(self) -> None:
        """The supervisor stops when the command does. Wake it once the command has resumed or ended."""
        if table.is_stopped(self._supervisor.pid):
            table.send(self._supervisor, signals.CONT)


class _Launch:
    """A forked child that waits for `go`, so that the guardian can first leave the command's group.

    It then executes the command. The pipe `failure` gives the error from that, or end of file.
    """

    def __init__(self, job: Job, inbox: signals.Inbox) -> None:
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

        Until we collect that child, no other group can get the same number. So every member is the run's.
        """
        os.setpgid(self.pid, self.pid)
        anchor = os.fork()
        if not anchor:
            try:
                os.setpgid(0, self.pid)
            finally:
                os._exit(0)
        try:  # noqa: SIM105 - contextlib would slow a bare `reap`
            os.setpgid(anchor, self.pid)
        except ProcessLookupError:
            pass  # the child has joined the group and exited already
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
