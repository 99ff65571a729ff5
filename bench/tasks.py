"""The limits of tasks."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, ratio, run, seconds
from bench.pool import LARGE, SMALL, Tool, make_repository, settle


def start(tool: Tool, number: int) -> str:
    """A task with a commit, an edit and a new file, none of which another task touches."""
    script = f"""
        echo {number} > committed{number}; git add committed{number}; git commit -qm {number}
        echo {number} >> part0/module{number}/file{number * 25}.py; echo {number} > new{number}; pwd
    """
    return tool("run", f"task{number}", "--no-fetch", "--", "sh", "-ec", script)


def move_base(tool: Tool) -> None:
    (tool.repository / "later").write_text("later\n")
    run("git", "-C", tool.repository, "add", "later")
    run("git", "-C", tool.repository, "commit", "-qm", "later")


def times(tool: Tool, *command: str) -> list[float]:
    return [seconds(lambda: tool(*command)) for _ in range(7)]


def large(tool: Tool) -> Iterator[Row]:
    paths = [start(tool, number) for number in range(8)]
    move_base(tool)
    settle(tool.repository, *paths)
    pairs = [(seconds(lambda: tool("list", "--json")), tool.git_status()) for _ in range(9)]
    lists, baselines = map(list, zip(*pairs, strict=True))
    yield ratio("list of 8 tasks, 50,000 files", lists, baselines, "git status", 8)
    yield ratio("diff, 50,000 files", times(tool, "diff", "task0"), baselines, "git status", None)
    again = times(tool, "run", "task0", "--", "true")
    yield ratio("run in an existing task, 50,000 files", again, baselines, "git status", None)
    parks = [seconds(lambda n=n: tool("park", f"task{n}")) for n in range(3)]
    yield ratio("park, 50,000 files", parks, baselines, "git status", None)
    lands = [seconds(lambda n=n: tool("land", f"task{n}", "-m", "the rest")) for n in range(3, 8)]
    yield ratio("land -m with a rebase, 50,000 files", lands, baselines, "git status", None)


def growth(tool: Tool) -> Row:
    (tool.repository / "treeward.toml").write_text("max_trees = 32")
    for number in range(8):
        start(tool, number)
    move_base(tool)
    few = times(tool, "list", "--json")
    for number in range(8, 32):
        start(tool, number)
    return ratio("list of 32 tasks, 1,700 files", times(tool, "list", "--json"), few, "8 tasks", 4)


def rows(scratch: Path) -> Iterator[Row]:
    yield from large(Tool("treeward", make_repository(scratch / "large", LARGE)))
    yield growth(Tool("treeward", make_repository(scratch / "small", SMALL)))
