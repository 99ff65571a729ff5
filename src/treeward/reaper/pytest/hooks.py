"""The hooks that `pytest --reap` turns on."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import Any

import pytest

from treeward.process.entry import Process
from treeward.reaper import leaks
from treeward.reaper.pytest import scopes, watchdog


class Reaper:
    def __init__(self, config: pytest.Config, failing: bool) -> None:
        self._failing = failing
        self._grace = _grace(config)
        self._spare: list[str] = config.getini("reap_spare")
        self._fixtures: dict[pytest.FixtureDef[Any], int] = {}
        self._ended: list[tuple[int, str]] = []  # scopes to clear, and who to blame for each
        self._unchecked = False  # whether a test has ended while the process table was hidden
        self._unreported: list[str] = []
        self._summary: list[str] = []

        # An xdist worker on the controller's machine joins its run, and so shares its watchdog.
        worker = getattr(config, "workerinput", {})
        joins = "treeward_run" in worker and scopes.is_inside(worker["treeward_run"])
        self._run: int = worker["treeward_run"] if joins else scopes.new_run()
        self._workers = 0
        self._watchdog = None if joins else watchdog.start(self._run, self._grace, self._spare)
        self._scopes = scopes.Scopes(self._run, worker["treeward_worker"] if joins else 0)
        config.add_cleanup(self._finish)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._workers += 1
        node.workerinput.update(treeward_run=self._run, treeward_worker=self._workers)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._scopes.switch(scopes.SESSION if item.get_closest_marker("reap_later") else scopes.TEST)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        self._clear_ended()  # the same fixture's last parameter may have left a server on the port
        outer = self._scopes.current
        self._fixtures[fixturedef] = self._scopes.open()
        self._scopes.switch(self._fixtures[fixturedef])
        try:
            return (yield)
        finally:
            self._scopes.switch(outer)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if fixturedef in self._fixtures:
            self._ended.append(
                (self._fixtures.pop(fixturedef), f"{fixturedef.scope} fixture {fixturedef.argname}")
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        finally:
            self._ended.append((scopes.TEST, item.nodeid))
            self._clear_ended()
            self._scopes.switch(scopes.SESSION)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown" and self._unreported:
            lines, self._unreported = self._unreported, []
            vars(report)["treeward_leaks"] = lines  # xdist carries a report's attributes to the controller
            if self._failing and not report.failed:
                report.outcome, report.longrepr = "failed", "\n".join(lines)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._summary.extend(getattr(report, "treeward_leaks", ()))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("leaked processes", yellow=True)
            terminalreporter.line("\n".join(self._summary))

    def _clear_ended(self) -> None:
        while self._ended:
            scope, culprit = self._ended.pop(0)
            if not self._scopes.look():
                self._unchecked |= scope == scopes.TEST
                continue  # a later test's check finds its processes, or the session's
            if scope == scopes.TEST and self._unchecked:
                culprit, self._unchecked = f"{culprit} or an earlier test", False
            if self._scopes.had_members(scope):
                self._unreported += self._clear(partial(self._scopes.members, scope), culprit)
            self._scopes.close(scope)

    def _clear(self, find: Callable[[], list[Process]], culprit: str) -> list[str]:
        return [
            f"{culprit} leaked {leak}{' (could not be ended)' if leak.fate == leaks.SURVIVED else ''}"
            for leak in leaks.clear(find, self._grace, self._spare, settle=True)
            if leak.fate != leaks.SPARED
        ]

    def _finish(self) -> None:
        """Runs after every plugin's last hook, because a plugin may stop its own processes there."""
        self._scopes.take_off_label()
        if self._watchdog:
            for line in self._clear(self._scopes.everything, "the session"):
                print(line, file=sys.stderr)
            watchdog.dismiss(self._watchdog)


def _grace(config: pytest.Config) -> float:
    given = config.getini("reap_grace")
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return float(given)
    raise pytest.UsageError(f"reap_grace: expected a number of seconds, not {given!r}")
