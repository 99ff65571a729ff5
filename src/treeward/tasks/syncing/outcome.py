"""What has come of syncing a task."""

from enum import StrEnum, auto
from typing import NamedTuple

from treeward.tasks.refusals import NotLanded


class Outcome(StrEnum):
    SYNCED = auto()
    CURRENT = auto()  # it lacked no commit
    MERGED = auto()  # its base has its work, so it has ended or is about to
    # With the rest, the task is as it was.
    WORKING = auto()
    PARKED = auto()
    CONFLICT = auto()
    REFUSED = auto()
    FAILED = auto()


class Synced(NamedTuple):
    name: str
    outcome: Outcome
    base: str = ""
    previous: str = ""  # the commit that it was at
    commit: str = ""  # the one that it is at now
    pulled: int = 0  # the base's commits that it has gained
    taken: int = 0  # commits that others had pushed to its branch
    withdrawn: tuple[str, ...] = ()  # those that a force-push had taken off it, and that it no longer has
    uncommitted: bool = False  # such work came along
    prepared: bool = False  # steps ran
    seeds: tuple[str, ...] = ()  # those that were refreshed
    reason: str = ""  # why it was not synced, or else why it is not fully set up
    paths: tuple[str, ...] = ()
    fix: str = ""  # what to ask of its agent
    advice: str = ""  # for the user
    asked: bool = False  # `fix` was sent to its agent

    @property
    def is_done(self) -> bool:
        return self.outcome in (Outcome.SYNCED, Outcome.CURRENT, Outcome.MERGED)


class Conflicts(NotLanded):
    pass
