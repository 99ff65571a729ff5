"""Ends what a session has started in a worktree that Claude Code took from the pool.

No reaper runs such a session, so a small process waits for the agent to exit. It knows the session's
processes by the variables that Claude Code gives the model's shell.
"""

import os
import sys
from contextlib import suppress

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.guard import slot_access
from treeward.pool import holders
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.release import processes
from treeward.pool.slot import Slot, recorded, slot_at
from treeward.process import detached, identity, table
from treeward.process.entry import Process
from treeward.process.terminate import end_all
from treeward.process.watch import Watch

LABEL = "claude-code:"


def watch(place: str, session_id: str, agent_pid: int, *, began: bool, resumed: bool) -> None:
    """`began` says that the session began in the slot at `place`. Then its leaks end wherever they are."""
    slot, agent = slot_at(place), table.read(agent_pid)
    record = slot and slot.peek()
    lease = record and record.lease
    if not (slot and agent and lease and lease.holder.startswith(LABEL)):
        return
    if _is_under_run(place) or (not began and _is_under_run(os.environ.get("CLAUDE_PROJECT_DIR", "/"))):
        return
    if not (resumed or identity.identify(agent_pid) in lease.processes):
        return
    with suppress(OSError):
        if writers.marked_by(slot.pool_directory, writers.KEEPER, f"{agent_pid}.{session_id}"):
            return
    arguments = (slot.directory, session_id, agent_pid, agent.start, "all" if began else "inside")
    detached.start([sys.executable, "-P", "-m", __name__, *map(str, arguments)])


def _is_under_run(place: str) -> bool:
    """Then the reaper ends the leaks, and would take the waiting process for one."""
    record = slot_access.peek_record(place)
    lease = record and record.lease
    return bool(lease and lease.supervised and not lease.subshell and holders.living(lease))


def end_in(pool: SlotPool, record: Record, agent_pid: int) -> None:
    """Claude Code is done with this worktree, and so are the sessions that it had before a /clear."""
    _end(pool, record, "", agent_pid, [record.path])


def _end(pool: SlotPool, record: Record, session_id: str, agent_pid: int, places: list[str] | None) -> None:
    def find(*, patient: bool = False) -> list[Process]:
        started = (each for each in table.snapshot() if _was_started_by(each.pid, session_id, agent_pid))
        found = [each for each in started if places is None or _stands_in(each.pid, places)]
        return processes.less_spared(pool, record, found, patient=patient)

    if find(patient=True):
        end_all(find)


def _was_started_by(pid: int, session_id: str, agent_pid: int) -> bool:
    # Hooks and MCP servers have these variables too, but there AI_AGENT ends in _harness.
    return (
        table.variable(pid, "CLAUDE_PID") == str(agent_pid)
        and session_id in ("", table.variable(pid, "CLAUDE_CODE_SESSION_ID"))
        and (table.variable(pid, "AI_AGENT") or "").endswith("_agent")
    )


def _stands_in(pid: int, places: list[str]) -> bool:
    return any(files.within(table.directory(pid) or "", place) for place in places)


def main() -> None:
    directory, session_id, pid, start, reach = sys.argv[1:]
    slot, agent = Slot(directory), table.read(int(pid))
    record = slot.require()
    with suppress(OSError):
        writers.Mark(slot.pool_directory, writers.KEEPER, f"{pid}.{session_id}", os.getpid())
    if agent and agent.start == int(start):
        Watch(agent).wait()
    records = filter(None, (each.peek() for each in recorded(slot.pool_directory)))
    held = [
        each for each in records if each.lease and int(pid) in [holder.pid for holder in each.lease.processes]
    ]
    with suppress(TreewardError):  # the pool is gone, or its settings cannot say what to spare
        pool = SlotPool.of(slot, lambda message: None)
        _end(
            pool,
            record,
            session_id,
            int(pid),
            None if reach == "all" else [each.path for each in (record, *held)],
        )


if __name__ == "__main__":
    main()
