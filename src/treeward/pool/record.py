"""A slot's record: what it is, who holds it, and what is under way."""

import os
import time
from enum import StrEnum, auto
from typing import Any, NamedTuple

from treeward import files
from treeward.pool import formats
from treeward.pool.formats import Fields, Unreadable
from treeward.pool.task_record import AgentRecord, TaskRecord
from treeward.process.identity import Identity

VERSION = 3
_AGENT_FIELDS = {"agent": "host", "agent_since": "since", "directory": "directory", "continues": "continues"}


class Stage(StrEnum):
    """An intent's stage says what the next command must do if this one dies."""

    SAVING = auto()  # nothing is reset yet: put back what was moved
    CREATING = auto()  # never handed out: discard it
    RESETTING = auto()  # all is saved: finish the reset and end the lease
    PREPARING = auto()  # being set up for a holder who never got it: as above
    REMOVING = auto()  # all is saved: finish the removal
    REWRITING = auto()  # git is rebasing, squashing or merging: go back to the intent's commit and branch
    LANDING = auto()  # the result is checked out for the checks: as above, unless the base has it
    SYNCING = auto()  # git is rebasing for a sync: go back unless it has finished, and then as below
    CARRYING = auto()  # uncommitted work is on its way to the rescue or back: put it on what is checked out
    KEEPING = auto()  # a hook runs among files that the rescue has copies of: put back what is missing


class LeaseRecord(NamedTuple):
    id: str
    holder: str = ""
    since: str = ""
    process: Identity | None = None  # with none, the lease lasts until it is returned
    supervised: bool = False  # the process is treeward's own, running a command under the reaper
    subshell: bool = False
    spare: list[str] = []  # noqa: RUF012 - never changed in place
    recovered: bool = False  # its record was lost, so this stands in for any lease that it had
    restored: bool = False  # it was taken to restore a rescue
    sharers: list[Identity] = []  # noqa: RUF012 - earlier holders that still lived when it was resumed
    branch: str = ""  # the one that was asked for, which the holder may since have left
    declared: list[int] = []  # noqa: RUF012 - the holders that were named by pid, and not by being the taker
    finished: bool = False  # its `run` has ended by itself, and work has kept the lease
    asked_by: list[str] = []  # noqa: RUF012 - the id of the agent session that took it, and of any around that
    proofs: str = ""  # the directory of the locks that prove its processes' deaths in any PID namespace
    task: TaskRecord = TaskRecord()
    agent: AgentRecord = AgentRecord()

    def with_task(self, **changes: Any) -> "LeaseRecord":
        return self._replace(task=self.task._replace(**changes))

    @property
    def task_id(self) -> str:
        """Short enough to go in the name of a database."""
        return self.id[:12] if self.task else ""

    @property
    def processes(self) -> list[Identity]:
        return [self.process, *self.sharers] if self.process else self.sharers


class Intent(NamedTuple):
    stage: Stage
    actor: Identity | None
    commit: str = ""
    rescue: str = ""
    branch: str = ""  # was made for this lease, so a repair deletes it
    onto: str = ""  # the commit of the base that a landing or a sync builds on
    reached: str = ""  # the commits that a sync's rebases have led to, with spaces between them


class Record(NamedTuple):
    path: str
    flavor: str
    store: str
    worktree_id: str
    repo: str = ""  # the checkout that config and seed files come from
    created_at: str = ""
    port: int = 0
    ready: bool = False  # post_create has succeeded here
    base: str = ""
    base_commit: str = ""
    start: str = ""  # the commit that it was handed out at
    seeds: dict[str, list[int]] = {}  # noqa: RUF012 - never changed in place
    shaped_seeds: list[str] | None = None  # those that set-up has changed; None if that was not noted
    lease: LeaseRecord | None = None
    intent: Intent | None = None
    recovery_reason: str = ""
    recovery_backup: str = ""
    reclaimed: str = ""  # the id of the last lease, if that ended with its holder's death
    previous: str = ""  # the id of the last lease that has ended here
    project: str = ""  # the Compose project of its leases, if a task has taken the first one along
    outdated: bool = False  # its checkout is as release 0.1.0 or treehouse left it, until it is upgraded

    @property
    def trash(self) -> str:
        """The name that the checkout takes while it is being deleted."""
        return f"{os.path.dirname(self.path)}/.removing-{self.worktree_id}"

    @property
    def staging(self) -> str:
        """For caches on their way in or out. It is beside the checkout, so that a rename reaches it."""
        return f"{self.trash}-caches"


def new_lease_id() -> str:
    return os.urandom(16).hex()


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def seconds_since(moment: str) -> float:
    from datetime import datetime

    try:
        return time.time() - datetime.fromisoformat(moment).timestamp()
    except ValueError:
        return 0


def encode(record: Record) -> bytes:
    fields = record._asdict()
    fields["admin"] = fields.pop("worktree_id")
    return formats.dump(fields, VERSION) + b"\n"


def decode(content: bytes, source: str) -> Record:
    """Raises Unreadable or TooNew."""
    record = formats.load(Record, content, source, VERSION, _upgraded)
    if not _is_sound(record):
        raise Unreadable(source)
    # A folder may have been renamed to another spelling of itself, and is then the same place.
    path, store, repo = map(files.as_stored, (record.path, record.store, record.repo))
    return record._replace(path=path, store=store, repo=repo)


def _is_sound(record: Record) -> bool:
    if record.lease and (not record.lease.id or ":" in record.lease.id):  # the id is also a tag
        return False
    # These paths are deleted from, so they must lead nowhere unexpected.
    steps = {step for path in record.seeds for step in path.split("/")}
    if steps & {"", "..", ".git"} or not all(path.startswith("/") for path in (record.path, record.store)):
        return False
    return "\0" not in "".join((record.path, record.store, record.worktree_id, record.repo, *record.seeds))


def _upgraded(fields: Fields, version: int) -> Fields:
    fields["worktree_id"] = fields.pop("admin")
    lease = fields["lease"] = fields.get("lease") and upgraded_lease(fields["lease"])
    if version < 2:
        fields["outdated"] = True
    if lease and version < 2:
        _note_declared_holders(lease)
    if lease and version < 3:
        _note_beginning(lease["task"], fields)
    return fields


def upgraded_lease(lease: Fields) -> Fields:
    """Until release 0.3.0, the fields of the task and the agent stood among the lease's."""
    if not isinstance(lease.get("task", ""), str):
        return lease
    task = {name: lease.pop(name) for name in TaskRecord._fields if name in lease}
    agent = {new: lease.pop(old) for old, new in _AGENT_FIELDS.items() if old in lease}
    return {**lease, "task": {**task, "name": lease.get("task", "")}, "agent": agent}


def _note_declared_holders(lease: Fields) -> None:
    """Version 1 did not say how a holder was named. Those that are neither of these had been named by pid."""
    if lease.get("process") and not (lease.get("supervised") or lease["holder"].startswith("claude-code:")):
        lease["declared"] = [Identity(*each).pid for each in (lease["process"], *lease.get("sharers", ()))]


def _note_beginning(task: Fields, record: Fields) -> None:
    """Version 2 counted the commit that a task was started from as its own."""
    start, base_commit = record.get("start", ""), record.get("base_commit", "")
    given = start if start != base_commit else ""
    if task.get("own_commit") == given and not record.get("intent"):
        task["own_commit"] = ""
    task.update(begins=[base_commit] if base_commit else [], given=given, checked="")
