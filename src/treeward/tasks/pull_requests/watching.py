"""Refreshing for a list that stays open. The network is slow, so no look waits for it."""

import time

from treeward import threads
from treeward.pool.pool import SlotPool
from treeward.tasks.pull_requests import last_seen, refreshing
from treeward.vcs import publishing

PAUSE = 60  # seconds


class Refresher:
    def __init__(self) -> None:
        self.changes = 0  # how many rounds have brought news
        self._job: threads.Job[None] | None = None
        self._due = 0.0
        self._notices: list[str] = []

    def keep_up(self, pools: list[SlotPool]) -> list[str]:
        """Start a round if one is due. Returns at once, with what the last round had to say."""
        if self._job and not self._job.is_alive():
            job, self._job = self._job, None
            job.result()
        if not self._job and time.monotonic() >= self._due:
            chosen = list(pools)
            self._job = threads.Job(lambda: self._round(chosen))
        return self._notices

    def _round(self, pools: list[SlotPool]) -> None:
        notices: list[str] = []
        before = list(map(_state, pools))
        with publishing.unattended():  # a prompt for a password would be drawn over
            for old in pools:
                refreshing.refresh(old.reopened(notices.append))
        has_news = notices != self._notices or list(map(_state, pools)) != before
        self._notices, self._due = notices, time.monotonic() + PAUSE
        self.changes += has_news


def _state(pool: SlotPool) -> object:
    return {key: each._replace(seen_at="") for key, each in last_seen.requests(pool.store).items()}
