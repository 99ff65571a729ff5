"""Which processes work in a directory or write to its files, and which of them are the caller's own."""

import os
import stat
from contextlib import suppress
from functools import cache, cached_property
from itertools import pairwise

from treeward import files
from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.process.entry import Process

# Marks treeward's own git calls, so that one command inspecting a slot does not make it look in use.
WORKER = "TREEWARD_WORKER"
_WORKER_SETTING = "treeward.worker="


def worker_mark() -> dict[str, str]:
    return {WORKER: _own_stamp(os.getpid())}


def worker_settings() -> list[str]:
    """The mark for git's command line, where a program may hide its environment."""
    return [worker_setting()] if table.PORTABLE else []


def worker_setting() -> str:
    """Unlike the variable, this is not passed on to a daemon that one of git's hooks starts."""
    return _WORKER_SETTING + _own_stamp(os.getpid())


@cache
def _own_stamp(pid: int) -> str:
    process = table.read_if_possible(pid)
    return stamp(pid, process.start if process else 0)


def stamp(pid: int, start: int) -> str:
    return f"{pid}.{start}"


def workers_of(mark: str) -> list[Process]:
    pids = (pid for pid in table.pids() if mark in (_mark_of(pid), _mark_in_arguments(pid)))
    found = [process for pid in pids if (process := table.read_if_possible(pid))]
    return table.with_descendants(found, table.snapshot()) if found else found


def _mark_of(pid: int) -> str | None:
    mark = table.variable(pid, WORKER)
    return mark if mark or not table.PORTABLE else _mark_in_arguments(pid)


def _mark_in_arguments(pid: int) -> str | None:
    settings = (word for flag, word in pairwise(table.arguments(pid)) if flag == "-c")
    return next((each.partition("=")[2] for each in settings if each.startswith(_WORKER_SETTING)), None)


class Scan:
    """One pass over the process table, made on first use, that answers for any directory."""

    @cached_property
    def _directories(self) -> list[tuple[int, str]]:
        return [(pid, directory) for pid in table.pids() if (directory := table.directory(pid))]

    @cached_property
    def _open_files(self) -> list[tuple[int, str]]:
        # One string for each process, so that a question costs one search and not one for each file.
        found = ((pid, table.open_files(pid)) for pid in table.pids())
        return [(pid, files.folded("\0" + "/\0".join(paths) + "/")) for pid, paths in found if paths]

    @cached_property
    def _lineage(self) -> list[Process]:
        return table.lineage(os.getpid())

    @cached_property
    def _pipeline(self) -> set[Process]:
        return _pipeline(self._lineage) if self._lineage else set()

    def inside(self, directory: str) -> list[Process]:
        """Every process whose working directory is there or below. Raises ProcessUnknown."""
        found = []
        for pid, place in self._directories:
            if files.within(place, directory) and (process := table.read(pid)):
                # Ask again, because the pid may have been reused since the scan.
                still_there = files.within(table.directory(pid) or "", directory)
                if still_there and not _is_worker(process):
                    found.append(process)
        return found

    def writing(self, directory: str) -> list[Process]:
        """Every process that has a file there or below open for writing. Raises ProcessUnknown.

        psutil gives no access mode on macOS, so there a reader counts too: unknown must not permit a reset.
        """
        found, prefix = [], files.folded(f"\0{directory.rstrip('/')}/")
        for pid, paths in self._open_files:
            if prefix in paths and (process := table.read(pid)):
                # Read access modes only for these few. Reading again also guards against a reused pid.
                writes = any(files.within(path, directory) for path in table.written_files(pid))
                if writes and not _is_worker(process):
                    found.append(process)
        return found

    def others(self, processes: list[Process]) -> list[Process]:
        """Those that are not the caller, an ancestor of it, or in its pipeline."""
        return [each for each in processes if each not in self._lineage and each not in self._pipeline]

    def descends_from(self, pid: int) -> bool:
        return any(each.pid == pid for each in self._lineage)

    def on_other_terminals(self, processes: list[Process]) -> list[Process]:
        ours = self._lineage[0].terminal if self._lineage else 0
        return [each for each in processes if each.terminal not in (0, ours)]

    def called_by(self, name: str) -> bool:
        return any(each.name == name for each in self._lineage)


def _is_worker(process: Process) -> bool:
    if table.PORTABLE:  # a command line is not inherited, so it may be a parent that shows the mark
        line = table.lineage(process.pid)
        return any(_mark_of(child.pid) == stamp(parent.pid, parent.start) for child, parent in pairwise(line))
    mark = _mark_of(process.pid)
    return bool(mark) and any(stamp(each.pid, each.start) == mark for each in table.lineage(process.parent))


def _pipeline(lineage: list[Process]) -> set[Process]:
    """What the caller, and the scripts that it is part of, are piped to or from.

    We follow the pipes, because a script's background jobs share its process group too.
    """
    group = [each for each in table.snapshot() if each.group == lineage[0].group]
    ours = [each for each in lineage if each in group]
    try:
        reads = {each: {table.pipe(each.pid, 0)} - {None} for each in group}
        writes = {each: {table.pipe(each.pid, 1), table.pipe(each.pid, 2)} - {None} for each in group}
    except ProcessUnknown:
        return _guess_pipeline(ours, group)
    members = set()
    for outward, inward in ((writes, reads), (reads, writes)):
        pending, seen = list(ours), set(ours)
        while pending:
            pipes = outward[pending.pop()]
            linked = {each for each in group if inward[each] & pipes} - seen
            seen |= linked
            pending += linked
        members |= seen
    return members


def _guess_pipeline(ours: list[Process], group: list[Process]) -> set[Process]:
    """For systems that do not name pipes. A shell starts a pipeline's commands in order, within a moment."""
    members = []
    for each in ours:
        if each.parent <= 1:  # the other children of init are orphans, not a pipeline
            continue
        # Only the caller's own streams can be looked at.
        fed, feeds = (_is_pipe(0), _is_pipe(1) or _is_pipe(2)) if each is ours[0] else (True, True)
        for other in (other for other in group if other.parent == each.parent and other != each):
            later = (other.start, other.pid) > (each.start, each.pid)
            if feeds if later else fed and each.start - other.start < table.TICKS_PER_SECOND // 20:
                members.append(other)
    return set(table.with_descendants(members, group))


def _is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def being_written(found: dict[str, os.stat_result]) -> set[str]:
    """Those of the files that some process has open for writing, even one that is in a container."""
    if not found:
        return set()
    paths = {(each.st_dev, each.st_ino): path for path, each in found.items()}
    names = {os.path.basename(path) for path in found}
    written = set()
    for pid in table.pids():
        # Only a file of the same name is looked at, since another may be on a mount that hangs.
        for target in filter(lambda path: os.path.basename(path) in names, table.written_files(pid)):
            with suppress(OSError):
                seen = os.stat(target if table.PORTABLE else f"/proc/{pid}/root{target}")
                written.add(paths.get((seen.st_dev, seen.st_ino), ""))
    return written - {""}


def have_open(path: str) -> list[Process]:
    """The processes that hold this file open, as far as can be seen."""
    pids = (pid for pid in table.pids() if any(files.same(path, each) for each in table.open_files(pid)))
    return [process for pid in pids if (process := table.read_if_possible(pid))]
