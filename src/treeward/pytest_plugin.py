"""The pytest plugin. Every pytest run loads this, so it only declares options until one is used."""

from __future__ import annotations

import pytest

from treeward.errors import TreewardError


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("treeward", "ending leaked processes")
    for name, summary in (
        ("reap", "name and end the processes that each test leaves running"),
        ("reap_fail_on_leak", "as --reap, and fail a test that leaves a process running"),
    ):
        group.addoption(f"--{name.replace('_', '-')}", action="store_true", help=summary)
        parser.addini(name, summary, type="bool", default=False)
    parser.addini("reap_grace", "seconds between TERM and KILL", default="2")
    parser.addini("reap_spare", "names of programs to leave running, one to a line", type="linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "reap_later: let this test's processes live until the session ends")
    failing = config.getoption("reap_fail_on_leak") or config.getini("reap_fail_on_leak")
    if failing or config.getoption("reap") or config.getini("reap"):
        from treeward.reaper.pytest.hooks import Reaper

        try:
            config.pluginmanager.register(Reaper(config, failing), "treeward-reaper")
        except (TreewardError, OSError) as error:
            raise pytest.UsageError(f"--reap: {error}") from None
