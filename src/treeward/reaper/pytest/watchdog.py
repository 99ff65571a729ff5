"""A process that clears a test run's processes if pytest dies before it can."""

import os
import subprocess
from collections.abc import Sequence

from treeward.errors import TreewardError
from treeward.process import table, terminate
from treeward.process.entry import Process
from treeward.process.watch import Watch
from treeward.reaper import helper, leaks, signals
from treeward.reaper.pytest import scopes


def start(run: int, grace: float, spare: Sequence[str]) -> Process:
    """Call before this process takes the run's label. The watchdog detaches, so tests see no extra child."""
    argv = helper.command(__name__, run, grace, *spare)
    started = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    watchdog = table.read(int(started.stdout)) if started.stdout else None
    if watchdog is None:
        raise TreewardError(f"cannot start the watchdog: {started.stderr.strip()}")
    return watchdog


def dismiss(watchdog: Process) -> None:
    table.send(watchdog, signals.KILL)
    terminate.wait_for([watchdog], terminate.KILL_DEADLINE)


def main(run: str, grace: str, *spare: str) -> int:
    owner = table.read(os.getppid())
    if owner is None:
        return 1
    if watchdog := helper.detach():
        os.write(1, str(watchdog).encode())
        return 0
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    Watch(owner).wait()
    leaks.clear(lambda: _labelled(int(run), owner), float(grace), spare)
    return 0


def _labelled(run: int, owner: Process) -> list[Process]:
    recent = [process for process in table.snapshot() if table.may_be_later(process, owner)]
    roots = (process for process in recent if scopes.label_of(process.pid, run))
    return table.with_descendants(roots, recent)
