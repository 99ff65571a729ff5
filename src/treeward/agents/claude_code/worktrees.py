"""Claude Code's worktrees, drawn from the pool."""

import contextlib
import logging
import os

from treeward import text
from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.guard.keeper import client
from treeward.pool import holders, operations
from treeward.pool.api import Pool
from treeward.pool.operations import LeasedSlot
from treeward.pool.pool import SlotPool
from treeward.pool.slot import slot_at
from treeward.pool.verdict import IN_USE
from treeward.process import identity
from treeward.vcs import layout

_LABEL = "claude-code:"


def create(event: events.Event, agent_pid: int) -> str:
    """Lease a slot to the agent. As without the pool, a name that is still in use leads to its worktree."""
    holder = _LABEL + event.string("name")
    return str(Pool(event.cwd).lease(holder=holder, holder_pid=agent_pid, resume=True).path)


def remove(event: events.Event, keeper: str, agent_pid: int) -> None:
    """Give the slot back if it holds no unfinished work."""
    path = os.path.realpath(event.string("worktree_path"))
    slot = slot_at(path)
    record = slot and slot.read()
    if not (slot and record and record.path == path):
        raise TreewardError(f"{text.short_path(path)} is not a slot of the pool, so it was left in place")
    if record.lease is None:
        return
    agent = identity.identify(agent_pid)
    # With no live holder, the lease was that of the run which this agent has resumed.
    ours = agent in record.lease.processes or holders.are_gone(record.lease)
    if not (ours and record.lease.holder.startswith(_LABEL)):
        raise TreewardError(f"{text.short_path(path)} is leased to another holder, so it was left in place")
    with contextlib.suppress(client.NoKeeper):
        client.Keeper(keeper).leave(path, record.repo or layout.main_checkout(path))
    os.chdir("/")  # or this process would count as a user of the slot
    pool = SlotPool.of(slot, logging.getLogger("treeward").warning)
    objections = operations.finish(
        pool, LeasedSlot(slot, record, record.lease._replace(process=agent)), operations.CLOSED
    )
    # Claude Code's own helpers may still stand there. With no work to keep, the slot is freed after them.
    objections.pop(IN_USE, None)
    if objections:
        kept = "; ".join(objections.values())
        raise TreewardError(f"kept {text.short_path(path)}: {kept}; {operations.force_return(record)}")
