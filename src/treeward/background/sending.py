"""Sending a message to a task's agent. It arrives once, or the sender or `show` is told that it did not."""

from typing import NamedTuple

from treeward import text as wording
from treeward.agents import delivery, plans, registry
from treeward.background import starting, waiting
from treeward.errors import TreewardError
from treeward.pool import activity, runs
from treeward.pool.pool import SlotPool
from treeward.pool.runs import Message, Phase, Run, Step
from treeward.tasks import operations, standing, states
from treeward.tasks import task as tasks
from treeward.tasks.task import Task

_PATIENCE = 60.0
_MOMENT = 2.0  # for an idle agent to show its prompt box again
_LONGEST = 1 << 20  # characters


class Sent(NamedTuple):
    name: str
    held: str = ""  # why it has not arrived yet. It will, with no need to send it again.
    resumed: bool = False  # the task's agent was started for it

    def __str__(self) -> str:
        name = wording.printable(self.name)
        if self.held:
            return f"The message is held, because {self.held}. It goes to {name} as soon as it can."
        return f"Resumed {name} in the background, with the message." if self.resumed else f"Sent to {name}."


class NotSent(TreewardError):
    pass


def send(pool: SlotPool, name: str | None, text: str) -> Sent:
    """A task that is stopped or parked is resumed in the background. Raises NotSent."""
    if len(plans.checked(text)) > _LONGEST:
        raise NotSent("the message was not sent, since it is over a million characters; name a file in it")
    task = operations.with_slot(pool, name)
    place, message = task.slot.directory, runs.new_message(text)
    with pool.turn("send", task.lease.id):  # or two senders might each start an agent
        while (run := runs.in_background(place)) and not _put(task, run, message):
            if not waiting.until([task], lambda: _has_let_go(place), _PATIENCE):
                raise _refusal(task, "its agent is still ending")
        task = tasks.reread(task)
        if not run and (states.living_agents(task) or states.is_held(task)):
            return _to_foreground(task, text)
        launched = None if run else _resume(pool, task, text)
    if run:
        return _await(task, run, message)
    assert launched is not None
    try:
        started = starting.settle(launched)
    except starting.Failed as error:
        raise NotSent(str(error)) from None
    if started.state == runs.QUEUED:
        return Sent(task.name, "it is queued", True)
    own = launched.run.open_messages[-1:]
    return _await(task, launched.run, own[0])._replace(resumed=True) if own else Sent(task.name, "", True)


def _refusal(task: Task, reason: str) -> NotSent:
    return NotSent(f"the message was not sent to {wording.printable(task.name)}: {reason}")


def _has_let_go(place: str) -> bool:
    run = runs.in_background(place)
    return run is None or (run.phase != Phase.ENDING and not run.stopped)


def _put(task: Task, run: Run, message: Message) -> bool:
    """False if the run is ending."""
    last = activity.latest(task.slot.directory)
    if not (run.host or (last and not activity.has_ended(task.slot.directory, last))):
        attach = wording.command("treeward", "attach", task.name)
        reason = "no hook reports from it, so a message might answer a dialog or run as a command"
        raise _refusal(task, f"{reason}. To type it there: {attach}")

    def added(run: Run) -> Run:
        is_ending = run.stopped or run.phase in (Phase.ENDING, Phase.OVER)
        return run if is_ending else run._replace(messages=[*run.messages, message])

    after = runs.change(task.slot.directory, run, added)
    return bool(after and message in after.messages)


def _await(task: Task, run: Run, message: Message) -> Sent:
    place, result = task.slot.directory, list[Sent]()
    was_ready = run.ready  # one that is starting refuses messages for a while

    def is_decided(*, patient: bool) -> bool:
        now = runs.read(place)
        if now is None or now.began != run.began:
            raise NotSent(f"{wording.printable(task.name)} has ended, and may not have got the message")
        own = next((each for each in now.messages if each.id == message.id), None)
        if own and own.is_given_up:
            raise NotSent(f"the message to {wording.printable(task.name)} {standing.fate(own)}")
        if own is None or own.step == Step.TAKEN:
            result.append(Sent(task.name))
        elif not runs.is_live(place, now):
            runs.change(place, now, lambda run: run.given_up("the task was ended from outside"))
            return is_decided(patient=patient)
        elif reason := _why_held(task, now, patient=patient or not was_ready):
            result.append(Sent(task.name, reason))
        return bool(result)

    if not waiting.until([task], lambda: is_decided(patient=True), _MOMENT):
        waiting.until([task], lambda: is_decided(patient=False), _PATIENCE)
    return result[0] if result else Sent(task.name, "its agent is slow to take it")


def _why_held(task: Task, run: Run, *, patient: bool) -> str:
    """If `patient`, only for what may take long."""
    if run.phase == Phase.QUEUED:
        return "it is queued"
    first = next(each for each in run.open_messages if each.step != Step.TAKEN)
    reason = first.reason if first.step == Step.HELD else ""
    if run.holdup:
        return reason or "it is waiting for an answer"
    last = activity.latest(task.slot.directory)
    state = last.current_state() if last and not activity.has_ended(task.slot.directory, last) else ""
    return reason if state in (activity.WORKING, activity.WAITING) or not patient else ""


def _to_foreground(task: Task, text: str) -> Sent:
    place = task.slot.directory
    last = activity.latest(place)
    if not last or activity.has_ended(place, last) or not delivery.has_channel(last.host):
        what = registry.HOSTS[last.host].title if last and last.host in registry.HOSTS else "its command"
        stop = wording.command("treeward", "stop", task.name)
        reason = f"{what} is open in a terminal that treeward cannot type in"
        raise _refusal(task, f"{reason}. Type it there, or send it again after: {stop}")
    attempt = delivery.deliver(place, last.host, text, None)
    if attempt.outcome == delivery.LATER:
        raise _refusal(task, attempt.reason)
    if attempt.outcome == delivery.UNSURE:
        raise NotSent(f"the message to {wording.printable(task.name)} may not have arrived: {attempt.reason}")
    return Sent(task.name)


def _resume(pool: SlotPool, task: Task, text: str) -> starting.Launched:
    if (plan := plans.resumed(pool, task, prompt=text)) is None:
        start = wording.command("treeward", "run", task.name, "-d", f"--prompt={text}")
        raise _refusal(task, f"it has had no agent. To start one with it: {start}")
    return starting.resume(pool, task, plan)
