"""A request for a slot, and the leased slot that answers it."""

import time
from typing import TYPE_CHECKING, NamedTuple

from treeward.errors import TreewardError
from treeward.pool import holders
from treeward.pool import record as records
from treeward.pool.record import LeaseRecord, Record
from treeward.pool.slot import Slot
from treeward.pool.task_record import AgentRecord
from treeward.process.identity import Identity
from treeward.vcs.protocol import Base

if TYPE_CHECKING:
    from treeward.pool.rescue.filling import Filling

MAX_LABEL = 1000


class Holder(NamedTuple):
    label: str = ""
    process: Identity | None = None  # with none, the lease lasts until it is returned
    declared: bool = False  # `process` was named by its pid
    supervised: bool = False  # `process` is treeward's own, running a command under the reaper
    subshell: bool = False
    spare: tuple[str, ...] = ()


class Origin(NamedTuple):
    """What the slot starts with."""

    base: str = ""
    branch: str = ""
    commit: str = ""  # in place of the base's
    known_base: Base | None = None  # `base`, if it has just been looked up
    fill: "Filling | None" = None  # puts work into the clean checkout


class Agent(NamedTuple):
    """What `resume` will need to know of a command. Never its arguments."""

    host: str = ""
    directory: str = ""  # where it starts, relative to the checkout
    has_conversation: bool = False  # it takes up an earlier one, and so starts where that was
    entry: str = ""  # the name that it was started by

    def noted_in(self, lease: LeaseRecord) -> LeaseRecord:
        if not (self.host or self.entry):
            return lease
        directory = lease.agent.directory if self.has_conversation else self.directory
        return lease._replace(agent=AgentRecord(self.host, int(time.time()), directory, True, self.entry))


class Request(NamedTuple):
    holder: Holder = Holder()
    origin: Origin = Origin()
    agent: Agent = Agent()
    earlier: LeaseRecord | None = None  # the lease to build on
    fetch: bool = True
    wait: float = 0
    fresh: bool = False  # without the caches of earlier holders
    manifest: bytes | None = None  # in place of the committed .worktreeinclude
    # Which slot:
    resume: bool = False  # the one that is leased under the holder's label, if any
    prefer: str = ""
    only_new: bool = False

    def validate(self) -> None:
        if len(self.holder.label) > MAX_LABEL:
            raise TreewardError(f"a lease holder's label is at most {MAX_LABEL} characters")
        if self.resume and not self.holder.label:
            raise TreewardError("--resume needs --lease-holder, to know whose slot to give back")

    def lease(self) -> LeaseRecord:
        self.validate()
        holder = self.holder
        earlier = self.agent.noted_in(self.earlier or LeaseRecord(""))
        return earlier._replace(
            id=earlier.id or records.new_lease_id(),
            holder=holder.label,
            since=earlier.since or records.now(),
            process=holder.process,
            supervised=holder.supervised,
            subshell=holder.subshell,
            spare=list(holder.spare),
            branch=self.origin.branch or earlier.branch,
            asked_by=holders.asking_sessions(),
            declared=[holder.process.pid] if holder.declared and holder.process else [],
        )


class LeasedSlot(NamedTuple):
    slot: Slot
    record: Record
    lease: LeaseRecord
    new: bool = False
    resumed: bool = False

    def now(self, record: Record) -> "LeasedSlot":
        return self._replace(record=record, lease=record.lease or self.lease)
