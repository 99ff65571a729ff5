"""The runner: the process in a background task's pane. It lives as long as the task's command.

It takes the lease over, waits for a place, runs the command under the reaper, delivers messages, and tells
the user of news. It works in `/` and carries no tag, so it is no leak of any task.
`run -d` waits for the command to start, so what is needed only after that is imported later.
"""

import json
import os
import select
import signal
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from treeward import files, text
from treeward.background import queue, tmux
from treeward.errors import TreewardError
from treeward.pool import bell, holders, runs
from treeward.pool.pool import SlotPool
from treeward.pool.runs import Phase, Run, Step
from treeward.pool.slot import Slot
from treeward.process import table
from treeward.process.watch import Watch
from treeward.reaper import guardian
from treeward.reaper.api import Reaped, running_job
from treeward.reaper.job import Job
from treeward.reaper.leaks import SPARED

if TYPE_CHECKING:
    from treeward.background.attention import Announcer
    from treeward.background.inbox import Inbox

_SOON, _OFTEN, _SELDOM = 0.5, 1.0, 5.0  # seconds between looks, for the changes that ring no bell
_LAST_LINES = 10
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class _Told(BaseException):
    """A signal has asked for the end. It must get past whatever is being waited for."""


def main(slot_directory: str) -> int:
    launch_file = runs.path(slot_directory, "launch")
    launch = json.loads(files.read_bytes(launch_file) or b"{}")
    files.remove_file(launch_file)
    run = runs.read(slot_directory)
    if run is None or run.began != launch.get("began"):
        return 1
    job = Job([], {})
    vars(job).update(launch["job"])
    told = {name: os.environ[name] for name in tmux.VARIABLES if name in os.environ}
    job.environment = {**job.environment, **told}
    _Runner(Slot(slot_directory), run, job, fails_on_leak=launch["fail_on_leak"]).serve()
    return 0


class _Runner:
    def __init__(self, slot: Slot, run: Run, job: Job, *, fails_on_leak: bool) -> None:
        self._slot, self._place, self._run, self._job = slot, slot.directory, run, job
        self._fails_on_leak = fails_on_leak
        self._server = tmux.Server(run.socket)
        self._pool = SlotPool.of(slot, lambda notice: None)
        self._is_told = self._is_interruptible = False
        self._was_mid_turn = True
        self._signals, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        # An ignored signal would be ignored by the command too.
        for number in (*_ENDING_SIGNALS, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
            signal.signal(number, self._on_signal)

    def serve(self) -> None:
        try:
            with bell.Listener(self._place) as self._bell:
                if not self._take_over():
                    return
                status, error = self._work()
            self._conclude(status, error)
        finally:
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            self._server.end()
            runs.remove_socket(self._run)

    def _on_signal(self, number: int, frame: object) -> None:
        if number in _ENDING_SIGNALS:
            self._is_told = True
            if self._is_interruptible:
                self._is_interruptible = False
                raise _Told

    def _take_over(self) -> bool:
        own = holders.own()
        with self._slot.lock():
            record, run = self._slot.require(), runs.read(self._place)
            if not (record.lease and run) or run.stopped or record.lease.process != self._run.holder:
                return False
            self._record = self._slot.write(record._replace(lease=record.lease._replace(process=own)))
            runs.change(self._place, self._run, lambda run: run._replace(holder=own), ring=False)
            # Still under the lock, so that `stop` never finds a runner that seems not to have begun.
            self._run = queue.admit(self._pool, self._slot, self._run) or self._run
        return True

    def _work(self) -> tuple[int | None, str]:
        """Returns the command's exit status, if it got so far, and why it did not start."""
        while self._run.phase == Phase.QUEUED:
            self._sleep(_SELDOM)
            run = None if self._is_told else queue.admit(self._current_pool(), self._slot, self._run)
            if run is None:
                return None, ""
            self._run = run
        now = time.time()

        def started(run: Run) -> Run:
            sent = (
                each._replace(step=Step.SENT, since=now)
                for each in run.messages
                if each.step == Step.ARGUMENT
            )
            return run.with_message(first) if (first := next(sent, None)) else run

        runs.change(self._place, self._run, started)
        try:
            with running_job(self._job) as command:
                runs.change(self._place, self._run, lambda run: run._replace(started=True))
                self._watch(command)
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            status = guardian.NOT_FOUND_STATUS if is_missing else guardian.CANNOT_RUN_STATUS
            return status, text.failure(error)
        except TreewardError as error:
            return 1, str(error)
        has_leaked = self._fails_on_leak and any(leak.fate != SPARED for leak in command.leaks)
        status = command.returncode
        return (status if status >= 0 else 128 - status) or int(has_leaked), ""

    def _watch(self, command: Reaped) -> None:
        from treeward.background.inbox import Inbox

        messages, supervisor = Inbox(self._slot, self._server), table.read(command.pid)
        watch = Watch(supervisor) if supervisor else None
        with suppress(_Told):
            while not self._is_told and command.poll() is None:
                try:
                    self._is_interruptible = True
                    pause = self._attend(messages)
                except Exception:  # neither a full disk nor a fault of ours may end the agent
                    pause = _OFTEN
                finally:
                    self._is_interruptible = False
                if pause is None:  # the agent has ended its own task, and that command is about to return
                    time.sleep(_OFTEN)
                    return
                self._sleep(pause if watch and watch.descriptors else min(pause, _SOON), watch)

    def _attend(self, messages: "Inbox") -> float | None:
        """Returns how long to wait for a bell, or None if the task has ended."""
        run = runs.read(self._place)
        run = messages.attend(run) if run and run.began == self._run.began else None
        if not self._has_task():
            return None
        if run is None:
            return _SELDOM
        self._announcer.look()
        is_mid_turn = runs.is_mid_turn(self._place, run)
        if self._was_mid_turn and not is_mid_turn:
            queue.call_next(self._pool)
        self._was_mid_turn = is_mid_turn
        if run.open_messages:
            return _SOON
        is_new = time.time() - run.began < 60  # a dialog may yet come up
        return _OFTEN if run.host and (is_mid_turn or is_new) else _SELDOM

    def _conclude(self, status: int | None, error: str) -> None:
        from treeward.background import inbox

        screen = ""
        with suppress(TreewardError, OSError):
            screen = self._server.text()
            if self._has_task():
                files.replace_file(runs.path(self._place, "screen"), screen.encode(), 0o600, synced=False)
        last_words = error or "\n".join([line for line in screen.split("\n") if line][-_LAST_LINES:])
        is_signalled = self._is_told or status in [128 + each for each in _ENDING_SIGNALS]

        def ending(run: Run) -> Run:
            run = inbox.confirmed(self._place, run)
            run = run._replace(phase=Phase.ENDING, status=status, ended=time.time(), holdup="")
            run = run._replace(last_words=last_words, interrupted=is_signalled and not run.stopped)
            run = run._replace(cut_short=run.cut_short or (run.interrupted and self._was_mid_turn))
            # After a restart of the machine, what is held can still be delivered.
            return run if is_signalled else run.given_up("the agent had exited")

        run = runs.change(self._place, self._run, ending)
        try:
            if run and not run.stopped:  # or whoever has stopped it has the slot's lock, and does the rest
                self._let_go()
        finally:
            runs.change(self._place, self._run, lambda run: run._replace(phase=Phase.OVER))
            queue.call_next(self._pool)
        if run and not run.stopped:
            self._announcer.look(is_last=True)

    def _let_go(self) -> None:
        from treeward.pool.acquire.request import LeasedSlot
        from treeward.tasks import operations

        assert self._record.lease
        with suppress(_Told, TreewardError, OSError):  # the next sweep does what is left
            self._is_interruptible = True
            if not (run := runs.read(self._place)) or not run.stopped:
                operations.let_go(self._pool, LeasedSlot(self._slot, self._record, self._record.lease))
        self._is_interruptible = False

    def _has_task(self) -> bool:
        """A record that has been lost, or rebuilt, is no proof that the task has ended."""
        if (record := self._slot.peek()) is None:
            return os.path.isdir(self._record.path)
        assert self._record.lease
        return bool(record.lease and (record.lease.recovered or record.lease.id == self._record.lease.id))

    @cached_property
    def _announcer(self) -> "Announcer":
        from treeward.background.attention import Announcer

        assert self._record.lease
        return Announcer(self._slot, self._record.lease.id, self._current_pool)

    def _current_pool(self) -> SlotPool:
        """With the settings as they are now, unless they have been spoilt."""
        with suppress(TreewardError, OSError):
            self._pool = SlotPool.of(self._slot, self._pool.notify)
        return self._pool

    def _sleep(self, seconds: float, watch: Watch | None = None) -> None:
        watched = [self._signals, self._bell.fileno(), *(watch.descriptors if watch else ())]
        ready = select.select(watched, [], [], seconds)[0]
        if self._signals in ready:
            os.read(self._signals, 4096)
        self._bell.clear()
