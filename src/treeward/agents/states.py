"""Tells the pool what an agent in a slot is doing. Hooks load this, so slow imports are deferred."""

import os
import time

from treeward import files
from treeward.pool import activity, locate
from treeward.pool.activity import Activity, State


def newest_first(store: str, pattern: str) -> list[str]:
    """The files in which a host has saved conversations."""
    import glob

    return sorted(glob.glob(f"{glob.escape(store)}/{pattern}"), key=os.path.getmtime, reverse=True)


class Reporter:
    """Speaks for one session of one agent process, or for one of that session's subagents."""

    def __init__(self, slot: str, host: str, session: str, pid: int, subagent: str = "") -> None:
        self._slot, self._host, self._pid, self._subagent = slot, host, pid, subagent
        self._name = activity.name(host, pid, session, subagent)
        self.last = activity.read_one(slot, self._name)

    def has_moved(self) -> bool:
        """Whether the process kept the session while its task was parked and came back in another slot."""
        return self.last is not None and locate.slot_directory(self.last.directory) != self._slot

    def arrive(self, state: State, directory: str, **details: object) -> None:
        """The agent has started here, or has been given a prompt."""
        from treeward.process import identity

        process = identity.identify(self._pid)
        if process is None:
            return
        if self.last is None or self.has_moved() or tuple(self.last.process) != process:
            self.last = Activity(self._host, "", process, state)
            self.last.directory = files.real_path(directory)
            self.last.subagent = bool(self._subagent) or self._was_started_by_an_agent()
        self._write(self.last, state, details)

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
                seen.state = activity.STOPPED
                activity.write(self._slot, name, seen)

    def _write(self, note: Activity, state: State, details: dict[str, object]) -> None:
        for key, value in details.items():
            setattr(note, key, value)
        note.state = state
        # A daemon ends a session long after its user has left, and maybe after a newer one has begun.
        if state != activity.STOPPED:
            note.time = time.time()
        activity.write(self._slot, self._name, note)

    def _was_started_by_an_agent(self) -> bool:
        from treeward.process import table

        above = {(each.pid, each.start) for each in table.lineage(self._pid)[1:]}
        return any((each.pid, each.start) in above for each in activity.read(self._slot))
