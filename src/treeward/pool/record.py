"""A slot's record: what it is, who holds it, and what is under way."""

import json
import os
import time
from enum import StrEnum, auto
from typing import Any, NamedTuple

from treeward import files, text
from treeward.errors import TreewardError
from treeward.process.identity import Identity

VERSION = 3
_STORED_AS = {"worktree_id": "admin"}
_READ_AS = {key: name for name, key in _STORED_AS.items()}


class Stage(StrEnum):
    """An intent's stage says what the next command must do if this one dies."""

    SAVING = auto()  # nothing is reset yet: put back what was moved
    CREATING = auto()  # never handed out: discard it
    RESETTING = auto()  # all is saved: finish the reset and end the lease
    PREPARING = auto()  # being set up for a holder who never got it: as above
    REMOVING = auto()  # all is saved: finish the removal
    REWRITING = auto()  # git is rebasing, squashing or merging: go back to the intent's commit and branch
    LANDING = auto()  # the result is checked out for the checks: as above, unless the base has it
    KEEPING = auto()  # a hook runs among files that the rescue has copies of: put back what is missing


class Life(StrEnum):
    """Where a task stands with its own hooks."""

    RUNNING = ""
    STARTING = auto()  # its task_start has yet to succeed
    ENDED = auto()  # its task_end has run


class Unreadable(TreewardError):
    pass


class TooNew(TreewardError):
    pass


class LeaseRecord(NamedTuple):
    """A lease."""

    id: str
    holder: str
    since: str
    process: Identity | None = None  # with none, the lease lasts until it is returned
    supervised: bool = False  # the process is treeward's own, running a command under the reaper
    subshell: bool = False
    spare: list[str] = []  # noqa: RUF012 - never changed in place
    recovered: bool = False  # its record was lost, so this stands in for any lease that it had
    sharers: list[Identity] = []  # noqa: RUF012 - earlier holders that still lived when it was resumed
    branch: str = ""  # the one that was asked for, which the holder may since have left
    declared: list[int] = []  # noqa: RUF012 - the holders that were named by pid, and not by being the taker
    finished: bool = False  # its `run` has ended by itself, and work has kept the lease
    asked_by: list[str] = []  # noqa: RUF012 - the id of the agent session that took it, and of any around that
    begins: list[str] = []  # noqa: RUF012 - its own commits follow these
    on_default: bool = False  # nobody named its base, so that is the default branch
    heard: int = 0  # the journal's last event when it got its base
    proofs: str = ""  # the directory of the locks that prove its processes' deaths in any PID namespace
    # The rest is for tasks.
    task: str = ""  # its name. No sweep frees such a lease until the base has its commits.
    agent: str = ""  # the host that `run` last started there
    agent_since: int = 0  # when, in seconds since 1970
    directory: str = ""  # and where, relative to the checkout
    continues: bool = False  # that host's newest conversation in this directory is the task's
    active_at: int = 0  # when its last `run` ended
    given: str = ""  # the commit that it was asked to start from, which is none of its work
    own_commit: str = ""  # the last of its own that it had; during a landing, the commit that is to land
    checked: str = ""  # its commit and the base's, when it was last found not to be merged
    landed: bool = False  # `land` has merged it, so its branch is deleted when it ends
    project: str = ""  # its Compose project, unless that is the slot's
    life: Life = Life.RUNNING
    ran: list[str] = []  # noqa: RUF012 - digests of the lines of task_start that have succeeded
    shared_project: str = ""  # the Compose project that the main checkout named when it began
    made: dict[str, str] = {}  # noqa: RUF012 - the ignored paths that hooks wrote for it, with their digests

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
    onto: str = ""  # the commit of the base that a landing builds on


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
    lease: LeaseRecord | None = None
    intent: Intent | None = None
    recovery_reason: str = ""
    recovery_backup: str = ""
    reclaimed: str = ""  # the id of the last lease, if that ended with its holder's death
    previous: str = ""  # the id of the last lease that has ended here
    project: str = ""  # the Compose project of its leases, if a task has taken the first one along
    outdated: bool = (
        False  # its checkout is as release 0.1.0 or treehouse left it, and has yet to be upgraded
    )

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
    nested = {name: part._asdict() for name in ("lease", "intent") if (part := getattr(record, name))}
    fields = {_STORED_AS.get(name, name): value for name, value in record._asdict().items()}
    return json.dumps({"version": VERSION, **fields, **nested}).encode() + b"\n"


def versioned(content: bytes, source: str, newest: int) -> dict[str, Any]:
    """The JSON object in a stored file, without its version."""
    return _parse(content, source, newest)[1]


def _parse(content: bytes, source: str, newest: int) -> tuple[int, dict[str, Any]]:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        fields = None
    version = fields.pop("version", None) if isinstance(fields, dict) else None
    if not isinstance(fields, dict) or type(version) is not int or version < 1:
        raise Unreadable(f"{text.short_path(source)} is unreadable")
    if version > newest:
        raise TooNew(
            f"{text.short_path(source)} has format version {version}, from a newer treeward; "
            f"this one reads up to version {newest}. Upgrade treeward."
        )
    return version, fields


def decode(content: bytes, source: str) -> Record:
    version, fields = _parse(content, source, VERSION)
    fields = {_READ_AS.get(key, key): value for key, value in fields.items()}
    _require_understood(fields, source)
    try:
        record = Record(**fields)
        lease = None if record.lease is None else LeaseRecord(**fields["lease"])
        intent = None if record.intent is None else Intent(**fields["intent"])
        record = record._replace(
            lease=lease
            and lease._replace(
                process=_identity(lease.process), sharers=_identities(lease.sharers), life=Life(lease.life)
            ),
            intent=intent and intent._replace(stage=Stage(intent.stage), actor=_identity(intent.actor)),
        )
        _check(record)
    except (TypeError, ValueError):
        raise Unreadable(f"{text.short_path(source)} is unreadable") from None
    for migrate in _MIGRATIONS[version - 1 :]:
        record = migrate(record)
    # A folder may have been renamed to another spelling of itself, and is then the same place.
    path, store, repo = map(files.as_stored, (record.path, record.store, record.repo))
    return record._replace(path=path, store=store, repo=repo)


def _from_version_1(record: Record) -> Record:
    lease = record.lease
    # Version 1 did not say how a holder was named. Those that are neither of these had been named by pid.
    if lease and lease.process and not (lease.supervised or lease.holder.startswith("claude-code:")):
        lease = lease._replace(declared=[each.pid for each in lease.processes])
    return record._replace(lease=lease, outdated=True)


def _from_version_2(record: Record) -> Record:
    if not (lease := record.lease):
        return record
    # Version 2 counted the commit that a task was started from as its own.
    given = record.start if record.start != record.base_commit else ""
    own_commit = "" if lease.own_commit == given and not record.intent else lease.own_commit
    begins = [record.base_commit] if record.base_commit else []
    return record._replace(
        lease=lease._replace(begins=begins, given=given, own_commit=own_commit, checked="")
    )


_MIGRATIONS = (_from_version_1, _from_version_2)  # each takes a record one version on


def _require_understood(fields: dict[str, Any], source: str) -> None:
    """A record that says more than we can read is intact, so it must not be taken for a lost one."""
    parts = ((fields, Record), (fields.get("lease"), LeaseRecord), (fields.get("intent"), Intent))
    unknown = [name for part, kind in parts if isinstance(part, dict) for name in part.keys() - kind._fields]
    stage = fields["intent"].get("stage") if isinstance(fields.get("intent"), dict) else None
    unknown += [stage] if isinstance(stage, str) and stage not in list(Stage) else []
    if unknown:
        raise TooNew(
            f"{text.short_path(source)} is from a newer treeward; this one does not know "
            f"{text.some(sorted(unknown))}. Upgrade treeward."
        )


def _identity(stored: Any) -> Any:
    if stored is not None and (list(map(type, stored)) != [str, str, str, int, int] or stored[3] < 1):
        raise ValueError(stored)
    return stored and Identity(*stored)


def _identities(stored: Any) -> list[Identity]:
    if not isinstance(stored, list) or None in stored:
        raise ValueError(stored)
    return list(map(_identity, stored))


def _check(record: Record) -> None:
    for part in filter(None, (record, record.lease, record.intent)):
        for name, kind in type(part).__annotations__.items():
            if kind in (str, int, bool) and type(getattr(part, name)) is not kind:
                raise ValueError(name)
    if not isinstance(record.seeds, dict):
        raise ValueError("seeds")
    if lease := record.lease:
        lists = (lease.spare, lease.asked_by, lease.begins, lease.ran)
        names = all(isinstance(each, list) and all(isinstance(name, str) for name in each) for each in lists)
        typed = names and isinstance(lease.declared, list) and isinstance(lease.made, dict)
        if not typed or not lease.id or ":" in lease.id:  # the id is also a tag
            raise ValueError("lease")
    # These paths are deleted from, so they must lead nowhere unexpected.
    steps = {step for path in record.seeds for step in path.split("/")}
    if steps & {"", "..", ".git"} or not all(path.startswith("/") for path in (record.path, record.store)):
        raise ValueError("path")
    if "\0" in "".join((record.path, record.store, record.worktree_id, record.repo, *record.seeds)):
        raise ValueError("path")
