"""`list --watch`."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from treeward import text
from treeward.cli import output
from treeward.cli.render import task_rows, task_table
from treeward.cli.render.screen import Screen
from treeward.cli.render.task_rows import Listing
from treeward.errors import TreewardError

Notify = Callable[[str], None]
Look = Callable[[Notify], list[Listing]]

_SHORTEST_PAUSE = 1.0
_PAUSE_PER_CPU_SECOND = 19  # so that refreshing takes a twentieth of a core
_TICK = 0.5
_NEWS_SECONDS = 30


class _Refresh(NamedTuple):
    listings: list[Listing]
    notices: list[str]
    error: str
    cpu_seconds: float


def run(look: Look, questions: Callable[[], object]) -> None:
    """`look` is slow. `questions` is quick, and when its answer changes the next look starts at once."""
    view = _View()
    # In a thread, a slow look holds up neither the keys nor a resize. Leaving waits for it to finish.
    with ThreadPoolExecutor(1) as thread, Screen() as screen, suppress(KeyboardInterrupt, EOFError):
        pending: Future[_Refresh] | None = None
        due, asked = 0.0, None
        while True:
            if pending and pending.done():
                refresh, pending = pending.result(), None
                due = time.monotonic() + max(_SHORTEST_PAUSE, refresh.cpu_seconds * _PAUSE_PER_CPU_SECOND)
                if view.update(refresh):
                    screen.ring()
            if not pending and ((now := questions()) != asked or time.monotonic() >= due):
                asked, pending = now, thread.submit(_refresh, look)
                pending.add_done_callback(lambda _: screen.wake())
            screen.draw(view.frame(*os.get_terminal_size(1)))
            keys = screen.keys(_TICK).lower()
            if b"q" in keys:
                break
            if b"r" in keys:
                due = 0
    for notice in view.news:  # such as a rescue's id, which must not vanish with the screen
        output.say(notice)


def _refresh(look: Look) -> _Refresh:
    before, error = sum(os.times()[:4]), ""
    notices: list[str] = []
    try:
        listings = look(notices.append)
    except (TreewardError, OSError) as failure:
        listings, error = [], text.failure(failure)
    return _Refresh(listings, list(dict.fromkeys(notices)), error, sum(os.times()[:4]) - before)


class _View:
    def __init__(self) -> None:
        self.news: dict[str, float] = {}  # notices that were given only once, and when
        self._last: _Refresh | None = None
        self._waiting: dict[str, set[str]] = {}

    def update(self, refresh: _Refresh) -> bool:
        """Whether a task has started to need the user."""
        for notice in refresh.notices:
            if self._last and notice in self._last.notices:
                self.news.pop(notice, None)
            else:
                self.news[notice] = time.monotonic()
        started = False
        for listing in refresh.listings:
            if not listing.error:
                waiting = {task.name for task in listing.tasks if task_rows.needs_you(task)}
                started |= bool(waiting - self._waiting.get(listing.repository, set()))
                self._waiting[listing.repository] = waiting
        first, self._last = self._last is None, refresh
        return started and not first

    def frame(self, width: int, height: int) -> list[str]:
        console = Console(highlight=False, width=width or 80, height=height or 24)
        notices = self._notices(console)[-max(console.height // 4, 1) :]
        room = max(console.height - len(notices) - 1, 1)
        body, footer = self._body(console, room)
        lines = [*body, *[Text()] * (room - len(body)), *notices, Text(footer, "dim")]
        with console.capture() as captured:
            for line in lines[: console.height]:
                console.print(line, no_wrap=True, overflow="crop")
        return captured.get().split("\n")[:-1]

    def _notices(self, console: Console) -> list[Text]:
        recent = [notice for notice, when in self.news.items() if time.monotonic() - when < _NEWS_SECONDS]
        notices = dict.fromkeys([*(self._last.notices if self._last else []), *recent])
        return [line for notice in notices for line in task_table.wrapped(console, notice, "")]

    def _body(self, console: Console, room: int) -> tuple[list[Text], str]:
        """The notes below the tasks give way before any task does."""
        keys = "q quit  r refresh"
        if self._last is None:
            return [Text("Reading the tasks...", "dim")], keys
        if self._last.error:
            return task_table.wrapped(console, self._last.error, "red")[:room], keys
        listings = [each for each in self._last.listings if each.tasks or each.error]
        if not listings:
            return task_table.wrapped(console, task_rows.NO_TASKS, "")[:room], keys
        for notes in (task_table.NOTES, 1, 0):
            if len(lines := task_table.lines(console, listings, notes)) <= room:
                break
        if not notes and any(task.conflicts for each in listings for task in each.tasks):
            keys += "  ! has conflicts"
        if len(lines) > room:
            keys = f"{text.count(len(lines) - room, 'more line')} below  {keys}"
        return lines[:room], keys
