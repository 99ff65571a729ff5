"""One attempt to give a running agent a message. It never answers a dialog, joins a draft or is a command."""

import os
import re
import time
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple, Protocol

from treeward import files
from treeward.agents import prompting, registry, screens, states
from treeward.errors import TreewardError
from treeward.pool import activity, bell
from treeward.pool.activity import WAITING, WORKING, Activity

_GLANCE = 0.05  # seconds between looks at the screen
_SETTLE = 0.15  # Gemini takes an Enter that closely follows a paste for a line break
_AGAIN = 2.0  # after which an Enter that has left the message in the box is repeated
_FOLDED = re.compile(r"\[(Paste|Saved pasted content)[^\]]*\]")  # how a box shows a long paste


class Terminal(Protocol):
    def screen(self, styled: bool = False) -> str: ...

    def paste(self, text: str) -> None: ...

    def press(self, *keys: str) -> None: ...


class Outcome(Enum):
    TAKEN = "taken"  # the host has confirmed it
    LATER = "later"  # nothing was sent, so it is safe to try again
    UNSURE = "unsure"  # it was handed over and not confirmed, so it must not be sent again


TAKEN, LATER, UNSURE = Outcome.TAKEN, Outcome.LATER, Outcome.UNSURE


class Attempt(NamedTuple):
    outcome: Outcome
    reason: str = ""
    since: float = 0  # for `prompting.taken`


def has_channel(host: str) -> bool:
    """Whether the host takes messages without a terminal."""
    return host in registry.HOSTS and not registry.HOSTS[host].box_markers


def deliver(slot: str, host: str, text: str, terminal: Terminal | None, patience: float = 30) -> Attempt:
    """A slot may have one attempt at a time. A caller that has the terminal must hold what is for later."""
    if host not in registry.HOSTS:
        raise TreewardError("only an agent that `treeward setup` can connect takes messages")
    attempt = _Delivery(slot, host, text, patience)
    with bell.Listener(slot) as listener:
        if has_channel(host):
            return attempt.post(listener, can_hold=terminal is not None)
        if terminal is None:
            return Attempt(LATER, "it is open in a terminal that treeward cannot type into")
        return attempt.paste(terminal, listener)


class _Delivery:
    def __init__(self, slot: str, host: str, text: str, patience: float) -> None:
        self._slot, self._host, self._given, self._text = slot, host, text, prompting.as_text(text)
        self._since, self._deadline = time.time(), time.monotonic() + patience

    def post(self, listener: bell.Listener, *, can_hold: bool) -> Attempt:
        """The extension and this process may each delete the message's file, and only one can succeed."""
        agent = next((each for each in reversed(self._agents()) if each.listens), None)
        if agent is None:
            return Attempt(LATER, self._not_ready())
        # The host would queue it, but its queue dies with it.
        if can_hold and (reason := _busy_with({agent.current_state()})):
            return Attempt(LATER, reason)
        path = f"{states.inbox(self._slot, self._host, agent.pid)}{time.time_ns()}.message"
        files.replace_file(path, self._text.encode(), 0o600, synced=False)
        try:
            self._await(listener, lambda: activity.has_ended(self._slot, agent))
        finally:
            withdrawn = _remove(path)
        return Attempt(LATER, "it did not pick the message up") if withdrawn else self._verdict()

    def paste(self, terminal: Terminal, listener: bell.Listener) -> Attempt:
        def box() -> str | None:
            return screens.draft(self._host, terminal.screen(styled=True))

        if reason := self._busy() or _in_the_way(box()) or self._busy():
            return Attempt(LATER, reason)
        terminal.paste(f"{self._text} ")  # the space closes a list of completions, which would take the Enter
        earlier = None
        while not (shown := box()) or shown != earlier:
            if self._is_late():
                return Attempt(UNSURE, "the message did not appear in its prompt box", self._since)
            earlier = shown
            time.sleep(_SETTLE if shown else _GLANCE)
        while not self._is_late():
            # Anything may have happened since the paste, and an Enter would approve a dialog.
            if WAITING not in self._states() and self._is_ours(box()):
                terminal.press("Enter")
            again = time.monotonic() + _AGAIN
            if self._await(listener, lambda: time.monotonic() > again):  # noqa: B023 - called at once
                break
        return self._verdict()

    def _living(self) -> list[Activity]:
        ours = (each for each in activity.read(self._slot) if each.host == self._host)
        return [each for each in ours if not activity.has_ended(self._slot, each)]

    def _agents(self) -> list[Activity]:
        return [each for each in self._living() if not each.subagent]

    def _states(self) -> set[activity.State]:
        """Subagents count, since they open dialogs too. An agent that only awaits a command does not."""
        pairs = ((each.current_state(), each.paused) for each in self._living())
        return {state for state, paused in pairs if not (paused and state == WORKING)}

    def _not_ready(self) -> str:
        return f"it takes no messages yet; if that lasts, run `treeward setup {self._host}` and restart it"

    def _busy(self) -> str:
        spec, agents = registry.HOSTS[self._host], self._agents()
        if spec.announces_start and not agents:
            return self._not_ready()
        resumed = (each for each in agents if each.transcript and not each.prompts)
        if any(0 <= time.time() - each.time < spec.loading for each in resumed):
            return "it is loading its conversation"
        return _busy_with(self._states())

    def _is_ours(self, draft: str | None) -> bool:
        """Whether the box shows the message, or a part of it, and nothing that somebody has typed."""
        return bool(draft) and states.letters(_FOLDED.sub("", draft or "")) in states.letters(
            _FOLDED.sub("", self._text)
        )

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _is_taken(self) -> bool:
        return prompting.taken(self._slot, self._given, self._since) is not None

    def _await(self, listener: bell.Listener, give_up: Callable[[], bool]) -> bool:
        while not self._is_taken():
            if self._is_late() or give_up():
                return False
            listener.wait(0.5)
        return True

    def _verdict(self) -> Attempt:
        if self._is_taken():
            return Attempt(TAKEN, "", self._since)
        return Attempt(UNSURE, f"{registry.HOSTS[self._host].title} did not confirm the message", self._since)


def _busy_with(now: set[activity.State]) -> str:
    return "it is waiting for an answer" if WAITING in now else "it is working" if WORKING in now else ""


def _in_the_way(draft: str | None) -> str:
    if draft is None:
        return "it is not showing its prompt box"
    return "there is a draft in its prompt box" if draft else ""


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except FileNotFoundError:
        return False
    return True
