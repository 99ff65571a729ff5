"""The pool, for programs."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from treeward import files, text
from treeward.pool import holders, operations
from treeward.pool.operations import (
    Condition,
    ConditionFailed,
    Found,
    Holder,
    LeasedSlot,
    Origin,
    Request,
    SlotPool,
)
from treeward.pool.status import SlotStatus

_notify = logging.getLogger("treeward").warning


class Lease:
    """A leased worktree. Leaving its `with` block gives it back, unless it holds unfinished work."""

    def __init__(self, leased: LeasedSlot) -> None:
        self._leased = leased
        self.path = Path(leased.record.path)
        self.id = leased.lease.id
        self.slot = leased.slot.name
        self.base_branch = leased.record.base
        self.port = leased.record.port
        self.new = leased.new
        self.kept = ""  # after the block: why the lease was kept, if it was

    @property
    def environment(self) -> dict[str, str]:
        """For commands run in the slot. It carries the lease's tag, so they end when it is returned."""
        return operations.environment(self._leased)

    def release(self, *, force: bool = False) -> None:
        """As `treeward return`: raises WorkKept for a dirty slot, unless `force` says to rescue it."""
        slot = self._leased.slot
        operations.give_back(Found(SlotPool.of(slot, _notify), slot), Condition(self.id), force=force)
        self.kept = ""

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *exception: object) -> None:
        slot, record = self._leased.slot, self._leased.record
        if slot.peek() is None:
            return
        with suppress(ConditionFailed):  # it was returned inside the block
            self.kept = next(iter(operations.finish(SlotPool.of(slot, _notify), self._leased).values()), "")
        if self.kept:
            _notify(f"Kept {text.short_path(record.path)}: {self.kept}; {operations.force_return(record)}")


class Pool:
    """The pool of the repository that `repo` lies in. Notices go to the logger named treeward."""

    def __init__(
        self, repo: str | os.PathLike[str] = ".", root: str | os.PathLike[str] | None = None
    ) -> None:
        self._repo = files.real_path(repo)
        self._root = None if root is None else os.fspath(root)
        self.directory = Path(self._open().directory)

    def _open(self) -> SlotPool:
        return SlotPool.at(self._repo, self._root, _notify)

    def lease(
        self,
        *,
        holder: str = "",
        holder_pid: int | None = None,
        base: str = "",
        branch: str = "",
        fetch: bool = True,
        include_file: str | os.PathLike[str] | None = None,
        wait: float = 0,
        resume: bool = False,
        fresh: bool = False,
    ) -> Lease:
        """Lease a clean worktree, held by this process or by its ancestor `holder_pid`."""
        process = holders.own() if holder_pid in (None, os.getpid()) else holders.ancestor(holder_pid or 0)
        request = Request(
            Holder(holder, process),
            Origin(base, branch),
            fetch=fetch,
            manifest=None if include_file is None else operations.read_manifest(os.fspath(include_file)),
            wait=wait,
            resume=resume,
            fresh=fresh,
        )
        return Lease(operations.take(self._open(), request))

    def status(self) -> list[SlotStatus]:
        return [each.status for each in operations.list_slots(self._open())]
