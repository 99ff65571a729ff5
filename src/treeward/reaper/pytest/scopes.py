"""Telling which part of a test run started each process, without being a subreaper.

Before each test or fixture runs, this process takes a label, as a tag and as a mark, which its children
inherit. A label combines the run's random number, the worker's number and the scope's number.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from treeward.errors import ProcessUnknown
from treeward.process import table, tags
from treeward.process.entry import Process
from treeward.reaper import marks

SESSION, TEST = 0, 1  # the scopes of wider fixtures follow

_WORKER_BITS, _SCOPE_BITS = 12, 14
_RUN_BITS = marks.BITS - _WORKER_BITS - _SCOPE_BITS
_TAG_PREFIX = "pytest-"
_SETTLED_AGE = 1.0  # a younger process may be part way through exec, when its environment reads as empty

# Python starts these once, on first use, and they leave when it does.
_TRACKERS = ("multiprocessing.resource_tracker import main", "loky.backend.resource_tracker import main")
_FORK_SERVER = "multiprocessing.forkserver import main"


class Label(NamedTuple):
    worker: int
    scope: int


def new_run() -> int:
    return int.from_bytes(os.urandom(8)) >> (64 - _RUN_BITS) | 1 << (_RUN_BITS - 1)


def label_of(pid: int, run: int) -> Label | None:
    """The worker and scope that the process is labelled with, if it is of this run."""
    mark = marks.read(pid)
    return _decode([mark or 0], run) or _decode(_labels_in(tags.tags_of(pid)), run)


def is_inside(run: int) -> bool:
    return label_of(os.getpid(), run) is not None


def _labels_in(found: list[str]) -> list[int]:
    numbers = (tag.removeprefix(_TAG_PREFIX) for tag in reversed(found) if tag.startswith(_TAG_PREFIX))
    return [int(number) for number in numbers if number.isdecimal()]


def _decode(labels: list[int], run: int) -> Label | None:
    for label in labels:
        if label >> (_WORKER_BITS + _SCOPE_BITS) == run:
            return Label(*divmod(label % (1 << (_WORKER_BITS + _SCOPE_BITS)), 1 << _SCOPE_BITS))
    return None


class Scopes:
    """Records which scope owns each process that this pytest process starts. Earlier children are ignored."""

    def __init__(self, run: int, worker: int) -> None:
        self._run = run
        self._pid = os.getpid()  # a test may mock the call
        self._worker = worker % (1 << _WORKER_BITS)
        self._old_tags = os.environ.get(tags.VARIABLE)
        self._old_mark = marks.read(self._pid)
        self._owners: dict[Process, int] = {}
        self._helpers: set[Process] = set()
        self._open = {SESSION, TEST}
        self._earlier = set(table.snapshot())
        self._strangers = {process.pid for process in self._earlier}
        self.current = SESSION
        self._put_on_label()

    def open(self) -> int:
        scope = min(set(range(len(self._open) + 1)) - self._open)
        self._open.add(scope)
        return scope

    def switch(self, scope: int) -> None:
        """From now on, new processes are this scope's."""
        self.look()
        self.current = scope
        self._put_on_label()

    def look(self) -> bool:
        """Read the process table. False while a fixture's mocks of `os` or `open` hide it."""
        try:
            self._take_census()
        except Exception:  # a mock can make any call fail in any way
            return False
        return True

    def had_members(self, scope: int) -> bool:
        """Whether the scope had any process when the table was last read."""
        return scope in self._owners.values()

    def members(self, scope: int) -> list[Process]:
        self._take_census()
        return [process for process, owner in self._owners.items() if owner == scope]

    def close(self, scope: int) -> None:
        """Give what is left, spared or unkillable, to the session, so that no later test is blamed."""
        self._owners.update({process: SESSION for process, owner in self._owners.items() if owner == scope})
        if scope > TEST:
            self._open.discard(scope)

    def everything(self) -> list[Process]:
        """What is left of the whole run, other workers' processes included."""
        self._strangers.clear()
        self._take_census(any_worker=True)
        return list(self._owners)

    def take_off_label(self) -> None:
        os.environ.pop(tags.VARIABLE, None)
        if self._old_tags is not None:
            os.environ[tags.VARIABLE] = self._old_tags
        if self._old_mark is not None:
            marks.put(self._pid, self._old_mark)

    def _put_on_label(self) -> None:
        label = (self._run << _WORKER_BITS | self._worker) << _SCOPE_BITS | self.current
        os.environ.update(tags.tagged({tags.VARIABLE: self._old_tags or ""}, f"{_TAG_PREFIX}{label}"))
        marks.put(self._pid, label)

    def _take_census(self, any_worker: bool = False) -> None:
        # We skip pids known to belong to others, so that a large table does not slow each test. If such a
        # pid is reused between two reads, only `everything` finds the new process.
        pids = set(table.pids())
        if self._pid not in pids:
            raise ProcessUnknown("the process table lacks this process")
        self._strangers &= pids
        read = map(table.read_if_possible, sorted(pids - self._strangers))
        recent = [process for process in read if process and process not in self._earlier]
        labels = {process: self._scope_on(process, any_worker) for process in recent}
        ours = [
            process
            for process in recent
            if process.parent == self._pid or process in self._owners or labels[process] is not None
        ]
        family = table.with_descendants(ours, recent)
        self._assign(family, labels)
        others = set(recent).difference(family)
        self._strangers.update(process.pid for process in others if table.age(process) > _SETTLED_AGE)

    def _scope_on(self, process: Process, any_worker: bool) -> int | None:
        label = label_of(process.pid, self._run)
        return label.scope if label and (any_worker or label.worker == self._worker) else None

    def _assign(self, family: Iterable[Process], labels: dict[Process, int | None]) -> None:
        by_pid = {process.pid: process for process in sorted(family, key=lambda process: process.start)}
        owners: dict[Process, int] = {}
        for process in by_pid.values():
            parent, label = by_pid.get(process.parent), labels[process]
            if _is_helper(process):
                self._helpers.add(process)
            elif process in self._owners:
                owners[process] = self._owners[process]
            elif parent in owners:
                owners[process] = owners[parent]
            elif label in self._open and parent not in self._helpers:  # a fork server's label is stale
                owners[process] = label
            else:
                owners[process] = self.current
        self._owners = owners


def _is_helper(process: Process) -> bool:
    if process.parent != os.getpid():  # a fork server's children have its command line
        return False
    line = " ".join(table.arguments(process.pid))
    return any(helper in line for helper in (*_TRACKERS, _FORK_SERVER))
