"""The limits of tasks."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.measure import Row, ratio, run, seconds
from bench.pool import LARGE, SMALL, Tool, make_files, make_repository, settle


def work(number: int) -> str:
    """A script that leaves a commit, an edit and a new file, none of which another task touches."""
    return f"""
        echo {number} > committed{number}; git add committed{number}; git commit -qm {number}
        echo {number} >> part{number // 40}/module{number}/file{number * 25}.py
        echo {number} > new{number}; pwd
    """


def start(tool: Tool, number: int) -> str:
    return tool("run", f"task{number}", "--no-fetch", "--", "sh", "-ec", work(number))


def move_base(tool: Tool) -> None:
    run("sh", "-ec", "echo later >> later; git add later; git commit -qm later", cwd=tool.repository)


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
    yield landing_uncommitted(tool)


def by_hand(tool: Tool, name: str) -> Path:
    """A plain worktree, on a new branch."""
    path = tool.repository.parent / f"{tool.repository.name}-{name}"
    run("git", "-C", tool.repository, "worktree", "add", "-q", "-b", name, path, "main")
    return path


def landing_uncommitted(tool: Tool) -> Row:
    plain, lands, baselines = by_hand(tool, "plain"), [], []
    typed = f"""
        git add --all; git commit -qm 'the rest'; git rebase -q main
        git -C {tool.repository} merge -q --ff-only plain
        git switch -q --detach; git branch -q --delete plain
    """
    for number in range(3, 8):
        run("sh", "-ec", f"git switch -qC plain; {work(number + 8)}", cwd=plain)
        settle(plain)
        lands.append(seconds(lambda n=number: tool("land", f"task{n}", "-m", "the rest")))
        baselines.append(seconds(lambda: run("sh", "-ec", typed, cwd=plain)))
    return ratio("land -m with a rebase, 50,000 files", lands, baselines, "the same by hand", 2.7)


def many_commits(first: int) -> str:
    """A script. Each side changes files of its own, or the second rebase would find its trees written."""
    return f"""
        for n in $(seq {first} {first + 299}); do
            echo more >> part0/module$((n / 25))/file$n.py; git commit -qam $n
        done; pwd
    """


def landing_many(tool: Tool) -> Row:
    lands, baselines = [], []
    for number in range(5):
        run("sh", "-ec", "git push -q origin main; git gc -q", cwd=tool.repository)  # as in the first round
        path = tool("run", "many", "--no-fetch", "--", "sh", "-ec", many_commits(0))
        run("sh", "-ec", many_commits(300), cwd=(plain := by_hand(tool, f"many{number}")))
        move_base(tool)
        rebase = partial(run, "git", "-C", plain, "rebase", "-q", "main")
        for taken, action in ((baselines, rebase), (lands, partial(tool, "land", "many"))):
            settle(path, plain)
            time.sleep(5)  # ext4 is slow to make a file while many have just been deleted
            taken.append(seconds(action))
    return ratio("land of 300 commits, 1,700 files", lands, baselines, "git rebase", 1.5)


def growth(tool: Tool) -> Row:
    (tool.repository / "treeward.toml").write_text("max_trees = 32")
    for number in range(8):
        start(tool, number)
    move_base(tool)
    few = times(tool, "list", "--json")
    for number in range(8, 32):
        start(tool, number)
    return ratio("list of 32 tasks, 1,700 files", times(tool, "list", "--json"), few, "8 tasks", 4)


def in_turns(rounds: int, *actions: Callable[[], object]) -> list[list[float]]:
    """Each action's times, taken so that all see the same load."""
    return [*map(list, zip(*([*map(seconds, actions)] for _ in range(rounds)), strict=True))]


def many_new_files(tool: Tool) -> Row:
    path = Path(start(tool, 0))
    make_files(path / "generated", 20_000, "new")
    move_base(tool)
    settle(path)
    names = run("git", "ls-files", "--others", cwd=path)

    def first_list() -> None:
        (path / "new0").write_text(f"{time.time_ns()}\n")  # so that no earlier answer serves
        tool("list", "--json")

    hashing = partial(run, "git", "hash-object", "--stdin-paths", input=names, cwd=path)
    lists, baselines = in_turns(7, first_list, hashing)
    return ratio("list of a task with 20,000 new files", lists, baselines, "git hash-object", 5)


def sharing_a_file(scratch: Path, count: int) -> Callable[[], object]:
    """Gives a `list` of tasks that have all edited one file, some of them in the same line."""
    tool = Tool("treeward", make_repository(scratch / f"sharing{count}", SMALL))
    (tool.repository / "treeward.toml").write_text(f"max_trees = {count}")
    paths = [start(tool, number + 1) for number in range(count)]
    for number, path in enumerate(paths):
        lines = (shared := Path(path, "part0/module0/file0.py")).read_text().splitlines(keepends=True)
        lines[number % 10 * 3] = f"task = {number}\n"
        shared.write_text("".join(lines))
    move_base(tool)
    settle(*paths)
    tool("list", "--json")
    return partial(tool, "list", "--json")


def repeated_list(scratch: Path) -> Row:
    many, few = in_turns(11, sharing_a_file(scratch, 40), sharing_a_file(scratch, 4))
    return ratio("list again, of 40 tasks that share a file", many, few, "4 tasks", 5)


def after_a_history(scratch: Path, commits: int) -> Callable[[], object]:
    """Gives a `list` of four tasks, which start after that many commits."""
    tool = Tool("treeward", make_repository(scratch / f"history{commits}", SMALL))
    now = int(time.time()) - commits
    each = (f"commit refs/heads/main\ncommitter Bench <> {now + n} +0000\ndata 0\n" for n in range(commits))
    script = "reset refs/heads/main\nfrom refs/heads/main^0\n" + "".join(each)
    run("git", "fast-import", "--quiet", input=script, cwd=tool.repository)
    (tool.repository / ".git/objects/info/commit-graph").unlink()  # a fresh clone has none
    run("git", "push", "-q", "origin", "main", cwd=tool.repository)
    paths = [start(tool, number) for number in range(4)]
    move_base(tool)
    settle(*paths)
    return partial(tool, "list", "--json")


def long_history(scratch: Path) -> Row:
    long, short = in_turns(11, after_a_history(scratch, 50_000), after_a_history(scratch, 500))
    return ratio("list of 4 tasks, after 50,000 commits", long, short, "500 commits", 1.3)


def with_changes(scratch: Path) -> Row:
    taken: dict[Tool, list[float]] = {}
    for count in (40_000, 10_000):
        tool = Tool("treeward", make_repository(scratch / f"changes{count}", SMALL))
        make_files(tool.repository / "generated", count, "new")
        tool("warm", "3")
        taken[tool] = []
    for number in range(3):
        for tool, each in taken.items():
            settle()
            copy = partial(tool, "run", f"copy{number}", "--with-changes", "--no-fetch", "--", "true")
            each.append(seconds(copy))
    many, few = taken.values()
    return ratio("run --with-changes, 40,000 files", many, few, "10,000 files", 4.5)


def rows(scratch: Path) -> Iterator[Row]:
    yield from large(Tool("treeward", make_repository(scratch / "large", LARGE)))
    yield growth(Tool("treeward", make_repository(scratch / "small", SMALL)))
    yield many_new_files(Tool("treeward", make_repository(scratch / "new", SMALL)))
    yield repeated_list(scratch)
    yield long_history(scratch)
    yield with_changes(scratch)
    yield landing_many(Tool("treeward", make_repository(scratch / "many", SMALL)))
