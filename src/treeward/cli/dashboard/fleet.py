"""Keeping the listings up to date at little cost.

A whole look runs git in each task, so it is seldom taken. What the agents are doing is in a few small files,
which are read again as soon as their folder has changed.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from treeward import files, threads
from treeward.cli.dashboard import looks
from treeward.cli.dashboard.looks import Look, Notify, Opener
from treeward.cli.render.task_rows import Listing
from treeward.errors import TreewardError
from treeward.pool import activity
from treeward.pool.operations import SlotPool
from treeward.tasks import listing
from treeward.tasks.listing import TaskStatus
from treeward.tasks.pull_requests.watching import Refresher

Key = tuple[str, str]
_TICK = 0.15
_SHORTEST_PAUSE = 1.0
# Seconds of rest for each second of processor time that a look has taken.
_REST_WHEN_IDLE, _REST_WHEN_CHANGED = 250, 10
_AGENTS_FIELDS = ("state", "agent", "active_at", "background", "outcome", "exit_status", "message", "unread")


def key_of(task: TaskStatus) -> Key:
    """It outlasts renaming, and a later task of the same name has another."""
    return task.repository, task.id or task.name


class Fleet:
    def __init__(self, open_pools: Opener, begun: Callable[[], Look | None] = lambda: None) -> None:
        """Starts looking at once. `begun` gives the first look, if that is under way already.

        A pool remembers what it has learnt, so each look opens them afresh.
        """
        self.pools: list[SlotPool] = []
        self._opener, self._begun, self._refresher = open_pools, [begun], Refresher()
        self._publish: Callable[[Look], object] = lambda look: None
        self._look: Look | None = None
        self._glances: dict[Key, TaskStatus] = {}  # what has been seen since the last look began
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._is_wanted, self._has_changed, self._is_closed = True, False, False
        self._looking = threads.Job(self._keep_looking)

    def report_to(self, publish: Callable[[Look], object]) -> None:
        """It is called in other threads."""
        with self._lock:
            self._publish = publish
            self._report()
        threads.Job(self._keep_glancing)

    def refresh(self) -> None:
        self._is_wanted = True
        self._wake.set()

    def close(self) -> None:
        """A look may be ending a merged task, so it gets to finish."""
        self._is_closed, self._publish = True, lambda look: None
        self._wake.set()
        self._looking.result()

    def pool_of(self, task: TaskStatus) -> SlotPool:
        for pool in self.pools:
            if task.repository == (pool.repo or pool.store):
                return pool.reopened(lambda notice: None)
        raise TreewardError("its repository is no longer listed")

    def _keep_looking(self) -> None:
        ended, cost = 0.0, 0.0
        while not self._is_closed:
            rest = _REST_WHEN_CHANGED if self._has_changed else _REST_WHEN_IDLE
            remaining = ended + max(_SHORTEST_PAUSE, cost * rest) - time.monotonic()
            if remaining > 0 and not self._is_wanted:
                self._wake.wait(remaining)
                self._wake.clear()
                continue
            self._is_wanted = self._has_changed = False
            before = sum(os.times()[:4])
            self._take_look()
            ended, cost = time.monotonic(), min(sum(os.times()[:4]) - before, 1)

    def _take_look(self) -> None:
        earlier = dict(self._glances)
        listings, notices = self._first_look() or looks.take(self._open)
        notices += self._refresher.keep_up(self.pools)
        with self._lock:
            self._glances = {key: each for key, each in self._glances.items() if earlier.get(key) is not each}
            self._look = Look(listings, list(dict.fromkeys(notices)))
            self._report()

    def _first_look(self) -> Look | None:
        if not self._begun:
            return None
        with suppress(TreewardError, OSError):  # the look says what is wrong
            self._open(lambda notice: None)
        return self._begun.pop()()

    def _open(self, notify: Notify) -> list[SlotPool]:
        self.pools = self._opener(notify)
        return self.pools

    def _keep_glancing(self) -> None:
        marks: dict[str, object] = {}
        recent: set[str] = set()
        rounds, due = self._refresher.changes, 0.0
        while not self._is_closed:
            time.sleep(_TICK)
            now = {place: mark for pool in self.pools for place, mark in _marks(pool).items()}
            changed = {place for place in now if marks.get(place) != now[place]}
            # A second change within one tick of the filesystem's clock leaves no mark.
            places, recent, marks = changed | recent, changed, now
            if is_due := time.monotonic() > due:  # an agent's death, or its user's Esc, writes nothing
                places |= {
                    os.path.dirname(each.path) for each in self._tasks() if _may_change(each) and each.path
                }
                self._refresher.keep_up(self.pools)
            before = time.thread_time()
            if places:
                self._glance(places)
            if is_due:
                due = time.monotonic() + max(
                    _SHORTEST_PAUSE, (time.thread_time() - before) * _REST_WHEN_IDLE * 2
                )
            if rounds != self._refresher.changes:
                rounds = self._refresher.changes
                self.refresh()

    def _glance(self, places: set[str]) -> None:
        known = {key_of(each): each for each in self._tasks()}
        seen: dict[Key, TaskStatus] = {}
        for pool in self.pools:
            with suppress(TreewardError, OSError):  # the next look says what is wrong
                seen |= {key_of(each): each for each in listing.at_a_glance(pool, places)}
        present = {key for key, each in known.items() if each.path and os.path.dirname(each.path) in places}
        if self._look and {key: each.name for key, each in seen.items() if each.id} != {
            key: known[key].name for key in present if known[key].id
        }:
            self.refresh()
        news = {
            key: each
            for key, each in seen.items()
            if key not in known or _overlaid(known[key], each) != known[key]
        }
        if news:
            with self._lock:
                self._glances |= news
                self._report()
            self._has_changed = True
            self._wake.set()

    def _tasks(self) -> list[TaskStatus]:
        return [task for each in self._current() for task in each.tasks]

    def _current(self) -> list[Listing]:
        return [
            each._replace(
                tasks=[_overlaid(task, self._glances.get(key_of(task), task)) for task in each.tasks]
            )
            for each in (self._look.listings if self._look else [])
        ]

    def _report(self) -> None:
        if self._look:
            self._publish(self._look._replace(listings=self._current()))


def _overlaid(task: TaskStatus, glance: TaskStatus) -> TaskStatus:
    return task._replace(**{field: getattr(glance, field) for field in _AGENTS_FIELDS})


def _may_change(task: TaskStatus) -> bool:
    return task.state != activity.STOPPED


def _marks(pool: SlotPool) -> dict[str, object]:
    """Records and reports are replaced by renaming, which changes the time of their folder."""
    found: dict[str, object] = {}
    with suppress(OSError):
        for slot in (f"{pool.directory}/{name}" for name in files.names_in(pool.directory) if name.isdigit()):
            found[slot] = (_time_of(slot), _time_of(activity.directory(slot)))
    return found


def _time_of(directory: str) -> int:
    try:
        return os.stat(directory).st_mtime_ns
    except OSError:
        return 0
