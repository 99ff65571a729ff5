"""The guard's cost for each call, its keeper's memory, and how soon a killed agent's worktree is free."""

import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import Row, against_python, run
from treeward import writers
from treeward.agents.hooks.hook_settings import guarded_command
from treeward.pool import activity
from treeward.process import table

COMMAND = "git status --short | head -20 && grep -rn 'def ' src > /tmp/found; pytest -q 2>&1 | tail -5"
PATCH = "*** Begin Patch\n*** Update File: src/app.py\n@@\n-a\n+b\n*** End Patch\n"


def rows(scratch: Path) -> Iterator[Row]:
    repo = scratch / "app"
    run("git", "init", "-q", repo)
    write = _event(repo, "Write", file_path=str(repo / "src/app.py"), content="line\n" * 400)
    shell = _event(repo, "Bash", command=COMMAND)
    patch = _event(repo, "apply_patch", command=PATCH)
    # This process is the hooks' parent, and so their agent.
    for host, event, work, limit in (
        ("claude-code", write, "write check under a held lock, Claude Code", 3.5),
        ("codex", patch, "write check under a held lock, Codex", 3.5),
        ("claude-code", shell, "shell check", 6),
    ):
        installed = ("/bin/sh", "-c", guarded_command(["treeward"], host))
        _allowed(installed, event)
        yield against_python(work, lambda: _allowed(installed, event), limit)  # noqa: B023 - called at once
        if event is shell:
            yield Row("keeper's resident memory", _keeper_megabytes(repo), "MB", 15)
        run("treeward", "hook", host, input=_renamed(event, "SessionEnd"))
    yield from _in_a_slot(repo)
    delays = [_release_delay(repo, write) * 1000 for _ in range(9)]
    median = f"the worst of {len(delays)}; median {statistics.median(delays):.0f} ms"
    yield Row("from an agent's KILL to a free worktree", max(delays), "ms", 100, median)


def _in_a_slot(repo: Path) -> Iterator[Row]:
    """There a hook also reports what its agent is doing. Codex's write check is the one that does both."""
    author = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
    run("git", "-C", repo, *author, "commit", "-q", "--allow-empty", "-m", "Start")
    slot = Path(run("treeward", "get", "--lease", cwd=repo).strip())
    plain, patch = ("treeward", "hook", "codex"), _event(slot, "apply_patch", command=PATCH)
    installed = ("/bin/sh", "-c", guarded_command(["treeward"], "codex"))
    run(*plain, input=json.dumps(json.loads(_renamed(patch, "SessionStart")) | {"source": "startup"}))
    yield against_python("write check in a slot, Codex", lambda: _allowed(installed, patch), 3.5)
    changes = itertools.cycle(_renamed(patch, name) for name in ("PermissionRequest", "Stop"))
    yield against_python("report of a task's state", lambda: _allowed(plain, next(changes)), 3.5)
    if [each.state for each in activity.read(str(slot.parent))] not in (["waiting"], ["idle"]):
        raise SystemExit("the hooks reported nothing")
    run(*plain, input=_renamed(patch, "SessionEnd"))
    yield from _shared(slot, author)


def _shared(slot: Path, author: tuple[str, ...]) -> Iterator[Row]:
    """For these the keeper loads more code, and starts git or pgrep."""
    (slot / "draft").write_text("x")
    run("git", "-C", slot, *author, "stash", "-q", "-u")
    hook = ("treeward", "hook", "claude-code")
    for work, command in (("a stash pop", "git stash pop"), ("a kill", "pkill -x no-such-name")):
        event = _event(slot, "Bash", command=command)
        _allowed(hook, event)
        yield against_python(f"check of {work}", lambda: _allowed(hook, event), 6, rounds=11)  # noqa: B023
    yield Row("keeper's resident memory after those", _keeper_megabytes(slot), "MB", 18)
    run(*hook, input=_renamed(event, "SessionEnd"))


def _session(place: Path) -> str:
    """One for each place, since a session that comes back elsewhere is held in plan."""
    return "slot" if ".treeward" in place.parts else "main"


def _renamed(event: str, name: str) -> str:
    return json.dumps({**json.loads(event), "hook_event_name": name})


def _event(repo: Path, tool: str, **arguments: str) -> str:
    fields = {"hook_event_name": "PreToolUse", "session_id": _session(repo), "cwd": str(repo)}
    return json.dumps({**fields, "tool_name": tool, "tool_input": arguments})


def _allowed(command: tuple[str, ...], event: str, **options: object) -> None:
    if refusal := run(*command, input=event, **options):
        raise SystemExit(f"the guard refused: {refusal}")


def _keeper_megabytes(place: Path) -> float:
    import psutil

    name = f"{os.getpid()}.claude-code.{_session(place)}"
    [keeper] = [pid for pid in table.pids() if name in table.arguments(pid)]
    return psutil.Process(keeper).memory_info().rss / 1e6


def _release_delay(repo: Path, event: str) -> float:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        _allowed(("treeward", "hook", "claude-code"), event, env=os.environ | {"CLAUDE_PID": str(agent.pid)})
        if writers.observe(str(repo)).state != writers.HELD:
            raise SystemExit("the write took no write lock")
        start = time.perf_counter()
        agent.kill()
        while writers.observe(str(repo)).state != writers.FREE:
            time.sleep(0.0005)
        return time.perf_counter() - start
