"""Timing commands, and the rows that benchmarks report."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Row(NamedTuple):
    work: str
    value: float
    unit: str
    limit: float | None = None
    detail: str = ""


def run(*argv: object, **options: Any) -> str:
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    if result.returncode:
        raise SystemExit(f"{argv} exited {result.returncode}: {result.stderr}")
    return result.stdout.rstrip("\n")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python_start() -> None:
    run(sys.executable, "-c", "pass")


def ratio(work: str, times: list[float], baselines: list[float], baseline: str, limit: float | None) -> Row:
    took, base = statistics.median(times), statistics.median(baselines)
    return Row(
        work, took / base, "x", limit, f"{took * 1000:.0f} ms against {base * 1000:.0f} ms, {baseline}"
    )


def against_python(work: str, action: Callable[[], object], limit: float, rounds: int = 31) -> Row:
    """The action's median time over the interpreter's, taken in turns so that both see the same load."""
    pairs = [(seconds(action), seconds(python_start)) for _ in range(rounds)]
    return ratio(work, [pair[0] for pair in pairs], [pair[1] for pair in pairs], "python -c pass", limit)


def peak_memory(*argv: str, **options: Any) -> float:
    """The most MB that treeward's own process held. The kernel's count for a child includes git's."""
    probe = (
        "import sys; from treeward.cli.main import main; status = main(); "
        "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line)); sys.exit(status)"
    )
    return int(run(sys.executable, "-c", probe, *argv[1:], **options).split()[-2]) / 1024
