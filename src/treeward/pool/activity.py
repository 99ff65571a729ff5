"""What the agents in a slot are doing, as their hooks report it. A hook loads this, so it imports little.

Each session and each subagent has one small file beside the slot's record. A new lease starts with none.
"""

import json
import os
import time
from enum import StrEnum

from treeward import files
from treeward.pool import bell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any


class State(StrEnum):
    """An agent's. The words are stored and printed."""

    WORKING = "working"
    WAITING = "waiting"  # for an answer from its user
    IDLE = "idle"  # its turn has ended
    STOPPED = "stopped"
    UNKNOWN = "unknown"  # it runs, and what was stored says no more


WORKING = State.WORKING
WAITING = State.WAITING
IDLE = State.IDLE
STOPPED = State.STOPPED

_STORED_TYPES: dict[str, type] = {
    **dict.fromkeys(("host", "session", "state", "directory"), str),
    **dict.fromkeys(("transcript", "status_file", "message"), str),
    **dict.fromkeys(("subagent", "shared", "failed", "cancelled", "paused", "listens"), bool),
    **dict.fromkeys(("process", "terminals", "prompts", "doubtful"), list),
    "variables": dict,
    "question": int,
    "time": float,
}


class Status:
    """An agent's state, and what it has to say in that state."""

    def __init__(
        self, state: State, message: str = "", failed: bool = False, cancelled: bool = False
    ) -> None:
        self.state, self.message, self.failed, self.cancelled = state, message, failed, cancelled

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Status) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"Status{tuple(vars(self).values())}"


class Activity:
    """`process` is the agent's identity, which shows whether it still lives. `time` is seconds since 1970."""

    directory = ""  # where the session began
    transcript = ""  # the file in which the host saves the conversation
    status_file = ""  # one in which the host keeps its own state
    subagent = False  # another agent started it, so its conversation is not the task's
    shared = False  # `process` is a daemon that serves other sessions too
    terminals: "Sequence[Sequence[Any]]" = ()  # the processes through which its user talks to that daemon
    question = 0  # tells apart the call that it waits for
    message = ""  # its question, its last answer, or the error that ended its turn
    failed = False
    cancelled = False  # its user interrupted its last turn, or ended that by refusing a call
    prompts: "Sequence[Sequence[Any]]" = ()  # the last few: when, a checksum, and whether its turn has ended
    paused = False  # it takes prompts, but waits for work that it has put in the background
    doubtful: "Sequence[str]" = ()  # those commands, if they may all be servers
    listens = False  # for messages, in files beside this one
    variables: "Mapping[str, str] | None" = None  # those that say where the host keeps its files; "" if unset

    def __init__(self, host: str, session: str, process: "Sequence[Any]", state: State) -> None:
        self.host = host
        self.session = session  # "" until there is a conversation to resume
        self.process = process
        self.state = state
        self.time = time.time()

    @property
    def pid(self) -> int:
        return int(self.process[3])

    @property
    def start(self) -> int:
        return int(self.process[4])

    def status(self) -> Status:
        """What was last reported, and what the host's own files add, since some changes fire no hook."""
        reported = (
            Status(WORKING)
            if self.state == WORKING
            else Status(self.state, self.message, self.failed, self.cancelled)
        )
        if not (self.status_file or self.transcript):
            return reported
        from treeward.pool import unreported

        return unreported.correct(self, reported)

    def current_state(self) -> State:
        return self.status().state


def directory(slot: str) -> str:
    return f"{slot}/treeward-agents"


def name(host: str, pid: int, session: str, subagent: str = "") -> str:
    """A file's name. A subagent's is its session's, a plus sign, and more."""
    ids = ("".join(filter(str.isalnum, each))[-40:] for each in (session, subagent))
    return f"{host}-{pid}-{'+'.join(ids).removesuffix('+')}"


def write(slot: str, name: str, activity: Activity) -> None:
    """It is not synced, which would slow every hook. A power cut can cost only the latest report."""
    from treeward.process import identity

    if activity.state != STOPPED and identity.is_in_container(activity.process):
        from treeward.pool import lives

        lives.keep(slot, activity.process)
    os.makedirs(directory(slot), exist_ok=True)
    content = json.dumps(vars(activity)).encode()
    files.replace_file(f"{directory(slot)}/{name}.json", content, 0o600, synced=False)
    bell.ring(slot)


def read_one(slot: str, name: str) -> Activity | None:
    """None if it is missing or damaged. A field that is unknown, or of the wrong type, is left out."""
    try:
        stored = json.loads(files.read_bytes(f"{directory(slot)}/{name}.json") or b"")
        fields = {
            key: value for key, value in stored.items() if isinstance(value, _STORED_TYPES.get(key, ()))
        }
    except (OSError, ValueError, AttributeError, RecursionError):
        return None
    word = str(fields.pop("state", ""))
    found = Activity("", "", [], State(word) if word in tuple(State) else State.UNKNOWN)
    vars(found).update(fields)
    found.prompts = [each for each in found.prompts if _has_types(each, float, int, bool)]
    return found if all(map(_is_identity, [found.process, *found.terminals])) else None


def _is_identity(value: object) -> bool:
    return _has_types(value, str, str, str, int, int)


def _has_types(value: object, *types: type) -> bool:
    return isinstance(value, list) and tuple(map(type, value)) == types


def read(slot: str) -> list[Activity]:
    """Oldest first."""
    names = (each[:-5] for each in files.names_in(directory(slot)) if each.endswith(".json"))
    return sorted(filter(None, (read_one(slot, each) for each in names)), key=lambda each: each.time)


def latest(slot: str) -> Activity | None:
    """The task's own agent: the newest that lives, or else the newest."""
    own = [each for each in reversed(read(slot)) if not each.subagent]
    return next((each for each in own if not has_ended(slot, each)), own[0] if own else None)


def has_ended(slot: str, activity: Activity) -> bool:
    """Whether its session has stopped, or its process is provably dead."""
    from treeward.pool import lives
    from treeward.process import identity

    proofs = lives.directory(slot)
    return activity.state == STOPPED or identity.liveness(activity.process, proofs) == identity.GONE


def forget(slot: str) -> None:
    for name in files.names_in(directory(slot)):
        files.remove_file(f"{directory(slot)}/{name}")
    if os.path.isdir(directory(slot)):
        os.rmdir(directory(slot))
    bell.forget(slot)
