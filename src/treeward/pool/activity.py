"""What the agents in a slot are doing, as their hooks report it. A hook loads this, so it imports little.

Each agent process has one small file beside the slot's record. A new lease starts with none.
"""

import json
import os
import time

from treeward import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

WORKING = "working"
WAITING = "waiting"  # for an answer from its user
IDLE = "idle"  # its turn has ended
STOPPED = "stopped"


class Activity:
    """`process` is the agent's identity, which shows whether it still lives. `time` is seconds since 1970."""

    __slots__ = ("host", "process", "session", "state", "time")

    def __init__(self, host: str, session: str, process: "Sequence[Any]", state: str, time: float) -> None:
        self.host = host
        self.session = session
        self.process = process
        self.state = state
        self.time = time

    @property
    def pid(self) -> int:
        return int(self.process[3])


def directory(slot: str) -> str:
    return f"{slot}/treeward-agents"


def note(slot: str, host: str, session: str, process: "Sequence[Any]", state: str) -> None:
    """It need not survive a crash, since the agent would not either."""
    os.makedirs(directory(slot), exist_ok=True)
    path = f"{directory(slot)}/{host}-{process[3]}.json"
    fields = {"host": host, "session": session, "process": process, "state": state, "time": time.time()}
    with open(draft := f"{path}.{os.getpid()}", "w", encoding="ascii") as file:
        json.dump(fields, file)
    os.replace(draft, path)


def read(slot: str) -> list[Activity]:
    """Oldest first."""
    found = []
    for name in files.names_in(directory(slot)):
        try:
            content = files.read_bytes(f"{directory(slot)}/{name}") if name.endswith(".json") else None
            found.append(Activity(**json.loads(content or b"")))
        except (ValueError, TypeError):
            continue
    return sorted(found, key=lambda each: each.time)


def forget(slot: str) -> None:
    for name in files.names_in(directory(slot)):
        files.remove_file(f"{directory(slot)}/{name}")
    if os.path.isdir(directory(slot)):
        os.rmdir(directory(slot))
