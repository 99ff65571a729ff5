"""What the agents in a slot are doing, as their hooks report it. A hook loads this, so it imports little.

Each session and each subagent has one small file beside the slot's record. A new lease starts with none.
"""

import json
import os
import time
from enum import StrEnum

from treeward import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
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

_HOSTS_WORDS = {"busy": WORKING, "waiting": WAITING, "idle": IDLE}
_STORED_TYPES: dict[str, type] = {
    **dict.fromkeys(("host", "session", "state", "directory"), str),
    **dict.fromkeys(("transcript", "status_file", "cancel_mark"), str),
    **dict.fromkeys(("subagent", "shared"), bool),
    **dict.fromkeys(("process", "terminals"), list),
    "question": int,
    "time": float,
}


class Activity:
    """`process` is the agent's identity, which shows whether it still lives. `time` is seconds since 1970."""

    directory = ""  # where the session began
    transcript = ""  # the file in which the host saves the conversation
    status_file = ""  # one in which the host keeps its own state
    cancel_mark = ""  # what the transcript says when the user cancels a turn, if that fires no hook
    subagent = False  # another agent started it, so its conversation is not the task's
    shared = False  # `process` is a daemon that serves other sessions too
    terminals: "Sequence[Sequence[Any]]" = ()  # the processes through which its user talks to that daemon
    question = 0  # tells apart the call that it waits for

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

    def current_state(self) -> State:
        """The host's own word if it keeps one, since some changes fire no hook."""
        if self.status_file and self.state != STOPPED:
            try:
                status = json.loads(files.read_bytes(self.status_file) or b"")
                return _HOSTS_WORDS[status["status"]] if status["pid"] == self.pid else self.state
            except (OSError, ValueError, LookupError, TypeError):
                pass
        return IDLE if self.was_cancelled() else self.state

    def was_cancelled(self) -> bool:
        """Whether the transcript, a JSON object to a line, ends with a cancellation since the last report."""
        if not self.cancel_mark or self.state not in (WORKING, WAITING):
            return False
        from datetime import datetime

        try:
            with open(self.transcript, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - 4096))
                lines = [each for each in file.read().splitlines()[-6:] if self.cancel_mark.encode() in each]
            return datetime.fromisoformat(json.loads(lines[-1])["timestamp"]).timestamp() > self.time
        except (OSError, ValueError, LookupError, TypeError):
            return False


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
    files.replace_file(f"{directory(slot)}/{name}.json", json.dumps(vars(activity)).encode(), synced=False)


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
    return found if all(map(_is_identity, [found.process, *found.terminals])) else None


def _is_identity(value: object) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [str, str, str, int, int]


def read(slot: str) -> list[Activity]:
    """Oldest first."""
    names = (each[:-5] for each in files.names_in(directory(slot)) if each.endswith(".json"))
    return sorted(filter(None, (read_one(slot, each) for each in names)), key=lambda each: each.time)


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
