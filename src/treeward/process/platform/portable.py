"""The process table, read through psutil. `table` states the contract."""

import os
import socket
import sys
import time

import psutil

from treeward.errors import ProcessUnknown
from treeward.process.entry import Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TICKS_PER_SECOND = 1_000_000
# On macOS, psutil raises SystemError for some processes' arguments and environments.
_FAILURES = (psutil.Error, OSError, SystemError)
_NO_DEVICE = (-1, 0xFFFFFFFF)


def place() -> tuple[str, str, str]:
    # The stamps are in other units than /proc's, so they must never be compared with those.
    if sys.platform == "linux":
        from treeward.process.platform import linux

        machine, boot, namespace = linux.place()
        return machine, boot, f"psutil {namespace}"
    elif sys.platform == "darwin":  # noqa: RET505 - mypy skips other platforms' branches only in this form
        from treeward.process.platform import darwin

        return darwin.machine(), darwin.boot(), "psutil"
    else:
        return os.uname().nodename, "", "psutil"


def pids() -> list[int]:
    if sys.platform == "linux":
        place()  # psutil would list another PID namespace's /proc as if it were ours
    try:
        return [pid for pid in psutil.pids() if pid]
    except (*_FAILURES, IndexError) as error:
        raise ProcessUnknown(f"the process table is unreadable: {error}") from None


def read(pid: int) -> Process | None:
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
                return None
            started, terminal = _start_and_terminal(process)
            parent, name = process.ppid(), _name(process)
        start = round(started * TICKS_PER_SECOND)
        return Process(pid, start, parent, os.getpgid(pid), os.getsid(pid), terminal, name)
    except (psutil.NoSuchProcess, ProcessLookupError, OverflowError):
        return None
    except _FAILURES as error:
        raise ProcessUnknown(f"cannot read process {pid}: {error}") from None


def _start_and_terminal(process: "Any") -> tuple[float, int]:
    """These come from psutil's private parts, which is why its version has an upper bound.

    The public `create_time` moves when the clock is stepped. The public `terminal` lists the terminals once,
    and so finds none for a process in a tab that was opened later.
    """
    inner = process._proc
    if sys.platform == "darwin":
        device = inner._get_kinfo_proc()[psutil._psosx.kinfo_proc_map["ttynr"]]
    else:
        device = int(inner._parse_stat_file()["ttynr"])
    return inner.create_time(monotonic=True), 0 if device in _NO_DEVICE else device


def _name(process: "Any") -> str:
    try:
        return str(process.name())
    except SystemError:  # it reads the arguments to complete a long name
        return str(process._proc.name())


def age(process: Process) -> float:
    # The stamp counts from the boot on Linux, and from the epoch elsewhere.
    if sys.platform == "linux":
        now = time.clock_gettime(time.CLOCK_BOOTTIME)
    else:
        now = time.time()
    return max(0.0, now - process.start / TICKS_PER_SECOND)


def is_stopped(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    except _FAILURES:
        return False


def directory(pid: int) -> str | None:
    try:
        return psutil.Process(pid).cwd() or None
    except _FAILURES:
        return None


def variable(pid: int, name: str) -> str | None:
    return variables(pid).get(name)


def variables(pid: int) -> dict[str, str]:
    try:
        return psutil.Process(pid).environ()
    except _FAILURES:
        return {}


def arguments(pid: int) -> list[str]:
    try:
        return psutil.Process(pid).cmdline()
    except _FAILURES:
        return []


def executable(pid: int) -> str | None:
    try:
        return psutil.Process(pid).exe() or None
    except _FAILURES:
        return None


def listening(pid: int) -> list[str]:
    try:
        streams = [
            each for each in psutil.Process(pid).net_connections("all") if each.type == socket.SOCK_STREAM
        ]
    except _FAILURES:
        return []
    # psutil gives a unix socket no state, but a client's end has no name.
    named = [str(each.laddr) for each in streams if each.family == socket.AF_UNIX and each.laddr]
    return named + ["" for each in streams if each.status == psutil.CONN_LISTEN]


def ports(pid: int) -> set[int]:
    try:
        connections = psutil.Process(pid).net_connections("tcp")
    except _FAILURES:
        return set()
    return {each.laddr.port for each in connections if each.laddr and each.status == psutil.CONN_LISTEN}


def open_files(pid: int) -> list[str]:
    return [path for path, _ in _files(pid)]


def written_files(pid: int) -> list[str]:
    return [path for path, mode in _files(pid) if mode != "r"]


def _files(pid: int) -> list[tuple[str, str]]:
    """Each path with its mode, which is "" on macOS."""
    try:
        return [(file.path, getattr(file, "mode", "")) for file in psutil.Process(pid).open_files()]
    except _FAILURES:
        return []


def pipe(pid: int, descriptor: int) -> str | None:
    if sys.platform == "linux":
        from treeward.process.platform import linux

        return linux.pipe(pid, descriptor)
    elif sys.platform == "darwin":  # noqa: RET505 - mypy skips other platforms' branches only in this form
        from treeward.process.platform import darwin

        return darwin.pipe(pid, descriptor)
    else:
        raise ProcessUnknown("psutil cannot name another process's pipes")


def send(process: Process, signal: int) -> bool:
    try:
        if read(process.pid) != process:
            return False
        os.kill(process.pid, signal)
    except (ProcessLookupError, PermissionError, ProcessUnknown):
        return False
    return True
