"""A task's last run: who holds it, what it was asked, and how it ended.

The files are private. They lie among the agents' reports, so they follow a parked task and end with it.
"""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum, auto
from typing import NamedTuple

from treeward import files, locks
from treeward.errors import TreewardError
from treeward.pool import activity, bell, formats, lives, locate
from treeward.pool.activity import IDLE, WAITING, WORKING
from treeward.process import identity
from treeward.process.identity import Identity

VERSION = 1
QUEUED = "queued"  # a task's state


class Phase(StrEnum):
    STARTING = auto()
    QUEUED = auto()
    RUNNING = auto()
    ENDING = auto()  # the command has ended, and its holder has yet to let go of the lease
    OVER = auto()


class Step(StrEnum):
    """How far a message has come. One whose turn has ended is forgotten."""

    HELD = auto()
    ARGUMENT = auto()  # it is on the command line of an agent that has yet to start
    SENT = auto()  # it may have arrived, so it is never sent again
    TAKEN = auto()  # the host has confirmed it
    UNSURE = auto()
    LOST = auto()


class Message(NamedTuple):
    id: str
    text: str
    step: Step = Step.HELD
    since: float = 0.0  # when it was last handed over, or was given up
    reason: str = ""  # why it is held, or was given up

    @property
    def is_given_up(self) -> bool:
        return self.step in (Step.UNSURE, Step.LOST)


class Run(NamedTuple):
    holder: Identity
    began: float  # tells it from the task's other runs
    phase: Phase = Phase.RUNNING
    prompt: str = ""
    prompted: float = 0.0  # when that was first given
    new_branch: bool = False  # the task's branch was made for it
    stopped: bool = False  # somebody has asked for its end
    cut_short: bool = False  # that, or a signal, came in the middle of a turn
    status: int | None = None
    ended: float = 0.0
    # Only in the background:
    socket: str = ""  # its tmux server's
    started: bool = False  # its command has
    ready: bool = False  # its agent has reported, or shows its prompt box
    host: str = ""  # "" unless its hooks are expected to report
    command: list[str] = []  # noqa: RUF012 - never changed in place; to start it again, if it is no agent
    directory: str = ""  # where that starts, relative to the checkout
    parent: str = ""  # the lease in which it was started
    asked_by: list[str] = []  # noqa: RUF012 - the agent sessions that started it
    messages: list[Message] = []  # noqa: RUF012
    holdup: str = ""  # what needs the user, and has fired no hook
    answered: bool = False  # a turn that was asked for has ended
    interrupted: bool = False  # a signal from outside ended it, as when the machine shuts down
    last_words: str = ""  # the end of its screen
    viewers: list[Identity] = []  # noqa: RUF012
    read: str = ""  # a digest of what the user has last been shown

    @property
    def open_messages(self) -> list[Message]:
        return [each for each in self.messages if not each.is_given_up]

    def with_message(self, message: Message) -> "Run":
        return self._replace(messages=[message if each.id == message.id else each for each in self.messages])

    def after(self, earlier: "Run", *, resumes: bool, repeats: bool) -> "Run":
        """With what it inherits. Messages that a restart of the machine has cut off are still to be sent."""
        waiting = [each for each in earlier.messages if each.step in (Step.HELD, Step.ARGUMENT)]
        unsure = [each._replace(step=Step.UNSURE) for each in earlier.messages if each.step == Step.SENT]
        messages = [each._replace(reason="the task was ended from outside") for each in unsure]
        messages += (each._replace(step=Step.HELD, reason="") for each in waiting)
        if repeats and messages and messages[0].text == earlier.prompt:  # this run starts with it
            del messages[0]
        run = self._replace(new_branch=earlier.new_branch, messages=messages)
        if resumes:
            first = earlier if earlier.prompt else run
            return run._replace(prompt=first.prompt, prompted=first.prompted, asked_by=earlier.asked_by)
        return run.given_up("the task was started afresh")

    def given_up(self, reason: str) -> "Run":
        """Once the agent has gone, what has not reached it never will."""
        fates = {Step.HELD: Step.LOST, Step.ARGUMENT: Step.LOST, Step.SENT: Step.UNSURE}
        now = time.time()
        messages = [
            each._replace(step=fates[each.step], since=now, reason=reason) if each.step in fates else each
            for each in self.messages
        ]
        return self._replace(messages=messages)


def new_message(text: str, step: Step = Step.HELD) -> Message:
    return Message(os.urandom(8).hex(), text, step)


def path(place: str, name: str = "run") -> str:
    """`place` is the directory of a slot, or of a parked task."""
    return f"{activity.directory(place)}/{name}"


def read(place: str) -> Run | None:
    """None if there has been none, or if its file is damaged."""
    try:
        content = files.read_bytes(path(place))
        return formats.load(Run, content, path(place), VERSION) if content else None
    except (TreewardError, OSError):
        return None


def _lock(slot: str) -> locks.Lock:
    lock = locks.wait_for_lock(f"{slot}/{locate.RECORD}.run-lock", float("inf"))
    assert lock is not None
    return lock


def _write(slot: str, run: Run) -> None:
    # Only a run in the background is taken up again after a power cut.
    files.replace_file(path(slot), formats.dump(run, VERSION), 0o600, synced=bool(run.socket))


def begin(slot: str, run: Run) -> None:
    with _lock(slot):
        if earlier := read(slot):
            remove_socket(earlier)
        os.makedirs(activity.directory(slot), exist_ok=True)
        files.remove_file(path(slot, "screen"))
        _write(slot, run)
    bell.ring(slot)


def change(slot: str, run: Run, edit: Callable[[Run], Run], *, ring: bool = True) -> Run | None:
    """Edit that run as it now stands. None if the task has ended, or has had a later run."""
    try:
        with _lock(slot):
            before = read(slot)
            if before is None or before.began != run.began:
                return None
            if (after := edit(before)) != before:
                _write(slot, after)
    except FileNotFoundError:
        return None
    if ring and after != before:
        bell.ring(slot)
    return after


def is_live(slot: str, run: Run) -> bool:
    """Whether its holder is still at it."""
    return run.phase != Phase.OVER and identity.liveness(run.holder, lives.directory(slot)) != identity.GONE


def in_background(slot: str) -> Run | None:
    """The run that is going on there in the background, or is queued."""
    run = read(slot)
    return run if run and run.socket and is_live(slot, run) else None


def own_state(run: Run) -> str:
    """What a live run in the background knows and no hook has said, or ""."""
    if run.phase == Phase.QUEUED:
        return QUEUED
    if run.holdup:
        return WAITING
    if run.open_messages or run.phase != Phase.RUNNING or not run.started:
        return WORKING
    return "" if not run.host else IDLE if run.ready else WORKING


def is_mid_turn(slot: str, run: Run) -> bool:
    """For a live run in the background. A command that is no agent has one turn, which lasts to its end."""
    if (state := own_state(run)) in (WORKING, WAITING, QUEUED):
        return state != QUEUED
    living = [each for each in activity.read(slot) if not activity.has_ended(slot, each)]
    return any(each.current_state() != IDLE for each in living) if living else state != IDLE


def viewers(run: Run) -> list[Identity]:
    return [each for each in run.viewers if identity.liveness(each) == identity.ALIVE]


def remove_socket(run: Run) -> None:
    """tmux leaves it behind."""
    with suppress(OSError):
        if stat.S_ISSOCK(os.lstat(run.socket).st_mode):
            os.unlink(run.socket)


def forget(place: str, run: Run | None = None) -> None:
    """The task has ended or has left this place, so its prompts and answers go."""
    if run := run or read(place):
        remove_socket(run)
    with suppress(OSError):  # a last hook may be writing
        activity.forget(place)
    bell.ring(place)
