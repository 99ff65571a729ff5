"""A request for a slot, and the leased slot that answers it."""

import os
import time
from typing import TYPE_CHECKING, NamedTuple

from treeward.errors import TreewardError
from treeward.pool import holders
from treeward.pool import record as records
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.slot import Slot
from treeward.process.identity import Identity
from treeward.vcs.protocol import Base

if TYPE_CHECKING:
    from treeward.pool.rescue.filling import Filling

MAX_LABEL = 1000


class Request(NamedTuple):
    holder: str = ""
    process: Identity | None = None
    declared: bool = False  # `process` was named by its pid
    supervised: bool = False
    subshell: bool = False
    spare: tuple[str, ...] = ()
    fetch: bool = True
    base: str = ""
    branch: str = ""
    manifest: bytes | None = None  # in place of the committed .worktreeinclude
    wait: float = 0
    resume: bool = False
    only_new: bool = False
    agent: str = ""  # the host that the command starts
    resumes: bool = False  # with its earlier conversation, and so in the directory where that was
    directory: str = ""  # where the command starts, relative to the checkout
    prefer: str = ""  # the slot to try first
    task: LeaseRecord | None = None  # for a task: the lease to build on, whose id is kept if it has one
    fresh: bool = False  # without the caches of earlier holders
    commit: str = ""  # to start from, in place of the base's
    fill: "Filling | None" = None  # puts work into the clean checkout
    known_base: Base | None = None  # `base`, if it has just been looked up

    def noted_in(self, lease: LeaseRecord) -> LeaseRecord:
        """The lease, with what `resume` will need to know of this command. Never its arguments."""
        if not self.agent:
            return lease
        lease = lease._replace(agent=self.agent, agent_since=int(time.time()), continues=True)
        return lease if self.resumes else lease._replace(directory=self.directory)

    def lease(self) -> LeaseRecord:
        if len(self.holder) > MAX_LABEL:
            raise TreewardError(f"a lease holder's label is at most {MAX_LABEL} characters")
        earlier = self.noted_in(self.task or LeaseRecord("", "", ""))
        return earlier._replace(
            id=earlier.id or os.urandom(16).hex(),
            holder=self.holder,
            since=earlier.since or records.now(),
            process=self.process,
            supervised=self.supervised,
            subshell=self.subshell,
            spare=list(self.spare),
            branch=self.branch or earlier.branch,
            asked_by=holders.asking_sessions(),
            declared=[self.process.pid] if self.declared and self.process else [],
        )


class LeasedSlot(NamedTuple):
    slot: Slot
    record: Record
    lease: LeaseRecord
    new: bool = False
    resumed: bool = False

    def now(self, record: Record) -> "LeasedSlot":
        return self._replace(record=record, lease=record.lease or self.lease)
