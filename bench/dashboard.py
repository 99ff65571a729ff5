"""`list --watch`, on a terminal of its own, with 20 idle tasks."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.measure import Row, python_start, ratio, seconds
from bench.pool import SMALL, Tool, make_repository, settle
from bench.tasks import start
from treeward.pool import activity
from treeward.process import identity

TASKS, IDLE_SECONDS = 20, 60


class Screen:
    def __init__(self, tool: Tool) -> None:
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 120, 0, 0))
        variables = {**os.environ, "TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            ["treeward", "list", "--watch"],
            cwd=tool.repository,
            env=variables,
            preexec_fn=lambda: os.login_tty(theirs),
        )
        os.close(theirs)

    def expect(self, words: str, patience: float = 60) -> None:
        seen, deadline = b"", time.monotonic() + patience
        while (
            words.encode() not in seen
            and select.select([self._ours], [], [], max(0, deadline - time.monotonic()))[0]
        ):
            seen += os.read(self._ours, 1 << 16)

    def cpu_seconds(self) -> float:
        """With that of the git commands that it has run."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return (
            int(Path(f"/proc/{self.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        )

    def close(self) -> None:
        os.write(self._ours, b"q")
        self.expect("\x1b[?1049l")
        self.process.wait()
        os.close(self._ours)


@contextmanager
def watching(tool: Tool) -> Iterator[Screen]:
    screen = Screen(tool)
    try:
        screen.expect("task0")
        yield screen
    finally:
        screen.close()


def report(path: str, state: activity.State) -> None:
    said = activity.Activity("claude-code", "session", identity.identify(os.getpid()), state)
    activity.write(os.path.dirname(path), "agent", said)


def first_paint(tool: Tool) -> float:
    began = time.perf_counter()
    with watching(tool):
        return time.perf_counter() - began


def rows(scratch: Path) -> Iterator[Row]:
    tool = Tool("treeward", make_repository(scratch / "watched", SMALL))
    (tool.repository / "treeward.toml").write_text(f"max_trees = {TASKS}")
    paths = [start(tool, number) for number in range(TASKS)]
    for path in paths:
        report(path, activity.IDLE)
    settle(*paths)
    rounds = [
        (first_paint(tool), 15 * seconds(python_start) + seconds(lambda: tool("list"))) for _ in range(7)
    ]
    paints, allowed = map(list, zip(*rounds, strict=True))
    yield ratio("first paint of 20 tasks", paints, allowed, "15 of python -c pass, and a list", 1)
    with watching(tool) as screen:
        screen.expect("never", 3)
        before = screen.cpu_seconds()
        screen.expect("never", IDLE_SECONDS)
        yield Row(
            "processor time, 20 idle tasks", 100 * (screen.cpu_seconds() - before) / IDLE_SECONDS, "%", 2
        )
        delays = []
        for number in range(1, 10):
            report(paths[number], activity.WAITING)
            delays.append(seconds(lambda n=number: screen.expect(f"{n} waiting for you")))
            screen.expect("never", 0.43)
        yield Row("a change of state is shown, the worst of nine", 1000 * max(delays), "ms", 300)
        yield Row("memory", screen.megabytes(), "MB", 120)
