"""A pytest plugin with which one run leaves out tests that another has listed, such as those that passed.

Passes are noted rather than skips, so a test that the first run never saw is not lost.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--note-passes", metavar="FILE", help="list the tests that pass in FILE")
    parser.addoption("--omit", metavar="FILE", help="leave out the tests listed in FILE")


def pytest_terminal_summary(terminalreporter, config):
    if (path := config.option.note_passes) and not hasattr(config, "workerinput"):
        Path(path).write_text(
            "".join(f"{each.nodeid}\n" for each in terminalreporter.stats.get("passed", ()))
        )


def pytest_collection_modifyitems(config, items):
    if path := config.option.omit:
        listed = set(Path(path).read_text().split("\n"))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in listed])
        items[:] = [item for item in items if item.nodeid not in listed]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.skipped and collector.config.option.omit:
        report.outcome, report.longrepr = "failed", f"a whole file was skipped: {report.longrepr}"
    return report
