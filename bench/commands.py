"""Every other command, through the command line and Python, under git and jj.

The repository is a clone of this project, or of BENCH_REPOSITORY. Each command is compared with the least
that it could cost: starting Python and running one `git status`.
"""

import logging
import os
import shutil
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import treeward
from bench.measure import Row, python_start, ratio, run, seconds
from bench.pool import Tool, settle

ROOT = Path(__file__).resolve().parent.parent
_WORK = 'echo "$TREEWARD_TASK" > "$TREEWARD_TASK.txt"'

Times = dict[str, list[float]]


def command_line(tool: Tool, name: str, timed: Callable[[str, Callable[[], object]], None]) -> None:
    def each(work: str, *arguments: str) -> None:
        timed(work, lambda: tool(*arguments))

    each("run, unnamed", "run", "--", "true")
    each("run, a new task", "run", name, "--", "sh", "-c", _WORK)
    each("run, an existing task", "run", name, "--", "true")
    each("exec", "exec", name, "--", "true")
    each("env", "env", name)
    each("list", "list")
    each("status", "status", "--json")
    each("diff", "diff", name)
    each("park", "park", name)
    each("run, a parked task", "run", name, "--", "true")
    each("rename", "rename", name, f"{name}b")
    each("land -m", "land", f"{name}b", "-m", "work")
    Path(path := tool.get(), "unsaved").write_text("work\n")
    each("return --force", "return", "--force", path)
    each("rescue list", "rescue", "list")
    rescue = max(os.listdir(Path.home() / ".treeward/rescue"))
    each("rescue restore", "rescue", "restore", rescue)
    os.unlink(f"{path}/unsaved")
    tool("return", path)
    each("rescue drop", "rescue", "drop", rescue, "--yes")
    each("prune, a dry run", "prune")
    each("doctor", "doctor")


def python(tool: Tool, name: str, timed: Callable[[str, Callable[[], object]], None]) -> None:
    pool, tasks = treeward.Pool(tool.repository), treeward.Tasks(tool.repository)
    timed("Pool.lease and release", lambda: pool.lease().release())
    timed("Tasks.run", lambda: tasks.run(name, ["sh", "-c", _WORK]))
    timed("Pool.status", pool.status)
    timed("Tasks.list", tasks.list)
    timed("Tasks.diff", lambda: tasks.diff(name))
    timed("Tasks.land", lambda: tasks.land(name, message="work"))


def measure(system: str, tool: Tool, limit: float) -> Iterator[Row]:
    settle(tool.repository)
    tool("warm", "1")
    times: Times = {}
    floors = []

    def timed(work: str, action: Callable[[], object]) -> None:
        times.setdefault(work, []).append(seconds(action))

    for number in range(int(os.environ.get("BENCH_ROUNDS", 5))):
        settle(tool.repository)
        floors += (seconds(python_start) + tool.git_status() for _ in range(3))
        command_line(tool, f"bench{number}", timed)
        python(tool, f"python{number}", timed)
    for work in sorted(times, key=lambda work: -statistics.median(times[work])):
        yield ratio(f"{system}: {work}", times[work], floors, "python -c pass and git status", limit)


def rows(scratch: Path) -> Iterator[Row]:
    logging.getLogger("treeward").setLevel(logging.ERROR)
    run("git", "clone", "-q", "--bare", os.environ.get("BENCH_REPOSITORY", ROOT), scratch / "origin.git")
    run("git", "clone", "-q", scratch / "origin.git", scratch / "git")
    yield from measure("git", Tool("treeward", scratch / "git"), 20)
    tools = (ROOT / ".tools/newest-git", ROOT / ".tools/bin", os.environ["PATH"])
    os.environ.update(PATH=os.pathsep.join(map(str, tools)), TREEWARD_VCS="jj")
    os.environ.update(JJ_USER="Bench", JJ_EMAIL="bench@example.invalid")
    if shutil.which("jj"):
        run("jj", "git", "clone", "--colocate", scratch / "origin.git", scratch / "jj")
        yield from measure("jj", Tool("treeward", scratch / "jj"), 60)
