import pytest

pytest.register_assert_rewrite("tests.faults.invariants", "tests.faults.oracle", "tests.faults.tasks")


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.stats.get("passed", [])
    totals = {}
    for name, value in (pair for report in reports for pair in report.user_properties):
        if name in ("interruptions", "power cuts", "cycles", "kills", "histories"):
            totals[name] = totals.get(name, 0) + value
    if totals:
        terminalreporter.write_line("survived: " + ", ".join(f"{n} {name}" for name, n in totals.items()))
