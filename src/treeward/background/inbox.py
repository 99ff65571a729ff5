"""The runner's side of sending: it hands a task's messages to the agent, one at a time and in order."""

import time
from collections.abc import Callable

from treeward import locks
from treeward.agents import delivery, prompting, screens
from treeward.background.tmux import Server
from treeward.errors import TreewardError
from treeward.pool import activity, runs
from treeward.pool import slot as slots
from treeward.pool.activity import WAITING, WORKING, Activity
from treeward.pool.runs import Message, Run, Step
from treeward.pool.slot import Slot

_CONFIRMATION = 45.0  # seconds that an idle agent has to confirm the prompt that it was started with
_HOLDUP = 4.0  # seconds for which an idle agent may refuse a message before the user is told
_HOLDUP_AT_START = 20.0
_QUIET = 5.0  # seconds without a hook, after which a working agent's screen is read
_BLINK = 0.4  # the least time between two looks
_KEPT = 20  # messages that were given up


class _Terminal(Server):
    def __init__(self, socket: str, before_paste: Callable[[], None]) -> None:
        super().__init__(socket)
        self._before_paste = before_paste

    def paste(self, text: str) -> None:
        self._before_paste()
        super().paste(text)


class Inbox:
    def __init__(self, slot: Slot, server: Server) -> None:
        self._slot, self._server = slot, server
        self._stuck_since = time.monotonic()
        self._dialog = self._glimpsed = ""
        self._looked = 0.0
        self._has_box = False

    def attend(self, run: Run) -> Run | None:
        """Do what can be done now. Returns the run as it then stands."""
        place = self._slot.directory
        last = activity.latest(place)
        agent = last if last and not activity.has_ended(place, last) else None
        host = run.host or (agent.host if agent else "")
        if not host:
            return run
        is_busy = bool(agent and agent.current_state() in (WORKING, WAITING))
        now = self._change(run, lambda run: confirmed(place, run)._replace(host=host))
        if now is None:
            return None
        first = next((each for each in now.open_messages if each.step != Step.TAKEN), None)
        if agent and is_busy:
            self._look_in_turn(agent)
        elif agent and not first:
            self._dialog = self._glimpsed = ""
        else:
            self._look(host)
        if is_busy or self._dialog or not first or (first.step == Step.SENT and not (agent or self._has_box)):
            self._stuck_since = time.monotonic()
        stuck, holdup = time.monotonic() - self._stuck_since, self._dialog
        patience = _HOLDUP if now.answered else _HOLDUP_AT_START
        if first and first.step == Step.SENT and stuck > _CONFIRMATION:
            if agent:
                self._note(now, first, Step.UNSURE, "the agent has not confirmed it")
            else:  # it may be at work, so it must not pass for idle
                holdup = (
                    "No hook has reported from its agent, which may be skipping them. See: treeward doctor"
                )
        elif first and first.step == Step.HELD and (reason := self._offer(now, first)) and stuck > patience:
            holdup = f"A message is held, because {reason}."
        is_ready = bool(agent) or self._has_box
        return self._change(now, lambda run: run._replace(holdup=holdup, ready=run.ready or is_ready))

    def _look_in_turn(self, agent: Activity) -> None:
        """Some dialogs fire no hook even then, such as Gemini's about its quota."""
        if agent.current_state() == WAITING or time.time() - agent.time < _QUIET:
            self._dialog = self._glimpsed = ""
        elif self._glimpsed or time.monotonic() - self._looked > _QUIET:
            self._look(agent.host)

    def _look(self, host: str) -> None:
        """A screen may lag behind the hooks, so a dialog counts only once it has been seen twice."""
        if time.monotonic() - self._looked < _BLINK or not (screen := self._server.screen(styled=True)):
            return
        earlier, self._glimpsed = self._glimpsed, screens.dialog(host, screen)
        self._dialog = self._glimpsed if self._glimpsed == earlier else self._glimpsed and self._dialog
        self._has_box = self._has_box or screens.is_ready(host, screen)
        self._looked = time.monotonic()

    def _offer(self, run: Run, message: Message) -> str:
        """Returns why the message is still held, or ""."""
        if self._dialog:
            reason = "it is waiting for an answer"
        elif locks.is_held(f"{self._slot.directory}/{slots.LOCK}"):
            # A landing has other files in the checkout for a while.
            reason, self._stuck_since = "another command is at work in the task", time.monotonic()
        else:
            sent = message._replace(step=Step.SENT, since=time.time(), reason="")

            def note_sending() -> None:
                """Comes first, so that nothing is sent twice if the machine stops in between."""
                if self._change(run, lambda run: run.with_message(sent), ring=False) is None:
                    raise TreewardError("the task has ended")

            if delivery.has_channel(run.host):
                note_sending()
            terminal = _Terminal(self._server.socket, note_sending)
            attempt = delivery.deliver(self._slot.directory, run.host, message.text, terminal)
            if attempt.outcome != delivery.LATER:
                step = Step.TAKEN if attempt.outcome == delivery.TAKEN else Step.UNSURE
                self._note(run, sent, step, attempt.reason)
                return ""
            reason = attempt.reason
        held = message._replace(reason=reason)
        self._change(run, lambda run: run.with_message(held), ring=reason != message.reason)
        return reason

    def _note(self, run: Run, message: Message, step: Step, reason: str) -> None:
        self._stuck_since = time.monotonic()
        self._change(run, lambda run: run.with_message(message._replace(step=step, reason=reason)))

    def _change(self, run: Run, edit: Callable[[Run], Run], *, ring: bool = True) -> Run | None:
        return runs.change(self._slot.directory, run, edit, ring=ring)


def confirmed(place: str, run: Run) -> Run:
    """The run, with what the hooks have since said of its messages."""
    messages, answered = [], run.answered
    for each in run.messages:
        is_handed_over = each.step in (Step.SENT, Step.TAKEN, Step.UNSURE)
        taken = prompting.taken(place, each.text, each.since) if is_handed_over else None
        # The record of prompts is short, so one that was confirmed may have dropped out of it.
        if taken.ended if taken else each.step == Step.TAKEN:
            answered = True
        else:
            messages.append(each._replace(step=Step.TAKEN, reason="") if taken else each)
    surplus = [each for each in messages if each.is_given_up][:-_KEPT]
    return run._replace(messages=[each for each in messages if each not in surplus], answered=answered)
