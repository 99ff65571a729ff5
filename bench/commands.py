"""Every other command, through the command line and Python, under git and jj.

The repository is a clone of this project, or of BENCH_REPOSITORY. Each command is compared with the least
that it could cost: starting Python and running one `git status`. BENCH_LOAD, such as 40,1000,100, gives the
number of other tasks in the pool, and of the edited files and the commits in each task that is timed.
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
TASKS, FILES, COMMITS = map(int, os.environ.get("BENCH_LOAD", "0,0,0").split(","))


def work_on(tool: Tool, name: str, files: int = FILES, commits: int = COMMITS) -> None:
    """Leaves commits and edited files in the task, and moves the base past its start."""
    if not (files or commits):
        return
    path = Path(tool("exec", name, "--", "pwd"))
    commit = "jj commit --quiet" if "TREEWARD_VCS" in os.environ else "git add .; git commit -q"
    script = f"for n in $(seq {commits}); do echo $n >> {name}.txt; {commit} -m $n; done"
    run("sh", "-ec", script, cwd=path)
    for each in run("git", "ls-files", "-z", cwd=tool.repository).split("\0")[:-1][:files]:
        if (path / each).is_file():
            with open(path / each, "a") as file:
                file.write(f"\n# {name}\n")
    (tool.repository / f"~{name}").write_text("later\n")
    then = "; jj bookmark move --quiet --from 'heads(::@- & bookmarks())' --to @-"
    run("sh", "-ec", f"{commit} -m later{then if 'TREEWARD_VCS' in os.environ else ''}", cwd=tool.repository)
    settle()


def command_line(tool: Tool, name: str, timed: Callable[[str, Callable[[], object]], None]) -> None:
    def each(work: str, *arguments: str) -> None:
        timed(work, lambda: tool(*arguments))

    each("run, unnamed", "run", "--", "true")
    each("run, a new task", "run", name, "--", "sh", "-c", _WORK)
    work_on(tool, name)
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
    work_on(tool, name)
    timed("Pool.status", pool.status)
    timed("Tasks.list", tasks.list)
    timed("Tasks.diff", lambda: tasks.diff(name))
    timed("Tasks.land", lambda: tasks.land(name, message="work"))


def measure(system: str, tool: Tool, limit: float) -> Iterator[Row]:
    settle(tool.repository)
    for number in range(TASKS):
        tool("run", f"other{number}", "--", "sh", "-c", _WORK)
        work_on(tool, f"other{number}", files=1, commits=1)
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
    is_loaded = TASKS or FILES or COMMITS  # then the least that a command could cost is another
    for work in sorted(times, key=lambda work: -statistics.median(times[work])):
        yield ratio(
            f"{system}: {work}",
            times[work],
            floors,
            "python -c pass and git status",
            None if is_loaded else limit,
        )


def rows(scratch: Path) -> Iterator[Row]:
    logging.getLogger("treeward").setLevel(logging.ERROR)
    run("git", "clone", "-q", "--bare", os.environ.get("BENCH_REPOSITORY", ROOT), scratch / "origin.git")
    run("git", "clone", "-q", scratch / "origin.git", scratch / "git")
    (Path.home() / ".config/treeward").mkdir(parents=True)
    (Path.home() / ".config/treeward/config.toml").write_text(f"max_trees = {TASKS + 16}")
    yield from measure("git", Tool("treeward", scratch / "git"), 20)
    tools = (ROOT / ".tools/newest-git", ROOT / ".tools/bin", os.environ["PATH"])
    os.environ.update(PATH=os.pathsep.join(map(str, tools)), TREEWARD_VCS="jj")
    os.environ.update(JJ_USER="Bench", JJ_EMAIL="bench@example.invalid")
    if shutil.which("jj"):
        run("git", "clone", "-q", scratch / "origin.git", scratch / "jj")
        branch = run("git", "branch", "--show-current", cwd=scratch / "jj")
        run("jj", "git", "init", "--colocate", cwd=scratch / "jj")
        run("jj", "bookmark", "track", f"{branch}@origin", cwd=scratch / "jj")
        yield from measure("jj", Tool("treeward", scratch / "jj"), 80)
