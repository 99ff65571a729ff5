"""The limits of background tasks, with the tests' stand-in for an agent."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measure import Row, run, seconds
from treeward.pool import activity, runs

STAND_IN = Path(__file__).resolve().parents[1] / "tests" / "background" / "stand_in.py"
ROUNDS = 9


def treeward(*arguments: object) -> str:
    return run("treeward", *arguments)


def slot_of(name: str) -> str:
    return os.path.dirname(json.loads(treeward("show", name, "--json"))["path"])


def starting() -> Row:
    treeward("run", "plain", "--", "true")
    plain, detached = [], []
    for _ in range(ROUNDS):
        plain.append(seconds(lambda: treeward("run", "plain", "--", "true")))
        detached.append(seconds(lambda: treeward("run", "plain", "-d", "--", "sleep", "60")))
        treeward("stop", "plain")
    took, base = (statistics.median(each) * 1000 for each in (detached, plain))
    return Row("run -d, beyond run", took - base, "ms", 150, f"{took:.0f} ms against {base:.0f} ms")


def waiting(scratch: Path) -> Iterator[Row]:
    delays, slot = [], slot_of("agent")
    for number in range(ROUNDS):
        gate = scratch / f"gate{number}"
        treeward("send", "agent", f"until {gate}")
        with subprocess.Popen(["treeward", "wait", "agent"], stdout=subprocess.DEVNULL) as waiter:
            time.sleep(1.5)
            if not number:
                yield Row("CPU of wait, in 5 s", cpu_used(psutil.Process(waiter.pid), 5), "ms", 10)
            gate.touch()
            os.waitpid(waiter.pid, 0)
            delays.append(time.time() - activity.read(slot)[-1].time)
    yield Row("wait returns, after the hook", statistics.median(delays) * 1000, "ms", 200)


def cpu_used(process: psutil.Process, duration: float) -> float:
    before = sum(process.cpu_times()[:4])
    time.sleep(duration)
    return (sum(process.cpu_times()[:4]) - before) * 1000


def costs() -> Iterator[Row]:
    last = runs.read(slot_of("agent"))
    assert last is not None
    runner = psutil.Process(last.holder.pid)
    [supervisor] = runner.children()
    ours = [runner.parent(), runner, supervisor, *supervisor.children()]
    sizes = [each.memory_full_info() for each in ours]
    # Where the system can tell, a page that several processes share counts once.
    shared = sum(getattr(each, "pss", each.rss) for each in sizes) / 1e6
    whole = sum(each.rss for each in sizes) / 1e6
    yield Row(
        "memory of a task, beside its agent", shared, "MB", 50, f"{whole:.0f} MB if nothing were shared"
    )
    yield Row("CPU of an idle task's runner, in 5 s", cpu_used(runner, 5), "ms", 100)


def rows(scratch: Path) -> Iterator[Row]:
    if not shutil.which("tmux"):
        raise SystemExit("the group `background` needs tmux")
    run("git", "init", "-q", scratch / "app")
    os.chdir(scratch / "app")
    run("git", "commit", "-q", "--allow-empty", "-m", "first")
    (scratch / "claude").write_text(f'#!/bin/sh\nexec {sys.executable} -IS {STAND_IN} "$@"\n')
    (scratch / "claude").chmod(0o755)
    treeward("setup", "claude-code")
    try:
        yield starting()
        treeward("run", "agent", "-d", "-p", "hello", "--", scratch / "claude")
        treeward("wait", "agent")
        yield from waiting(scratch)
        yield from costs()
    finally:
        treeward("stop", "--all")
