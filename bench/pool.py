"""The pool's limits. BENCH_TREEHOUSE names a treehouse executable to measure beside it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import Row, peak_memory, python_start, ratio, run, seconds

SMALL, LARGE, FLEET = 1_700, 50_000, 16


def make_files(path: Path, count: int, word: str = "value") -> None:
    """`count` files of about 400 bytes, 25 to a directory."""
    for number in range(count):
        directory = path / f"part{number // 1000}" / f"module{number // 25}"
        if number % 25 == 0:
            directory.mkdir(parents=True)
        (directory / f"file{number}.py").write_text(f"{word} = {number}\n" * 30)


def make_repository(path: Path, count: int) -> Path:
    make_files(path, count)
    run("git", "init", "-q", path)
    run("git", "-C", path, "add", ".")
    run("git", "-C", path, "commit", "-qm", "files")
    run("git", "-C", path, "gc", "-q")
    run("git", "clone", "-q", "--bare", path, f"{path}.git")
    run("git", "-C", path, "remote", "add", "-f", "origin", f"{path}.git")
    run("git", "-C", path, "remote", "set-head", "origin", "main")
    settle(path)
    return path


def settle(*checkouts: object) -> None:
    """git rereads every file that is as new as the index, until a later second lets it refresh that."""
    os.sync()
    time.sleep(1.1)
    for checkout in checkouts:
        run("git", "-C", checkout, "status", "--porcelain")


class Tool:
    def __init__(self, program: str, repository: Path, as_treehouse: str = "") -> None:
        self.program = program
        self.as_treehouse = as_treehouse  # the same program, under that name
        self.last = ""  # the path that `get` last gave
        self.repository = repository

    def __call__(self, *arguments: str) -> str:
        return run(self.program, *arguments, cwd=self.repository)

    def get(self) -> str:
        self.last = path = self("get", "--lease", "--no-fetch")
        return path

    def get_many(self) -> list[str]:
        with ThreadPoolExecutor(FLEET) as threads:
            return list(threads.map(lambda _: self.get(), range(FLEET)))

    def give_back(self, paths: list[str]) -> None:
        for path in paths:
            self("return", path)

    def git_status(self) -> float:
        return seconds(lambda: run("git", "-C", self.repository, "status", "--porcelain"))


def edit(checkout: object, count: int) -> None:
    for number in range(count):
        with open(f"{checkout}/part0/module{number}/file{number * 25}.py", "a") as file:
            file.write("edited = True\n")


def timed(work: Callable[[], object]) -> float:
    """A second later, so that git need not reread the files that were written for this round."""
    time.sleep(1.05)
    return seconds(work)


def warm_get(tool: Tool) -> float:
    took = seconds(tool.get)
    tool("return", tool.last)
    return took


def clean_return(tool: Tool) -> float:
    path = tool.get()
    return seconds(lambda: tool("return", path))


def get_after_move(tool: Tool) -> float:
    edit(tool.repository, 20)
    run("git", "-C", tool.repository, "commit", "-qam", "twenty files")
    run("git", "-C", tool.repository, "push", "-q", "origin", "main")
    took = timed(tool.get)
    tool("return", tool.last)
    return took


def pushed_return(tool: Tool) -> float:
    path, branch = tool.get(), os.urandom(4).hex()
    run("git", "-C", path, "switch", "-qc", branch)
    edit(path, 5)
    run("git", "-C", path, "commit", "-qam", "five files")
    run("git", "-C", path, "push", "-q", "origin", branch)
    return timed(lambda: tool("return", path))


def forced_return(tool: Tool) -> float:
    path = tool.get()
    edit(path, 10)
    Path(path, "new.py").write_text("new\n")
    return timed(lambda: tool("return", "--force", path))


def prune_dry_run(tool: Tool) -> float:
    return seconds(lambda: tool("prune"))


def destroy(tool: Tool) -> float:
    settle(path := tool.get())
    tool("return", path)
    return seconds(lambda: tool("destroy", path, "--yes"))


def polled_status(tool: Tool) -> float:
    path = tool.get()
    took = seconds(lambda: run(tool.as_treehouse, "status", "--json", cwd=tool.repository))
    tool("return", path)
    return took


Work = Callable[[Tool], float]
# The rounds; the limit at 50,000 files in times one `git status`; at 1,700 in times treehouse's time.
# Each is a fifth above what an idle machine gives.
EVERYDAY: dict[str, tuple[Work, int, float, float]] = {
    "warm get": (warm_get, 15, 2.0, 1.1),
    "clean return": (clean_return, 15, 2.2, 1.2),
    "get after the base moved by 20 files": (get_after_move, 5, 3.0, 1.6),
    "return from a pushed branch": (pushed_return, 5, 3.6, 1.9),
    "forced return of 11 changed files": (forced_return, 5, 3.7, 2.1),
}


def side_by_side(tools: list[Tool], work: Work, rounds: int) -> tuple[list[list[float]], list[float]]:
    """Each tool's times, and those of `git status`, taken in turns so that all see the same load."""
    for tool in tools:  # brings its slot to the base
        settle(tool.repository, tool.get())
        tool("return", tool.last)
    times = [[*map(work, tools), tools[0].git_status()] for _ in range(rounds)]
    *each, baselines = map(list, zip(*times, strict=True))
    return each, baselines


def against_treehouse(work: str, times: list[list[float]], limit: float | None) -> Iterator[Row]:
    if len(times) > 1:
        yield ratio(work, times[0], times[1], "treehouse", limit)


def everyday(small: list[Tool], large: list[Tool]) -> Iterator[Row]:
    for name, (work, rounds, large_limit, small_limit) in EVERYDAY.items():
        times, baselines = side_by_side(large, work, rounds)
        yield ratio(f"{name}, 50,000 files", times[0], baselines, "git status", large_limit)
        yield from against_treehouse("  the same", times, None)
        times, _ = side_by_side(small, work, rounds)
        starts = [seconds(python_start) for _ in range(9)]
        yield ratio(f"{name}, 1,700 files", times[0], starts, "python -c pass", None)
        yield from against_treehouse("  the same", times, small_limit)
    polls = [side_by_side(tools, polled_status, 9)[0] for tools in (large, small)]
    yield ratio(
        "treehouse status --json, a leased slot of 50,000", polls[0][0], polls[1][0], "1,700 files", 1.2
    )
    for name, work, rounds, limit in (
        ("prune, a dry run", prune_dry_run, 5, 1.0),
        ("destroy", destroy, 3, 0.8),
    ):
        times, baselines = side_by_side(large, work, rounds)
        yield ratio(f"{name}, 50,000 files", times[0], baselines, "git status", None)
        yield from against_treehouse("  the same", times, limit)


def cold(tool: Tool, scratch: Path) -> Row:
    """What treeward adds to a checkout. The rest is the kernel making files, which varies by machine."""
    extra = []
    for number in range(5):
        trace = scratch / f"trace{number}"
        os.environ["GIT_TRACE_PERFORMANCE"] = str(trace)
        took = seconds(tool.get)
        del os.environ["GIT_TRACE_PERFORMANCE"]
        lines = (
            line for line in trace.read_text().splitlines() if "git command" in line and "read-tree" in line
        )
        extra.append(took - sum(float(line.partition("performance: ")[2].split()[0]) for line in lines))
    starts = [seconds(python_start) for _ in range(9)]
    return ratio("cold get, less git's checkout, 50,000", extra, starts, "python -c pass", 12)


def fleet(tool: Tool) -> Iterator[Row]:
    with ThreadPoolExecutor(1) as thread:
        gets, looks, starts = thread.submit(tool.get_many), [], []
        while not gets.done():
            looks.append(seconds(lambda: tool("status")))
            starts.append(seconds(python_start))
            time.sleep(1)
    # Both share the cores with the checkouts, so this grows only if status waits for one.
    yield ratio("status during 16 cold gets, 50,000", looks, starts, "python -c pass meanwhile", 10)
    paths = gets.result()
    settle(*paths)
    tool.give_back(paths)
    baselines = [tool.git_status() for _ in range(9)]
    idle = [seconds(lambda: tool("status")) for _ in range(5)]
    yield ratio("status of 16 idle slots, 50,000", idle, baselines, "git status", 16)
    together = []
    for _ in range(3):
        together.append(seconds(tool.get_many))
        tool.give_back(paths)
    yield ratio("16 warm gets at once, 50,000", together, baselines, "git status", 25)


def rows(scratch: Path) -> Iterator[Row]:
    os.environ["TREEHOUSE_NO_UPDATE_CHECK"] = "1"
    (scratch / "treehouse").symlink_to(Path(sys.executable).with_name("treeward"))
    programs = [("treeward", str(scratch / "treehouse"))]
    programs += [(treehouse, treehouse)] if (treehouse := os.environ.get("BENCH_TREEHOUSE")) else []
    small, large = (
        [
            Tool(program, make_repository(scratch / f"files{count}-{number}", count), alias)
            for number, (program, alias) in enumerate(programs)
        ]
        for count in (SMALL, LARGE)
    )
    yield from everyday(small, large)
    commands = (["get", "--lease", "--no-fetch"], ["status"], ["return", "1"])
    peak = max(peak_memory("treeward", *command, cwd=large[0].repository) for command in commands)
    yield Row("our own process, 50,000 files", peak, "MB", 60, "the most of get, status and return")
    yield from fleet(large[0])
    os.environ["TREEHOUSE_ROOT"] = str(scratch / "cold")
    yield cold(large[0], scratch)
