"""What the rules know about one command line: who runs it, where, and what its earlier parts have done."""

import os
import time
from functools import cached_property
from typing import TYPE_CHECKING

from treeward import files, text
from treeward.guard import slot_access
from treeward.guard.session import Session
from treeward.pool import activity, holders
from treeward.pool.record import Record, seconds_since
from treeward.pool.slot import Slot, slot_at
from treeward.vcs import layout

if TYPE_CHECKING:
    from treeward.pool.pool import SlotPool


class Scene:
    def __init__(self, session: Session, cwd: str) -> None:
        self.session = session
        self.cwd = cwd
        self.began = time.monotonic()
        self.undone: dict[str, int] = {}  # how often `jj undo` has run in each workspace
        self._new_repositories: list[str] = []
        self._pools: dict[tuple[str, str], SlotPool | None] = {}

    @cached_property
    def slot(self) -> Record | None:
        """The slot that the session works in."""
        return slot_access.record_of(self.cwd) or slot_access.record_of(self.session.origin)

    def expect_repository(self, directory: str) -> None:
        if directory and layout.root_of(directory) != directory:
            self._new_repositories.append(directory)

    def worktree(self, directory: str) -> str | None:
        """None if it is computed, or is a repository that the command line itself makes."""
        if not directory or any(files.within(directory, each) for each in self._new_repositories):
            return None
        if (
            self.slot
            and files.within(directory, self.slot.store)
            and not files.within(directory, self.slot.path)
        ):
            return self.slot.path  # git is given its own directory, and still works on the slot's files
        return layout.root_of(directory)

    def shared_worktree(self, directory: str) -> str | None:
        """As `worktree`, but also None if its repository has no other."""
        root = self.worktree(directory)
        return root if root and len(layout.worktrees_of(root)) > 1 else None

    def pool(self, directory: str, root: str = "") -> "SlotPool | None":
        from treeward.pool.pool import SlotPool
        from treeward.vcs.protocol import NoRepository

        if (directory, root) not in self._pools:
            try:
                pool = SlotPool.at(directory, root and os.path.join(directory, root), lambda notice: None)
            except NoRepository:
                pool = None
            self._pools[directory, root] = pool
        return self._pools[directory, root]

    def slots(self, directory: str, root: str = "") -> list[tuple[Slot, Record | None]]:
        """Those of `pool`, or none outside a repository."""
        pool = self.pool(directory, root)
        return list(pool.slots()) if pool else []


def working_agents(record: Record) -> list[activity.Activity]:
    slot = slot_at(record.path)
    if slot is None:
        return []
    return [each for each in activity.read(slot.directory) if not activity.has_ended(slot.directory, each)]


def describe(root: str) -> str:
    """A worktree, by the name that its user knows."""
    record = slot_access.record_of(root)
    if record is None or record.path != root:
        kind = "main checkout" if layout.main_checkout(root) == root else "worktree"
        return f"the {kind} {text.short_path(root)}"
    if task := record.lease and holders.task_name(record.lease):
        return f"the task {text.printable(task)}"
    return f"the slot {text.short_path(root)}"


def is_before_lease(root: str, moment: float) -> bool:
    """Whether `root` is a slot whose lease began later. Such times are kept in whole seconds."""
    record = slot_access.record_of(root)
    lease = record.lease if record and record.path == root else None
    return bool(lease and moment < time.time() - seconds_since(lease.since) - 1)
