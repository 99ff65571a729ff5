"""Tells the pool what an agent in a slot is doing. Hooks load this, so slow imports are deferred."""

import os
import time

from treeward import files
from treeward.agents import registry
from treeward.pool import activity, locate
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING, Activity, State, Status

_LONGEST_MESSAGE = 100_000
_PROMPTS_KEPT = 32


def newest_first(store: str, pattern: str) -> list[str]:
    """The files in which a host has saved conversations."""
    import glob

    return sorted(glob.glob(f"{glob.escape(store)}/{pattern}"), key=os.path.getmtime, reverse=True)


def letters(text: str) -> str:
    """What stays of a text whatever a host does to its spaces, accents and signs."""
    if not text.isascii():
        from unicodedata import normalize

        text = normalize("NFKD", text)
    return "".join(filter(str.isalnum, text))


def mark(prompt: str) -> int:
    """Tells prompts apart, and keeps no secret."""
    from zlib import crc32

    return crc32(letters(prompt).encode())


def inbox(slot: str, host: str, pid: int) -> str:
    """How the path of each message for that process begins."""
    return f"{activity.directory(slot)}/to-{host}-{pid}-"


class Reporter:
    """Speaks for one session of one agent process, or for one of that session's subagents."""

    def __init__(self, slot: str, host: str, session: str, pid: int, subagent: str = "") -> None:
        self._slot, self._host, self._pid, self._subagent = slot, host, pid, subagent
        self._name = activity.name(host, pid, session, subagent)
        self.last = activity.read_one(slot, self._name)

    def has_moved(self) -> bool:
        """Whether the process kept the session while its task was parked and came back in another slot."""
        return self.last is not None and locate.slot_directory(self.last.directory) != self._slot

    def arrive(self, state: State, directory: str, *, prompt: str = "", **details: object) -> None:
        """The agent has started here, or has been given a prompt."""
        from treeward.process import identity

        process = identity.identify(self._pid)
        if process is None:
            return
        if self.last is None or self.has_moved() or tuple(self.last.process) != process:
            self.last = Activity(self._host, "", process, state)
            self.last.directory = files.real_path(directory)
            self.last.subagent = bool(self._subagent) or self._was_started_by_an_agent()
            self.last.variables = {
                name: os.environ.get(name, "") for name in registry.HOSTS[self._host].homes
            }
        elif self.has_ended_unreported():
            _end_turns(self.last)
        if prompt:
            _add_prompt(self.last, prompt)
        self._write(self.last, state, details)

    def queue(self, prompt: str) -> None:
        """The agent has accepted a prompt that it will answer before its turn ends. Its state stays."""
        if self.last:
            _add_prompt(self.last, prompt)
            activity.write(self._slot, self._name, self.last)

    def has_ended_unreported(self) -> bool:
        """Whether the last turn was cancelled or failed, with no hook to say so."""
        return bool(self.last and self.last.state in (WORKING, WAITING) and self.last.current_state() == IDLE)

    def update(self, state: State, **details: object) -> None:
        """Only for an agent that has arrived. A late event must not put it into the slot's next task."""
        last = self.last
        if last and any(getattr(last, key) != value for key, value in {"state": state, **details}.items()):
            self._write(last, state, details)

    def stop_subagents(self) -> None:
        """Hosts do not always announce the end of a subagent that is cut short."""
        for file in files.names_in(activity.directory(self._slot)):
            name = file.removesuffix(".json")
            if name.startswith(f"{self._name}+") and (seen := activity.read_one(self._slot, name)):
                seen.state = STOPPED
                activity.write(self._slot, name, seen)

    def _write(self, note: Activity, state: State, details: dict[str, object]) -> None:
        if state == STOPPED and note.state != IDLE:  # an end that fired no hook must outlast the session
            last = note.status()
            last = last if last.state == IDLE else Status(STOPPED)
            note.message, note.failed, note.cancelled = last.message, last.failed, last.cancelled
        elif state not in (STOPPED, note.state) or state == WORKING:
            note.message, note.failed, note.cancelled = "", False, False
        note.state, note.paused, note.doubtful = state, False, []
        for key, value in details.items():
            setattr(note, key, value)
        note.message = note.message[:_LONGEST_MESSAGE]
        if state in (IDLE, STOPPED):
            _end_turns(note)
        # A daemon ends a session long after its user has left, and maybe after a newer one has begun.
        if state != STOPPED:
            note.time = time.time()
        activity.write(self._slot, self._name, note)

    def _was_started_by_an_agent(self) -> bool:
        from treeward.process import table

        above = {(each.pid, each.start) for each in table.lineage(self._pid)[1:]}
        return any((each.pid, each.start) in above for each in activity.read(self._slot))


def _add_prompt(note: Activity, prompt: str) -> None:
    note.prompts = [*note.prompts, [time.time(), mark(prompt), False]][-_PROMPTS_KEPT:]


def _end_turns(note: Activity) -> None:
    note.prompts = [[when, which, True] for when, which, _ in note.prompts]
