"""Which of the requests from a branch is its task's, and which branch that should aim at."""

from collections.abc import Callable

from treeward.pool.pool import SlotPool
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.pull_requests import last_seen
from treeward.tasks.pull_requests import places as placing
from treeward.tasks.pull_requests.github import Found, Wanted
from treeward.tasks.pull_requests.places import Places


def request_of(
    line: Line, wanted: Wanted, found: list[Found], is_related: Callable[[str], bool]
) -> Found | None:
    """An open one comes first. One that was closed before the task began is an earlier namesake's."""
    for each in sorted(found, key=lambda each: (not each.request.is_open, -each.request.number)):
        if each.request.number == wanted.number:
            return each
        if (each.request.is_open or each.closed_at > line.lease.since) and is_related(each.commit):
            return each
    return None


def target_of(places: Places, history: Lineage, line: Line, *, past_merged: bool = False) -> str:
    """The base's name on the remote. A request cannot aim at a parent that was pushed to a fork."""
    passed = {line.lease.branch}
    while line.base not in passed and (parent := history.task_on(line.base)):
        entry = places.entry(parent)
        if entry.remote == places.remote and not (past_merged and entry.merged):
            return placing.destination(entry).branch
        passed.add(line.base)
        line = parent
    return line.base


def has_lost_its_parent(pool: SlotPool, places: Places, history: Lineage, found: Found, target: str) -> bool:
    """Whether the request aims at a task's branch whose work the remote's `target` has by now."""
    was_a_task = history.task_on(found.base) or any(each.branch == found.base for each in history.events)
    if found.base in (target, pool.base().name) or not (found.request.is_open and was_a_task):
        return False
    old, new = (pool.branches.tips(name, places.remote).remote for name in (found.base, target))
    # The branch may have been deleted before a reviewer's last push to it was fetched.
    entries = last_seen.read(pool.store).tasks.values()
    merged = [each.merged for each in entries if each.merged and each.branch == found.base]
    return bool(new) and (not old or any(pool.repository.is_merged(each, [new]) for each in [old, *merged]))
