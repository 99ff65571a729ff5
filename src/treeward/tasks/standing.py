"""How a task's last turn or command has ended, and what its agent last said."""

import signal
import zlib
from typing import NamedTuple

from treeward.pool import activity, runs
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING, Activity
from treeward.pool.rescue.parked import Parked
from treeward.pool.runs import QUEUED, Message, Phase, Run, Step
from treeward.process.residents import Scan
from treeward.tasks import states
from treeward.tasks.task import Task

DONE = "done"
FAILED = "failed"
# How the user ends a command. In the background, only the first is.
_BY_HAND = tuple(128 + each for each in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM))


class Standing(NamedTuple):
    state: str
    outcome: str = ""
    message: str = ""
    exit_status: int | None = None
    background: bool = False
    unread: bool = False
    digest: str = ""  # tells this news from the task's other news
    cut_short: bool = False  # it was stopped in the middle of a turn


def place_of(task: Task | Parked) -> str:
    return task.entry.directory if isinstance(task, Parked) else task.slot.directory


def of(task: Task | Parked, scan: Scan) -> Standing:
    place = place_of(task)
    # Read in the order opposite to that of writing, so that an ended turn is never seen without its answer.
    state = states.PARKED if isinstance(task, Parked) else states.of(task, scan)
    run, last = runs.read(place), activity.latest(place)
    is_live = bool(run and isinstance(task, Task) and runs.is_live(place, run))
    if run and last and activity.has_ended(place, last) and last.time < run.began:
        last = None
    elif run and last and not is_live and (last.time > run.ended > 0 or not activity.has_ended(place, last)):
        run = None  # somebody has since started an agent by hand

    if state == WAITING:
        question = _question(place, run if is_live else None)
        found = Standing(WORKING) if question is None else Standing(state, message=question)
    elif state == QUEUED or (state == WORKING and (is_live or run is None)):
        found = Standing(state)
    elif run and not is_live:
        found = _after_command(place, state, run, last)
    else:
        found = _after_turn(place, state, run, last)
    news = (found.outcome, found.message, last.time if last else run and run.began)
    digest = f"{zlib.crc32(ascii(news).encode()):08x}" if found.outcome or found.state == WAITING else ""
    background = bool(run and run.socket)
    unread = bool(run and background and digest and digest != run.read)
    return found._replace(background=background, unread=unread, digest=digest)


def mark_read(task: Task | Parked, seen: Standing) -> None:
    if seen.unread and (run := runs.read(place_of(task))):
        runs.change(place_of(task), run, lambda run: run._replace(read=seen.digest))


def fate(message: Message) -> str:
    """For a message that has been given up."""
    verb = "did not arrive" if message.step == Step.LOST else "may not have arrived"
    return f"{verb}: {message.reason}"


def _question(place: str, run: Run | None) -> str | None:
    """None if it has just been answered."""
    said = (each.status() for each in activity.read(place)[::-1] if not activity.has_ended(place, each))
    return next((each.message for each in said if each.state == WAITING), (run and run.holdup) or None)


def _after_turn(place: str, state: str, run: Run | None, last: Activity | None) -> Standing:
    missed = [each for each in run.messages if each.is_given_up] if run else []
    # A turn that ends later may be one that was going on already, but then the message is no longer the last.
    if run and missed and missed[-1] == run.messages[-1] and (not last or last.time < missed[-1].since):
        return Standing(state, FAILED, f"A message {fate(missed[-1])}")
    if last is None:
        return Standing(state)
    status = last.status()
    if status.state not in (IDLE, STOPPED):  # a new turn has just begun, or the agent has died in one
        has_begun = state == IDLE and status.state == WORKING and not activity.has_ended(place, last)
        return Standing(WORKING if has_begun else state, cut_short=state != IDLE)
    if status.cancelled:
        return Standing(state, cut_short=True)
    has_ended = status.message or (run and run.answered)
    return Standing(state, FAILED if status.failed else DONE if has_ended else "", status.message)


def _after_command(place: str, state: str, run: Run, last: Activity | None) -> Standing:
    turn = _after_turn(place, state, run, last)._replace(exit_status=run.status)
    if run.cut_short:
        turn = Standing(state, exit_status=run.status, cut_short=True)
    unfinished = turn.cut_short or bool(run.open_messages) or not (last or run.host)
    if run.stopped or run.status in (_BY_HAND[:1] if run.socket else _BY_HAND):
        return turn._replace(exit_status=None if run.stopped else run.status, cut_short=unfinished)
    if run.interrupted or run.status is None:
        reason = "It was ended from outside, as by a restart of the machine."
        is_failure = unfinished and (run.socket or run.phase != Phase.OVER)
        return turn._replace(outcome=FAILED, message=reason) if is_failure else turn
    if run.status:
        error = turn.message if last and last.status().failed else ""
        error = error or f"It exited with status {run.status}.\n{run.last_words}".strip()
        return turn._replace(outcome=FAILED, message=error)
    if turn.outcome:
        return turn
    return turn._replace(outcome=DONE, message="" if last else run.last_words, cut_short=False)
