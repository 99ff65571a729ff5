"""What the pool means to the guard: a session stays in its own slots, and out of other holders'."""

import os

from treeward import files, text
from treeward.errors import TreewardError
from treeward.guard.keeper import client
from treeward.pool import holders
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.slot import slot_at
from treeward.process import identity, table
from treeward.vcs import layout


def record_of(path: str) -> Record | None:
    """The record of the slot whose checkout contains `path`. Raises TreewardError if it is unreadable."""
    slot = slot_at(path)
    record = slot.read() if slot else None
    return record if record and files.within(path, record.path) else None


def peek_record(path: str) -> Record | None:
    """As `record_of`, but None if the record is unreadable or `path` is empty."""
    try:
        return record_of(path) if path else None
    except (TreewardError, OSError):
        return None


def lease_id(path: str) -> str | None:
    """The id of the lease on the slot that contains `path`: "" if it has none, None if there is no slot."""
    record = record_of(path)
    return record and (record.lease.id if record.lease else "")


def reassigned(known: dict[str, str]) -> str:
    """Why one of these slots is no longer the session's, or ""."""
    for path, lease in known.items():
        if lease_id(path) != lease:
            return f"the slot {text.short_path(path)} has been returned, or has gone to another lease"
    return ""


class Tenant:
    """Knows which slots belong to one agent."""

    def __init__(self, session_id: str, pid: int, origin: str) -> None:
        self.pid = pid
        self.origin = origin
        self.is_returning = False  # until it next enters a slot
        self._ids = {session_id, client.plain_id(session_id)}

    def note_return(self) -> None:
        """The agent is running a command such as `treeward return`, so it expects to lose a slot."""
        self.is_returning = True

    def owns(self, path: str) -> bool:
        """Whether `path` is in a slot that this agent started in, or has leased."""
        record = record_of(path)
        if record is None:
            return False
        return files.within(self.origin, record.path) or bool(record.lease and self.has(record.lease))

    def is_among(self, sessions: list[str]) -> bool:
        return not self._ids.isdisjoint(sessions)

    def has(self, lease: LeaseRecord, *, through_ancestor: bool = False) -> bool:
        if self.is_among(lease.asked_by):
            return True
        alive = (each for each in lease.processes if identity.liveness(each) == identity.ALIVE)
        return any(self._answers_to(each.pid, through_ancestor) for each in alive)

    def _answers_to(self, holder: int, through_ancestor: bool) -> bool:
        if any(process.pid == self.pid for process in table.lineage(holder)):
            return True
        # An orchestrator may hold slots for many agents. One that starts in a slot gets only that slot.
        if not through_ancestor and record_of(self.origin):
            return False
        return any(process.pid == holder for process in table.lineage(self.pid))

    def require_may_enter(self, root: str, target: str, cwd: str) -> None:
        """Refuse a write to another holder's slot, or to a sibling of the slot that the agent works in."""
        if self.owns(root):
            return
        home = record_of(self.origin) or (record_of(cwd) if self.owns(cwd) else None)
        if home and layout.same_repository(root, home.path):
            raise _strayed("session", home.path, root, target)
        record = record_of(root)
        if record and record.lease and not holders.are_gone(record.lease):
            raise TreewardError(
                f"{text.printable(target)} is in a slot that is leased to {_name(record.lease)}. "
                "Work in this session's own worktree."
            )


def isolated_worktree(origin: str, cwd: str) -> str | None:
    """The worktree at `cwd`, if a subagent of the session at `origin` was given it for its own."""
    own = layout.root_of(cwd)
    if own is None or own == layout.root_of(origin):
        return None
    # Without the pool, hosts make such a worktree inside the main checkout.
    main = layout.main_checkout(own)
    return own if record_of(own) or (own != main and files.within(own, main)) else None


def require_isolated(own: str, targets: list[str]) -> None:
    """Refuse a subagent's writes to any worktree of its repository but `own`."""
    for target in targets:
        root = layout.root_of(target)
        shared = files.within(target, layout.store_of(own))
        if root and root != own and not shared and layout.same_repository(root, own):
            raise _strayed("subagent", own, root, target)


def _strayed(who: str, home: str, root: str, target: str) -> TreewardError:
    own = os.path.normpath(os.path.join(home, os.path.relpath(target, root)))
    return TreewardError(
        f"{text.printable(target)} is in another worktree of this repository. This {who} works in "
        f"{text.printable(home)}, so use {text.printable(own)} instead."
    )


def _name(lease: LeaseRecord) -> str:
    name = text.printable(lease.holder) or "another holder"
    living = holders.living(lease)
    return f"{name} (pid {living[0].pid})" if living else name
