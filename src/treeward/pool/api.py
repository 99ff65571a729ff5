"""The pool, for programs."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from treeward import text
from treeward.pool import holders, hooks, recover, status
from treeward.pool.acquire.choose import acquire
from treeward.pool.acquire.request import LeasedSlot, Request
from treeward.pool.ignored import seeding
from treeward.pool.pool import SlotPool
from treeward.pool.release import ending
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
        return hooks.environment(self._leased.slot, self._leased.record, new=self.new)

    def release(self, *, force: bool = False) -> None:
        """As `treeward return`: raises WorkKept for a dirty slot, unless `force` says to rescue it."""
        slot = self._leased.slot
        how = ending.FORCE if force else ending.RETURN
        ending.end_lease(SlotPool.of(slot, _notify), slot, how, ending.Condition(self.id))
        self.kept = ""

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *exception: object) -> None:
        slot, lease = self._leased.slot, self._leased.lease
        if slot.peek() is None:
            return
        with suppress(ending.ConditionFailed):  # it was returned inside the block
            pool, condition = SlotPool.of(slot, _notify), ending.Condition(lease.id)
            objections = ending.end_lease(pool, slot, ending.DONE, condition, leaver=lease.process)
            self.kept = next(iter(objections.values()), "")
        if self.kept:
            _notify(
                f"Kept {text.short_path(str(self.path))}: {self.kept}; {ending.way_out(self._leased.record)}"
            )


class Pool:
    """The pool of the repository that `repo` lies in. Notices go to the logger named treeward."""

    def __init__(
        self, repo: str | os.PathLike[str] = ".", root: str | os.PathLike[str] | None = None
    ) -> None:
        self._repo = os.path.realpath(repo)
        self._root = None if root is None else os.fspath(root)
        self.directory = Path(self._site().directory)

    def _site(self) -> SlotPool:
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
        request = Request(
            holder=holder,
            process=holders.own() if holder_pid in (None, os.getpid()) else holders.ancestor(holder_pid or 0),
            fetch=fetch,
            base=base,
            branch=branch,
            manifest=None if include_file is None else seeding.read_manifest(os.fspath(include_file)),
            wait=wait,
            resume=resume,
            fresh=fresh,
        )
        return Lease(acquire(self._site(), request))

    def status(self) -> list[SlotStatus]:
        pool = self._site()
        recover.sweep(pool)
        return status.survey(pool)
