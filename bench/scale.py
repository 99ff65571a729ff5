"""Ten times the usual size may cost at most ten times the time and the memory. Run by name; it is slow."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, peak_memory, run, seconds
from bench.pool import Tool, make_repository, settle

Cost = tuple[float, float]


def cost(tool: Tool, *commands: list[str]) -> Cost:
    took = statistics.median(seconds(lambda: [tool(*command) for command in commands]) for _ in range(5))
    return took, max(peak_memory("treeward", *command, cwd=tool.repository) for command in commands)


def cycle(tool: Tool) -> Cost:
    return cost(tool, ["get", "--lease", "--no-fetch"], ["return", "1"])


def growth(work: str, usual: Cost, tenfold: Cost) -> Iterator[Row]:
    yield Row(f"{work}: time", tenfold[0] / usual[0], "x", 10, f"{usual[0]:.2f} s, then {tenfold[0]:.2f} s")
    yield Row(
        f"{work}: memory", tenfold[1] / usual[1], "x", 10, f"{usual[1]:.0f} MB, then {tenfold[1]:.0f} MB"
    )


def with_slots(scratch: Path, count: int) -> Cost:
    tool = Tool("treeward", make_repository(scratch / f"slots{count}", 200))
    (tool.repository / "treeward.toml").write_text(f"max_trees = {count}")
    tool("warm", str(count))
    return cost(tool, ["status"])


def with_files(scratch: Path, count: int) -> Cost:
    tool = Tool("treeward", make_repository(scratch / f"files{count}", count))
    settle(tool.get())
    tool("return", "1")
    return cycle(tool)


def with_processes(scratch: Path, count: int) -> Cost:
    tool = Tool("treeward", make_repository(scratch / f"processes{count}", 200))
    tool("warm", "1")
    sleepers = []
    try:
        sleepers.extend(subprocess.Popen(["sleep", "600"]) for _ in range(count))
        return cycle(tool)
    finally:
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()


def with_refs(scratch: Path, count: int) -> Cost:
    """The slot holds an unlanded commit, which has to be looked for in every remote ref."""
    tool = Tool("treeward", make_repository(scratch / f"refs{count}", 200))
    commit = "commit refs/remotes/origin/b{0}\ncommitter b <b@b> {0} +0000\ndata 0\nfrom refs/heads/main\n"
    run(
        "git",
        "-C",
        tool.repository,
        "fast-import",
        "--quiet",
        input="".join(map(commit.format, range(count))),
    )
    run("git", "-C", tool.repository, "pack-refs", "--all")
    run("git", "-C", tool("warm", "1", "--no-fetch"), "commit", "-q", "--allow-empty", "-m", "unlanded")
    return cost(tool, ["status"], ["get", "--lease", "--no-fetch"], ["return", "2"])


def rows(scratch: Path) -> Iterator[Row]:
    for work, measure, usual in (
        ("160 slots against 16", with_slots, 16),
        ("5,000 processes against 500", with_processes, 500),
        ("10,000 remote refs against 1,000", with_refs, 1_000),
        ("500,000 files against 50,000", with_files, 50_000),
    ):
        yield from growth(work, measure(scratch, usual), measure(scratch, usual * 10))
