"""What Pi's events and saved conversations say about its task."""

import contextlib
import os
import re

from treeward.agents import states
from treeward.agents.pi import settings
from treeward.pool import activity, locate
from treeward.process import identity

HOST = "pi"


class Turns:
    """Reports for one session. That never fails, since the session works without it."""

    def __init__(self, session: str, transcript: str, pid: int, cwd: str, *, listens: bool) -> None:
        self._reporter: states.Reporter | None = None
        self.inbox = ""  # see `states.inbox`
        with contextlib.suppress(Exception):
            if slot := locate.slot_directory(cwd):
                reporter = states.Reporter(slot, HOST, session, pid)
                details: dict[str, object] = {
                    "session": session if transcript else "",
                    "transcript": transcript,
                }
                if os.environ.get("PI_SUBAGENT_CHILD") or (not reporter.last and _has_session(slot, pid)):
                    details["subagent"] = True
                reporter.arrive(activity.IDLE, cwd, prompt="", **details)
                self._reporter = reporter
                if listens and reporter.last and not reporter.last.subagent:
                    reporter.update(activity.IDLE, listens=True)
                    self.inbox = states.inbox(slot, HOST, pid)

    def report(self, state: str, prompt: str = "", **details: object) -> None:
        with contextlib.suppress(Exception):
            if self._reporter:
                self._reporter.update(activity.State(state), **details)
                if prompt:
                    self._reporter.queue(prompt)


def _has_session(slot: str, pid: int) -> bool:
    """Pi ends one session before it starts the next, so a second in the same process is a subagent."""
    ours = identity.identify(pid)
    return any(each.state != activity.STOPPED and tuple(each.process) == ours for each in activity.read(slot))


def newest_conversation(directory: str) -> str:
    store = f"{settings.agent_directory()}/sessions/--{re.sub('[/:]', '-', directory[1:])}--"
    return next(iter(states.newest_first(store, "*.jsonl")), "")


def goes_back(transcript: str) -> bool:
    """Pi always takes a conversation up in its old directory."""
    return True
