"""The reaper: its start-up, a large teardown, and what it costs while it waits."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measure import Row, against_python, run

LEAKS = 1000
GRACE = 0.5
IDLE_SECONDS = 3


def rows(scratch: Path) -> Iterator[Row]:
    run("treeward", "reap", "--", "true")  # compiles the bytecode
    yield against_python("reap -- true", lambda: run("treeward", "reap", "--", "true"), limit=4)
    yield teardown(scratch / "report.json")
    yield from waiting()


def start(script: str, *flags: object) -> subprocess.Popen[bytes]:
    """The script runs to its end, then waits for stdin to close."""
    argv = ["treeward", "reap", *map(str, flags), "--", "sh", "-c", f"{script}\necho; read _; exit 0"]
    supervisor = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert supervisor.stdout
    supervisor.stdout.readline()
    return supervisor


def teardown(report: Path) -> Row:
    script = f"trap '' TERM; for _ in $(seq {LEAKS}); do sleep 600 & done"
    supervisor = start(script, "--grace", GRACE, "--report", report)
    began = time.perf_counter()
    supervisor.communicate()  # the leaks hold stdout, so this cannot return before they are gone
    took = time.perf_counter() - began
    written = json.loads(report.read_text())
    if len(written["leaks"]) != LEAKS or written["survivors"]:
        raise SystemExit(
            f"{len(written['leaks'])} leaks were found, and {len(written['survivors'])} survived"
        )
    return Row(f"{LEAKS:,} leaks gone, beyond the grace", took - GRACE, "s", 1, "all ignore TERM")


def waiting() -> Iterator[Row]:
    supervisor = start(":")
    pair = [psutil.Process(supervisor.pid), *psutil.Process(supervisor.pid).children()]

    def used() -> tuple[float, int]:
        return sum(sum(each.cpu_times()[:2]) for each in pair), sum(
            sum(each.num_ctx_switches()) for each in pair
        )

    time.sleep(0.5)  # the command can speak before the two have reached their waits
    before = used()
    time.sleep(IDLE_SECONDS)
    cpu, wakings = (after - first for after, first in zip(used(), before, strict=True))
    resident = sum(each.memory_info().rss for each in pair)
    supervisor.communicate()
    yield Row(f"CPU in {IDLE_SECONDS} s of waiting", cpu * 1000, "ms", 0, f"woken {wakings} times")
    yield Row(
        "memory of supervisor and guardian", resident / 1e6, "MB", 30, "resident, shared pages counted twice"
    )
