"""Listings and hand-outs with git's file monitor on. Run by name, with a git that has one first on PATH.

BENCH_FILES sets the size. The limits hold from 500,000 files, below which start-up is most of the cost.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, ratio, run, seconds
from bench.pool import Tool, make_repository, settle

LIMITED = 500_000


def rows(scratch: Path) -> Iterator[Row]:
    if "fsmonitor--daemon" not in run("git", "version", "--build-options"):
        raise SystemExit("this git has no file monitor")
    count = int(os.environ.get("BENCH_FILES", LIMITED))
    tool = Tool("treeward", make_repository(scratch / "files", count))
    slot = tool("run", "task", "--", "pwd")
    settle(slot)
    times: dict[str, list[float]] = {}

    def timed(work: str, *arguments: str) -> None:
        times.setdefault(work, []).append(seconds(lambda: tool(*arguments)))

    unmonitored, baselines = ("git", "-C", tool.repository, "-c", "core.fsmonitor=false", "status", "-s"), []
    run("git", "-C", tool.repository, "config", "core.fsmonitor", "true")
    try:
        run("git", "-C", tool.repository, "fsmonitor--daemon", "start")
        for _ in range(5):
            timed("list, one task", "list")
        tool("return", slot)
        for _ in range(5):
            baselines.append(seconds(lambda: run(*unmonitored)))
            timed("status, one idle slot", "status", "--json")
            timed("warm get", "get", "--lease", "--no-fetch")
            Path(slot, "new").write_text("")
            timed("status, just after a write", "status", "--json")
            Path(slot, "new").unlink()
            tool("return", slot)
    finally:
        for place in (tool.repository, slot):
            subprocess.run(["git", "-C", place, "fsmonitor--daemon", "stop"], capture_output=True)
    limit = 0.25 if count >= LIMITED else None
    for work, took in times.items():
        yield ratio(f"monitored {work}, {count:,}", took, baselines, "unmonitored git status", limit)
