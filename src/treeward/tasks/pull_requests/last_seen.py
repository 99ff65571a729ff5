"""What was last seen of each task's pull request. A plain listing reads only this, and never the network.

Losing the file loses no work: the requests are asked for again, and fewer commits may be replaced.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from treeward import files, locks
from treeward.errors import TreewardError
from treeward.pool import formats

VERSION = 1


class PullRequest(NamedTuple):
    number: int
    url: str
    state: str  # open, draft, merged or closed
    checks: str  # passed, failed, pending or ""
    review: str  # approved, changes_requested, required or ""
    seen_at: str

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "draft")

    @property
    def needs_you(self) -> bool:
        return self.is_open and (self.checks == "failed" or self.review == "changes_requested")


class Entry(NamedTuple):
    branch: str = ""  # the local one, of which the rest speaks
    remote: str = ""  # where that is pushed
    ref: str = ""
    adopted: bool = False  # the request was there before the task
    pushed: str = ""  # the commit that `pr` last pushed
    begins: list[str] = []  # noqa: RUF012 - what the task's own commits followed then
    target: str = ""  # the branch that `pr` last had the request aim at
    link: str = ""  # what the remote offered for opening one
    repository: str = ""  # the one that has the request
    request: PullRequest | None = None
    merged: str = ""  # the last commit that the request had, once it is merged
    merged_at: str = ""


class Seen(NamedTuple):
    tasks: dict[str, Entry]  # by the task's id
    limited_until: int = 0  # GitHub's rate limit, in seconds since 1970


def read(store: str) -> Seen:
    with suppress(TreewardError, OSError):
        if content := files.read_bytes(_file(store)):
            return formats.load(Seen, content, _file(store), VERSION)
    return Seen({})


def requests(store: str) -> dict[str, PullRequest]:
    """By the task's id."""
    return {key: each.request for key, each in read(store).tasks.items() if each.request}


def entry(store: str, task_id: str, branch: str) -> Entry:
    found = read(store).tasks.get(task_id)
    return found if found and found.branch == branch else Entry(branch)


def change(store: str, how: Callable[[Seen], Seen]) -> None:
    lock = locks.wait_for_lock(f"{store}/treeward-requests.turn", float("inf"))
    assert lock
    with lock:
        files.replace_file(_file(store), formats.dump(how(read(store)), VERSION))


def put(store: str, task_id: str, new: Entry, living: Callable[[], Collection[str]]) -> None:
    """Also forgets the tasks that have ended. `living` gives the ids of the others."""

    def with_it(seen: Seen) -> Seen:
        kept = living()
        return seen._replace(
            tasks={key: each for key, each in seen.tasks.items() if key in kept} | {task_id: new}
        )

    change(store, with_it)


def _file(store: str) -> str:
    return f"{store}/treeward-requests.json"
