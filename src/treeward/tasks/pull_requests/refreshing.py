"""Fetching, and asking GitHub about every task's request. A failure is one line, and stops no listing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from treeward import text
from treeward.errors import TreewardError
from treeward.pool import holders
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.tasks import park
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Lineage
from treeward.tasks.pull_requests import gh, last_seen, matching
from treeward.tasks.pull_requests.github import Found, GitHub, Wanted
from treeward.tasks.pull_requests.last_seen import Entry, Seen
from treeward.tasks.pull_requests.places import Places
from treeward.tasks.pull_requests.replacing import Past
from treeward.tasks.task import Task


def refresh(pool: SlotPool) -> None:
    with _tolerated(pool, "Pull requests were not refreshed: "):
        if every := [each for each in tasks.every(pool) if each.lease.task]:
            _refresh(pool, Places(pool), every)


def _refresh(pool: SlotPool, places: Places, every: list[Task | Parked]) -> None:
    asked = []
    with _tolerated(pool, ""):
        places.fetch(pool.remote)
    for task in every:
        with suppress(TreewardError):  # the listing says what is wrong with it
            asked.append((task, places.entry(tasks.line_of(task))))
    for remote in sorted({places.remote, *(entry.remote for _, entry in asked)} - {pool.remote}):
        with _tolerated(pool, f"fetch failed from {text.printable(remote)}: "):
            places.fetch(remote)
    if asked:
        places.require_login()
    if asked and places.github:
        _ask(pool, places, places.github, asked)
    elif not gh.is_installed() and asked and pool.remote and places.repository(pool.remote):
        raise gh.Failed("gh is not installed")


@contextmanager
def _tolerated(pool: SlotPool, lead: str) -> Iterator[None]:
    try:
        yield
    except (TreewardError, OSError) as error:
        pool.notify(lead + text.printable(text.failure(error).partition("\n")[0]))


def _ask(pool: SlotPool, places: Places, github: GitHub, every: list[tuple[Task | Parked, Entry]]) -> None:
    before = last_seen.read(pool.store)
    if before.limited_until > time.time():  # GitHub may ban a client that goes on asking
        raise gh.RateLimited(before.limited_until)
    asked = [(task, entry, wanted) for task, entry in every if (wanted := places.wanted(entry))]
    try:
        answers = github.find([wanted for _, _, wanted in asked]) if asked else []
    except gh.RateLimited as error:
        last_seen.change(pool.store, partial(Seen._replace, limited_until=error.until))
        raise
    history, news, requests = Lineage(pool), {}, []
    for (task, entry, wanted), answer in zip(asked, answers, strict=True):
        with _tolerated(pool, f"The request of {text.printable(task.name)} was not refreshed: "):
            found = _request(pool, places, history, task, entry, wanted, answer)
            if found or entry.request:
                entry = entry._replace(repository=str(github.repository), request=found and found.request)
                news[task.lease.task_id] = entry
            if found and found.request.state == "merged" and entry.merged != found.commit:
                places.obtain(found)
                news[task.lease.task_id] = entry._replace(merged=found.commit, merged_at=found.closed_at)
            if found:
                requests.append((task, found))

    def with_news(seen: Seen) -> Seen:
        # What `pr` has written meanwhile is newer.
        fresh = {key: each for key, each in news.items() if seen.tasks.get(key) == before.tasks.get(key)}
        return Seen(seen.tasks | fresh)

    if news:
        last_seen.change(pool.store, with_news)
    for task, found in requests:  # only now is it known which parents have been merged
        with _tolerated(pool, f"The request of {text.printable(task.name)} was not refreshed: "):
            _retarget(pool, places, history, task, found)


def _request(
    pool: SlotPool,
    places: Places,
    history: Lineage,
    task: Task | Parked,
    entry: Entry,
    wanted: Wanted,
    answer: list[Found],
) -> Found | None:
    def is_related(commit: str) -> bool:
        line = history.followed(tasks.line_of(task))
        head = park.head_of(pool, task) if isinstance(task, Parked) else pool.branches.head_of(line.path)
        past = Past(pool, places.publisher, history, line, entry, history.own(line, head))
        return past.shares_work_with(commit)

    return matching.request_of(tasks.line_of(task), wanted, answer, is_related)


def _retarget(pool: SlotPool, places: Places, history: Lineage, task: Task | Parked, found: Found) -> None:
    """GitHub does this only if the parent's branch is deleted. Otherwise the child would merge into that."""
    line = history.followed(tasks.line_of(task))
    target = matching.target_of(places, history, line, past_merged=True)
    # The guard lets an agent list in plan mode, where it must change nothing.
    if (
        places.github
        and matching.has_lost_its_parent(pool, places, history, found, target)
        and not holders.asking_sessions()
    ):
        places.github.edit(found, base=target)
        name, old, new = map(text.printable, (task.name, found.base, target))
        pool.notify(f"The request of {name} now targets {new}, since {old} has been merged.")
