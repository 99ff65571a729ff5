"""What a lease stores for `tasks/`. It is in the slot's record, so that one rename changes both."""

from enum import StrEnum, auto
from typing import NamedTuple


class Life(StrEnum):
    """Where a task stands with its own hooks."""

    RUNNING = ""
    STARTING = auto()  # its task_start has yet to succeed
    ENDED = auto()  # its task_end has run


class TaskRecord(NamedTuple):
    """Every lease has one, since any may become a task."""

    name: str = ""  # no sweep frees a lease that has one, until the base has its commits
    active_at: int = 0  # when its last `run` ended, in seconds since 1970
    # Its place in history:
    begins: list[str] = []  # noqa: RUF012 - its own commits follow these
    on_default: bool = False  # nobody named its base, so that is the default branch
    heard: int = 0  # the journal's last event when it got its base
    given: str = ""  # the commit that it was asked to start from, which is none of its work
    own_commit: str = ""  # the last of its own that it had; during a landing, the commit that is to land
    checked: str = ""  # its commit and the base's, when it was last found not to be merged
    landed: bool = False  # `land` has merged it, so its branch is deleted when it ends
    had: list[str] = []  # noqa: RUF012 - commits that a sync has made, replaced or taken in, newest last
    # What it has outside git:
    project: str = ""  # its Compose project, unless that is the slot's
    shared_project: str = ""  # the Compose project that the main checkout named when it began
    life: Life = Life.RUNNING
    ran: list[str] = []  # noqa: RUF012 - digests of the lines of task_start that have succeeded
    made: dict[str, str] = {}  # noqa: RUF012 - the ignored paths that hooks wrote for it, with their digests

    def __bool__(self) -> bool:
        """Whether the lease is a task's."""
        return bool(self.name)


class AgentRecord(NamedTuple):
    """The agent that `run` last started in a slot."""

    host: str = ""
    since: int = 0  # in seconds since 1970
    directory: str = ""  # relative to the checkout
    continues: bool = False  # that host's newest conversation in this directory is the task's
    entry: str = ""  # the name of its table under [agents], which `resume` uses again
