"""Whose a process is. The guard and `treeward kill` both go by this."""

import os
from collections.abc import Callable, Sequence

from treeward import files, text
from treeward.guard import slot_access
from treeward.guard.keeper import client
from treeward.guard.shared.scene import describe
from treeward.pool.record import Record
from treeward.process import spare, table, tags
from treeward.process.entry import Process
from treeward.reaper import helper

Started = Callable[[Process], bool]


class Owner:
    """One session or person, working in the worktree `root`."""

    def __init__(
        self,
        pid: int,
        root: str,
        started: Started,
        has_slot: Callable[[Record], bool] = lambda record: False,
    ) -> None:
        """`pid` is its agent or its command. `started` knows a process that it has started."""
        self._line = table.lineage(pid)
        self._root = root
        self._started = started
        self._has_slot = has_slot
        self._slot = slot_access.peek_record(root)
        self._agents = {name for each in _running() for name in (each.agent_pid, each.session_id)}

    def whose(self, process: Process, *, in_pane: bool = False) -> str:
        """Words for whose the process is, such as "is another agent's", or "" if it is this owner's.

        `in_pane` says that it runs in a tmux session that nobody is looking at.
        """
        if process in self._line:
            return "is this session's own agent, or runs it"
        if table.variable(process.pid, "TREEWARD_AGENT_PID") or helper.is_one(table.arguments(process.pid)):
            return "is a part of treeward"
        directory = table.directory(process.pid) or ""
        slot = slot_access.peek_record(directory)
        here = bool(self._root) and files.within(directory, self._root)
        if slot and slot.lease and slot.path != self._root and not self._has_slot(slot):
            return f"runs in {describe(slot.path)}"
        if self._slot and self._slot.repo and not slot and files.within(directory, self._slot.repo):
            return f"runs in {describe(self._slot.repo)}"
        line = [each for each in table.lineage(process.pid) if each not in self._line]
        terminal = process.terminal not in (0, *(each.terminal for each in self._line[:1]))
        # A terminal of a tmux that the session has started may be a person's.
        if any(map(self._started, line)) and (here or not terminal):
            return ""
        if any(self._agents & {str(each.pid), *_pids_in(each), *_ids_in(each.pid)} for each in line):
            return "is another agent's"
        if (here and in_pane) or self._was_left_in_slot(line):
            return ""
        where = f", in {text.short_path(directory)}" if directory not in ("", "/") else ""
        return (
            f"runs on a person's terminal{where}"
            if process.terminal
            else f"was started by somebody else{where}"
        )

    def _was_left_in_slot(self, line: list[Process]) -> bool:
        """What a hook or an earlier session has left belongs to the slot, and ends with its lease."""
        if not (line and self._slot and (lease := self._slot.lease)) or any(each.terminal for each in line):
            return False
        line = [each for each in line if each.pid != 1 and each.name != "systemd"] or line
        adopter = table.read_if_possible(line[-1].parent)
        holding = [each.pid for each in lease.processes if lease.supervised]
        if not adopter or not (adopter.pid in (1, *holding) or adopter.name == "systemd"):
            return False
        inside = (
            files.within(table.directory(each.pid) or "", self._slot.path) or tags.carries(each.pid, lease.id)
            for each in line
        )
        return all(inside) and line[0] in spare.without_spared(line, [*spare.SHARED, *lease.spare])


def _running() -> list[client.Keeper]:
    keepers = (each for each in client.keepers() if each.agent_pid.isdecimal())
    return [each for each in keepers if table.read_if_possible(int(each.agent_pid))]


# Hosts give their model's commands the session's id or the agent's pid, each in a variable of its own.
# Variables are inherited, so they still tell whose a process is after its parents have exited.
def _ids_in(pid: int) -> set[str]:
    return set(map(client.plain_id, filter(None, table.variables(pid).values())))


def _pids_in(process: Process) -> set[str]:
    return {value for name, value in table.variables(process.pid).items() if name.endswith("_PID")}


def started_by_session(agent_pid: int, session_id: str) -> Started:
    own = client.plain_id(session_id)
    # One process may serve many sessions.
    siblings = {each.session_id for each in _running() if each.agent_pid == str(agent_pid)}

    def started(process: Process) -> bool:
        ids = _ids_in(process.pid)
        by_agent = process.parent == agent_pid or str(agent_pid) in _pids_in(process)
        return own in ids or (by_agent and not ids & siblings)

    return started


def started_by_caller(hosts: Sequence[tuple[Sequence[str], Sequence[str]]]) -> Started:
    """For a command. `hosts` has each host's variables for the session's id, and for the agent's pid."""
    present = [[[name for name in names if os.environ.get(name)] for names in host] for host in hosts]
    running = _running()
    live = {each.session_id for each in running}

    def marked(process: Process) -> bool:
        """With agents inside agents, it must have the marks of every one."""
        theirs = table.variables(process.pid)
        for ids, pids in present:
            differing = [name for name in (*ids, *pids) if theirs.get(name) != os.environ[name]]
            # After /clear, the same agent has a new session.
            ended = (name in ids and client.plain_id(theirs.get(name, "")) not in live for name in differing)
            if differing and not (pids and all(ended)):
                return False
        return True

    if any(ids or pids for ids, pids in present):
        return marked
    for ancestor in table.lineage(os.getpid()):
        if keeper := next((each for each in running if each.agent_pid == str(ancestor.pid)), None):
            return started_by_session(ancestor.pid, keeper.session_id)
    return lambda process: process.session == os.getsid(0) != 0
