"""The limit of `sync`."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, ratio, run, seconds
from bench.pool import LARGE, Tool, make_repository, settle
from bench.tasks import by_hand, move_base, start, work

TASKS = 8
ROUNDS = 3


def against_rebases(tool: Tool, title: str, paths: list[str], plain: list[Path], *flags: str) -> Row:
    syncs, baselines = [], []
    for _ in range(ROUNDS):
        move_base(tool)
        settle(tool.repository, *paths, *plain)
        syncs.append(seconds(lambda: tool("sync", "--all", "--no-fetch")))
        baselines.append(
            seconds(lambda: [run("git", "-C", each, "rebase", "-q", *flags, "main") for each in plain])
        )
    if len({run("git", "-C", each, "rev-parse", "HEAD:later") for each in (*paths, *plain)}) > 1:
        raise SystemExit("a task was not synced")
    return ratio(
        f"sync of {TASKS} {title}, 50,000 files", syncs, baselines, " ".join(["git rebase", *flags]), 1.5
    )


def rows(scratch: Path) -> Iterator[Row]:
    tool = Tool("treeward", make_repository(scratch / "sync", LARGE))
    paths = [start(tool, number) for number in range(TASKS)]
    plain = [by_hand(tool, f"plain{number}") for number in range(TASKS)]
    for number, path in enumerate(plain, TASKS):
        run("sh", "-ec", work(number), cwd=path)
    yield against_rebases(tool, "tasks with edits", paths, plain, "--autostash")
    for each in (*paths, *plain):
        run("sh", "-ec", "git add --all; git commit -qm 'the rest'", cwd=each)
    yield against_rebases(tool, "clean tasks", paths, plain)
