"""The supervisor: the process that the caller sees. It relays signals, and cleans up if the guardian dies."""

from __future__ import annotations

import marshal
import os
import select

from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.process.entry import Process
from treeward.reaper import channel, guardian, leaks, signals, subreaper
from treeward.reaper.job import EXITED, KILLED, SIGNALLED, UNSTARTED, Job, Result, shell_status
from treeward.reaper.terminal import Terminal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from treeward.process.watch import Watch

STARTED, DONE = range(2)  # what `main` tells the process that called `reaped`
_KEYBOARD = (signals.INT, signals.QUIT)


class Supervisor:
    """One run. It takes over the signals and the orphans of this process, which must have a single thread.

    `report` is given the result once: here, or in the guardian if this process has died.
    """

    def __init__(self, job: Job, report: Callable[[Result], object]) -> None:
        self._job = job
        self._report = report
        self._command: Process | None = None
        self._result = Result(KILLED, 0, [])
        self._cleared = False
        self._told_to_end = 0
        self.on_start: Callable[[Process | None, OSError | None], object] = lambda command, error: None
        self.restores_modes = True
        self.owner: Watch | None = None  # the run ends when this process does

    def run(self) -> Result:
        table.place()  # refuses a /proc that shows another namespace's numbers
        itself = table.read(os.getpid())
        if itself is None:
            raise ProcessUnknown("cannot find this process in the process table")
        self._inbox = signals.Inbox()
        self._terminal = Terminal.open()
        # If we have other children (`server & exec treeward ...`), we would adopt their orphans too.
        self._adopting = subreaper.is_childless() and subreaper.begin()
        self._own_group = table.PORTABLE and (not self._terminal or self._terminal.can_be_lent())
        try:
            self._supervise(itself)
            self._report(self._result)
        finally:
            if self._adopting:
                subreaper.end()
            if self._terminal:
                self._terminal.close()
            self._inbox.close()
        return self._result

    def _supervise(self, itself: Process) -> None:
        orders, self._orders = os.pipe()
        self._news, news = os.pipe()
        self._inbox.hold()
        try:
            try:
                child = os.fork()
                if not child:
                    self._be_guardian(itself, orders, news)
            finally:
                self._inbox.release()
                os.close(orders)
                os.close(news)
            while self._listen():
                pass
        finally:
            os.close(self._orders)
            os.close(self._news)
        self._conclude(shell_status(os.waitpid(child, 0)[1]))

    def _be_guardian(self, supervisor: Process, orders: int, news: int) -> None:
        try:
            os.close(self._orders)
            os.close(self._news)
            child = guardian.Guardian(self._job, self._inbox, supervisor, orders, news)
            result = child.run(self._own_group, self._terminal)
            if os.getppid() != supervisor.pid:
                self._report(result)
            os._exit(0)
        finally:
            os._exit(1)  # the fork must never return into the caller's code

    def _listen(self) -> bool:
        """Deal with what happens next. False once the guardian has no more to say."""
        owner = self.owner
        watched = [self._inbox.fileno(), self._news, *(owner.descriptors if owner else ())]
        ready = select.select(watched, [], [], owner.interval if owner else None)[0]
        self._take_signals()
        if owner and owner.has_ended():
            self.owner = None
            self._end(signals.HUP)
        if self._news not in ready:
            return True
        match channel.receive(self._news):
            case (guardian.STARTED, pid, start):
                self._command = Process.named(pid, start)
            case (guardian.RUNNING,):
                self.on_start(self._command, None)
            case (guardian.FAILED, *details):
                self._result.error = OSError(*details)
                self.on_start(None, self._result.error)
            case (guardian.STOPPED, number, count):
                self._follow_stop(number, count)
            case (guardian.ENDING, ending, status):
                self._result.ending, self._result.status = ending, status
            case (guardian.CLEARED, found):
                self._result.leaks = [leaks.Leak(*fields) for fields in found]
                self._cleared = True
            case _:
                return False
        return True

    def _take_signals(self) -> bytes:
        arrived = self._inbox.take()
        for number in arrived:
            self._on_signal(number)
        return arrived

    def _on_signal(self, number: int) -> None:
        if number in (*_KEYBOARD, signals.TSTP) and self._terminal and self._terminal.is_ours():
            # The key press is meant for the command. If it shares our group, it has the signal already.
            if self._own_group:
                channel.send(self._orders, guardian.PASS_ON, number)
        elif number in (*_KEYBOARD, signals.TERM, signals.HUP):
            self._end(number)
        elif number in (signals.USR1, signals.USR2):
            channel.send(self._orders, guardian.PASS_ON, number)

    def _end(self, number: int) -> None:
        if not self._told_to_end:
            self._told_to_end = number
            channel.send(self._orders, guardian.END, number)

    def _follow_stop(self, number: int, count: int) -> None:
        """Stop only once the command has stopped, so that the user's shell shows the job's true state."""
        terminal, command = self._terminal, self._command
        if not terminal or signals.TSTP in self._inbox.ignored:
            return
        if not command or not table.is_stopped(command.pid):
            return
        wants_terminal = number in (signals.TTIN, signals.TTOU)
        group = terminal.foreground() if terminal.is_held_by_run(self._job.tag) else None
        if self._own_group:
            group = command.pid
        if not (wants_terminal and terminal.is_ours()):
            self._inbox.suspend(number if wants_terminal else signals.TSTP)
            if signals.CONT not in self._take_signals() and number != signals.TSTP:
                return  # there is no shell, and whoever stopped the command can continue it
        if group and terminal.is_ours():
            terminal.give(group)
        channel.send(self._orders, guardian.RESUME, count)

    def _conclude(self, guardian_status: int) -> None:
        job, result = self._job, self._result
        if not self._cleared:
            if result.ending == KILLED:
                result.status = guardian_status
            result.leaks = job.clear(self._command, adopting=self._adopting)
        if result.error:
            result.ending = UNSTARTED
        elif self._told_to_end and result.ending == EXITED:  # a signal to the group reached the command first
            result.ending, result.status = SIGNALLED, 128 + self._told_to_end
        signals.block([signals.TTOU])
        if self._terminal:
            untidy = bool(result.status or result.leaks)  # a clean `stty` means what it did
            self._terminal.reclaim(job.tag, restore_modes=untidy and self.restores_modes)


def main(host_pid: str, exchange_descriptor: str, news_descriptor: str) -> int:
    """Supervise a job for `api.reaped`, which runs this in a fresh interpreter."""
    from treeward.process.watch import Watch  # its imports would slow a bare `reap`

    host = table.read(int(host_pid))
    if host is None or os.getppid() != host.pid:
        return 1
    exchange, news = int(exchange_descriptor), int(news_descriptor)
    os.set_inheritable(exchange, False)
    os.set_inheritable(news, False)
    job = Job([], {})
    vars(job).update(marshal.loads(os.pread(exchange, os.fstat(exchange).st_size, 0)))

    def started(command: Process | None, error: OSError | None) -> None:
        pid, start = (command.pid, command.start) if command else (0, 0)
        channel.send(news, STARTED, pid, start, error and (error.errno, error.strerror, error.filename))

    def report(result: Result) -> None:
        os.pwrite(exchange, marshal.dumps([leak.fields() for leak in result.leaks]), 0)
        channel.send(news, DONE)

    supervisor = Supervisor(job, report)
    supervisor.on_start = started
    supervisor.owner = Watch(host)
    supervisor.restores_modes = False  # the host has had the terminal all along
    return supervisor.run().status
