"""Claude Code's worktrees, drawn from the pool."""

import contextlib
import logging
import os
import re

from treeward import files, text
from treeward.agents.claude_code import leaks
from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.guard.keeper import client
from treeward.pool import holders, operations
from treeward.pool.operations import Agent, Holder, LeasedSlot, Request
from treeward.pool.pool import SlotPool
from treeward.pool.release import policy
from treeward.pool.slot import slot_at
from treeward.pool.verdict import Obstacle
from treeward.process import identity
from treeward.tasks import operations as tasks
from treeward.tasks.start import Start, open_task
from treeward.vcs import layout

_HOST = "claude-code"
_notify = logging.getLogger("treeward").warning


def is_for_subagent(event: events.Event) -> bool:
    """Only the name tells: Claude Code makes it from the subagent's id."""
    return bool(re.fullmatch(r"agent-a[0-9a-f]{7,}", event.string("name")))


def create(event: events.Event, agent_pid: int) -> str:
    """Start the task of that name. As without the pool, a name that is still in use leads to its worktree."""
    name, place = event.string("name"), files.real_path(event.cwd)
    pool = SlotPool.at(place, None, _notify)
    request = Request(Holder(leaks.LABEL + name, holders.ancestor(agent_pid)))
    if not is_for_subagent(event):
        start = Start(place=layout.root_of(place) or place)
        try:
            return open_task(pool, name, request._replace(agent=Agent(_HOST)), start).leased.record.path
        except TreewardError as error:
            if name in tasks.names(pool):
                raise
            _notify(f"This worktree will not be a task: {error}")
    return operations.take(pool, request._replace(resume=True)).record.path


def remove(event: events.Event, keeper: str, agent_pid: int) -> None:
    """Give the slot back if it holds no unfinished work."""
    path = files.real_path(event.string("worktree_path"))
    slot = slot_at(path)
    record = slot and slot.read()
    if not (slot and record and record.path == path):
        raise TreewardError(f"{text.short_path(path)} is not a slot of the pool, so it was left in place")
    if record.lease is None:
        return
    agent = identity.identify(agent_pid)
    # With no live holder, the lease was that of the run which this agent has resumed.
    lease = record.lease
    resumed = not holders.living(lease) if lease.task else holders.are_gone(lease)
    labelled = lease.holder.startswith(leaks.LABEL)
    if not ((agent in lease.processes and (labelled or lease.task)) or (resumed and labelled)):
        raise TreewardError(f"{text.short_path(path)} is leased to another holder, so it was left in place")
    with contextlib.suppress(client.NoKeeper):
        client.Keeper(keeper).leave(path, record.repo or layout.main_checkout(path))
    os.chdir("/")  # or this process would count as a user of the slot
    pool = SlotPool.of(slot, _notify)
    leaks.end_in(pool, record, agent_pid)
    leaver = lease._replace(process=agent if lease.process else None)  # a task that waits has no holder
    objections = operations.finish(pool, LeasedSlot(slot, record, leaver), policy.CLOSED)
    # Claude Code's own helpers may still stand there. With no work to keep, the slot is freed after them.
    objections.pop(Obstacle.IN_USE, None)
    if objections:
        kept = "; ".join(objections.values())
        raise TreewardError(f"kept {text.short_path(path)}: {kept}; {operations.force_return(record)}")
