"""The pool's limits. BENCH_TREEHOUSE names a treehouse executable to measure as well."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import Row, peak_memory, python_start, ratio, run, seconds

SMALL, LARGE, FLEET = 1_700, 50_000, 16


def make_repository(path: Path, count: int) -> Path:
    """`count` files of about 400 bytes, 25 to a directory."""
    for number in range(count):
        directory = path / f"part{number // 1000}" / f"module{number // 25}"
        if number % 25 == 0:
            directory.mkdir(parents=True)
        (directory / f"file{number}.py").write_text(f"value = {number}\n" * 30)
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
    def __init__(self, program: str, repository: Path) -> None:
        self.program = program
        self.repository = repository

    def __call__(self, *arguments: str) -> str:
        return run(self.program, *arguments, cwd=self.repository)

    def get(self) -> str:
        return self("get", "--lease", "--no-fetch")

    def get_many(self) -> list[str]:
        with ThreadPoolExecutor(FLEET) as threads:
            return list(threads.map(lambda _: self.get(), range(FLEET)))

    def give_back(self, paths: list[str]) -> None:
        for path in paths:
            self("return", path)

    def git_status(self) -> float:
        return seconds(lambda: run("git", "-C", self.repository, "status", "--porcelain"))


def cycles(tool: Tool, baseline: Callable[[], float], rounds: int) -> tuple[list[float], ...]:
    """The times of warm gets, of clean returns, and of the baseline between them."""
    path = tool.get()
    settle(path)
    tool.give_back([path])
    times = [(seconds(tool.get), baseline(), seconds(lambda: tool("return", path))) for _ in range(rounds)]
    gets, baselines, returns = map(list, zip(*times, strict=True))
    return gets, returns, baselines


def cold(tool: Tool) -> Row:
    def plain() -> None:
        # Nothing is deleted between rounds, since ext4 is then slow to create files.
        run("git", "-C", tool.repository, "worktree", "add", "-q", "--detach", f"../{os.urandom(4).hex()}")

    ours, gits = [], []
    for _ in range(5):
        os.sync()
        gits.append(seconds(plain))
        os.sync()
        ours.append(seconds(tool.get))
    return ratio("cold get, 50,000 files", ours, gits, "git worktree add", 0.85)


def fleet(tool: Tool) -> Iterator[Row]:
    with ThreadPoolExecutor(1) as thread:
        began, gets, looks = time.perf_counter(), thread.submit(tool.get_many), []
        while not gets.done():
            looks.append(seconds(lambda: tool("status")))
            time.sleep(1)
        took = time.perf_counter() - began
    yield ratio("slowest status during 16 cold gets, 50,000", [max(looks)], [took], "those gets", 0.05)
    as_json = seconds(lambda: tool("status", "--json"))
    yield ratio("status --json straight after them", [as_json], [took], "those gets", None)
    paths = gets.result()
    settle(*paths)
    tool.give_back(paths)
    baselines = [tool.git_status() for _ in range(9)]
    idle = [seconds(lambda: tool("status")) for _ in range(5)]
    yield ratio("status of 16 idle slots, 50,000", idle, baselines, "git status", 10)
    together = []
    for _ in range(3):
        together.append(seconds(tool.get_many))
        tool.give_back(paths)
    yield ratio("16 warm gets at once, 50,000", together, baselines, "git status", 25)


def measure(program: str, scratch: Path, small: Path, large: Path) -> Iterator[Row]:
    gets, _, baselines = cycles(Tool(program, small), lambda: seconds(python_start), 31)
    yield ratio("warm get, 1,700 files", gets, baselines, "python -c pass", 6)
    tool = Tool(program, large)
    yield from fleet(tool)
    gets, returns, baselines = cycles(tool, tool.git_status, 15)
    yield ratio("warm get, 50,000 files", gets, baselines, "git status", 1.7)
    yield ratio("clean return, 50,000 files", returns, baselines, "git status", 2.4)
    if program == "treeward":
        commands = (["get", "--lease", "--no-fetch"], ["status"], ["return", "1"])
        peak = max(peak_memory("treeward", *command, cwd=large) for command in commands)
        yield Row("our own process, 50,000 files", peak, "MB", 60, "the most of get, status and return")
    os.environ["TREEHOUSE_ROOT"] = str(scratch / f"cold-{os.path.basename(program)}")
    yield cold(tool)
    del os.environ["TREEHOUSE_ROOT"]


def rows(scratch: Path) -> Iterator[Row]:
    os.environ["TREEHOUSE_NO_UPDATE_CHECK"] = "1"
    small, large = make_repository(scratch / "small", SMALL), make_repository(scratch / "large", LARGE)
    yield from measure("treeward", scratch, small, large)
    if treehouse := os.environ.get("BENCH_TREEHOUSE"):
        for row in measure(treehouse, scratch, small, large):
            yield row._replace(work=f"treehouse: {row.work}", limit=None)
