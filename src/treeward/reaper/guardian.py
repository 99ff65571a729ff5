"""The guardian: the command's parent, which clears its tree at any ending, the front's death included.

The front sends it END or PASS_ON, with a signal. It sends the front these messages:

    STARTED, pid, start     the command is forked, and about to run
    RUNNING                 exec worked
    FAILED, errno, reason, name
    STOPPED, signal         the command has stopped
    ENDING, ending, status  the teardown begins
    CLEARED, leaks          the teardown is over
"""

from __future__ import annotations

import os
import select
import time

from treeward.process import table
from treeward.reaper import channel, signals, subreaper
from treeward.reaper.job import (
    CANNOT_RUN_STATUS,
    EXITED,
    KILLED,
    SIGNALLED,
    TIMED_OUT,
    TIMEOUT_STATUS,
    UNSTARTED,
    Result,
    shell_status,
)
from treeward.reaper.launch import Launch
from treeward.reaper.tree import Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.process.entry import Process
    from treeward.reaper.job import Job
    from treeward.reaper.terminal import Terminal

STARTED, RUNNING, FAILED, STOPPED, ENDING, CLEARED = range(6)
END, PASS_ON = range(2)

_LONGEST_WAIT = 86400.0  # select refuses what does not fit a time_t


class Guardian:
    def __init__(self, job: Job, inbox: signals.Inbox, front: Process, orders: int, news: int) -> None:
        self._job = job
        self._inbox = inbox
        self._front = front
        self._orders = orders  # only the front can write to it, so end of file is the front's death
        self._news = news
        self._adopting = subreaper.begin()

    def run(self, own_group: bool, terminal: Terminal | None) -> Result:
        """Called straight after the fork, with signals held."""
        try:
            self._inbox.separate()
            self._launch = launch = Launch(self._job, self._inbox)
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
            # In a mere group of our own we would pass for a shell, and the kernel would let Ctrl-Z stop a
            # job that nobody can continue.
            os.setsid()
        self._inbox.release()
        signals.block([signals.TTOU])
        command = table.read(launch.pid)
        tree = Tree(command, self._job.tag, adopting=self._adopting, group=launch.pid if own_group else 0)
        channel.send(self._news, STARTED, launch.pid, command.start if command else 0)
        launch.go()

        ending, status = self._wait()
        channel.send(self._news, ENDING, ending, status)
        found = self._job.clear(tree.members, command, settle=ending == EXITED)
        self._wake_front()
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
                if order[0] == END:
                    return SIGNALLED, 128 + order[1]
                self._pass_on(order[1])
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
            if os.WIFCONTINUED(status):
                self._wake_front()
            elif os.WIFSTOPPED(status):
                channel.send(self._news, STOPPED, os.WSTOPSIG(status))
            else:
                return shell_status(status)

    def _pass_on(self, number: int) -> None:
        to_group = self._anchor and number not in (signals.USR1, signals.USR2)
        try:  # noqa: SIM105 - importing contextlib costs start-up time
            (os.killpg if to_group else os.kill)(self._launch.pid, number)  # uncollected, so still ours
        except (PermissionError, ProcessLookupError):
            pass

    def _wake_front(self) -> None:
        """The front stops with the command, which someone may since have continued or ended."""
        if table.is_stopped(self._front.pid):
            table.send(self._front, signals.CONT)
