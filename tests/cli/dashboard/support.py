"""Driving the screen with Textual's pilot, on real tasks."""

import asyncio
import functools
import os
import time
from contextlib import asynccontextmanager

from textual import events

from treeward.cli.dashboard import actions, fleet
from treeward.cli.dashboard.app import HASTE, Dashboard
from treeward.cli.dashboard.journal import Journal
from treeward.pool import activity, operations
from treeward.process import identity


def piloted(test):
    """Runs an async test."""
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


def report(path, state, message=""):
    """As an agent's hook would, with this process as the agent."""
    said = activity.Activity("claude-code", "session", identity.identify(os.getpid()), state)
    said.message = message
    activity.write(str(path.parent), "agent", said)


class Watcher:
    def __init__(self, pilot):
        self.pilot, self.press, self.rings = pilot, pilot.press, 0
        pilot.app.bell = self._ring

    def _ring(self):
        self.rings += 1

    def strips(self):
        return self.pilot.app.screen._compositor.render_strips()

    def lines(self):
        return [strip.text.rstrip() for strip in self.strips()]

    def text(self):
        return "\n".join(self.lines())

    def row_of(self, name):
        return next(number for number, line in enumerate(self.lines()) if name in line.split()[:3])

    def chosen(self):
        return next((line.replace("└", "").split()[1] for line in self.lines() if line.startswith("▶")), None)

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.text()
            await asyncio.sleep(0.03)

    async def shows(self, words):
        await self.until(lambda: words in self.text())

    async def type(self, *entries):
        for entry in entries:
            if entry:
                self.pilot.app.post_message(events.Paste(entry))
            await self.press("enter")

    async def agree(self, key=None):
        """As a person does, who reads the question first."""
        await self.press(*filter(None, [key]), f"wait:{HASTE * 1100}", "y")


@asynccontextmanager
async def watching(size=(80, 24), *, everywhere=False):
    def open_pools(notify):
        return (
            operations.all_pools(None, notify) if everywhere else [operations.SlotPool.at(".", None, notify)]
        )

    watched, journal = fleet.Fleet(open_pools), Journal()
    try:
        async with Dashboard(watched, journal, actions.TREEWARD).run_test(size=size) as pilot:
            watcher = Watcher(pilot)
            await watcher.until(
                lambda: "q quit" in watcher.text() and "Reading the tasks" not in watcher.text()
            )
            await pilot.pause()
            yield watcher
    finally:
        watched.close()
        for command in journal.running():
            command.wait()
