"""What has become of this clone's tasks: which have landed, been merged, been returned or been renamed.

A task's record goes when it ends, and other tasks may still stand on its branch or on its commits.
"""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from treeward import files, locks, text
from treeward.pool import record as records

VERSION = 1
LIMIT = 1000


class Fate(StrEnum):
    LANDED = "landed"
    MERGED = "merged"
    RETURNED = "returned"
    RENAMED = "renamed"


class Event(NamedTuple):
    fate: Fate
    branch: str
    base: str  # after a renaming, the branch's new name
    head: str = ""
    begins: Sequence[str] = ()  # this and the next two are as in its lease
    given: str = ""
    own_commit: str = ""
    pushed: str = ""  # its commit on the remote
    base_tip: str = ""  # the commit of the base that had its work
    onto: str = ""  # the one that it landed on
    number: int = 0

    @property
    def is_done(self) -> bool:
        return self.fate in (Fate.LANDED, Fate.MERGED)


def read(store: str) -> list[Event]:
    """Oldest first."""
    source = _file(store)
    content = files.read_bytes(source)
    if content is None:
        return []
    try:
        stored = records.versioned(content, source, VERSION)["events"]
        return [Event(**{**each, "fate": Fate(each["fate"])}) for each in stored]
    except (records.Unreadable, KeyError, TypeError, ValueError):
        raise records.Unreadable(
            f"{text.short_path(source)} is unreadable. It says which tasks have ended; move it away to go on"
        ) from None


def latest(store: str) -> int:
    return max((event.number for event in read(store)), default=0)


def add(store: str, event: Event) -> None:
    lock = locks.wait_for_lock(f"{store}/treeward-tasks.turn", float("inf"))
    assert lock
    with lock:
        events = read(store)
        events.append(event._replace(number=events[-1].number + 1 if events else 1))
        content = {"version": VERSION, "events": [each._asdict() for each in events[-LIMIT:]]}
        files.replace_file(_file(store), json.dumps(content).encode())


def _file(store: str) -> str:
    return f"{store}/treeward-tasks.json"
