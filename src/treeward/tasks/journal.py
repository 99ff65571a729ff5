"""What has become of this clone's tasks: which have landed, been merged, been returned or been renamed.

A task's record goes when it ends, and other tasks may still stand on its branch or on its commits.
"""

from enum import StrEnum
from typing import NamedTuple

from treeward import files, locks
from treeward.pool import formats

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
    begins: list[str] = []  # noqa: RUF012 - this and the next two are as in its record
    given: str = ""
    own_commit: str = ""
    pushed: str = ""  # its commit on the remote
    base_tip: str = ""  # the commit of the base that had its work
    onto: str = ""  # the one that it landed on
    number: int = 0
    had_pushed: bool = False  # the task has had `pushed`, which is therefore not a stranger's

    @property
    def is_done(self) -> bool:
        return self.fate in (Fate.LANDED, Fate.MERGED)


class _Journal(NamedTuple):
    events: list[Event]


def read(store: str) -> list[Event]:
    """Oldest first."""
    source = _file(store)
    content = files.read_bytes(source)
    if content is None:
        return []
    try:
        return formats.load(_Journal, content, source, VERSION).events
    except formats.Unreadable:
        raise formats.Unreadable(source, ". It says which tasks have ended; move it away to go on") from None


def latest(store: str) -> int:
    return max((event.number for event in read(store)), default=0)


def add(store: str, event: Event) -> None:
    lock = locks.wait_for_lock(f"{store}/treeward-tasks.turn", float("inf"))
    assert lock
    with lock:
        events = read(store)
        events.append(event._replace(number=events[-1].number + 1 if events else 1))
        files.replace_file(_file(store), formats.dump(_Journal(events[-LIMIT:]), VERSION))


def _file(store: str) -> str:
    return f"{store}/treeward-tasks.json"
