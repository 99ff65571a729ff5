"""What each task is doing, what it has changed, and what it would conflict with.

Nothing here takes a lock, touches an index, or adds an object to the user's repository.
"""

import itertools
import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from treeward import text, threads
from treeward.errors import TreewardError, VcsError
from treeward.pool import activity
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.process.residents import Scan
from treeward.tasks import task as tasks
from treeward.tasks.task import Task
from treeward.vcs import branches as vcs_branches
from treeward.vcs import trees
from treeward.vcs.branches import Tips, Work
from treeward.vcs.git.tasks import commits as git_commits
from treeward.vcs.git.tasks.commits import Commits, Comparison

PARKED = "parked"
_ORDER = (WAITING, IDLE, STOPPED, WORKING, PARKED)  # those who need the user come first
_LARGEST = 16 << 20  # a listing reads no larger file


class Conflict(NamedTuple):
    other: str  # a task's name, or the base's
    paths: tuple[str, ...]


class TaskStatus(NamedTuple):
    """One task, as `treeward list --json` shows it."""

    name: str
    branch: str
    path: str | None
    port: int
    agent: str
    active_at: str
    state: str
    work: str = "none"
    ahead: int = 0
    behind: int = 0
    added: int = 0
    removed: int = 0
    files: int = 0
    conflicts: tuple[Conflict, ...] = ()
    base: str = ""
    repository: str = ""
    error: str = ""  # why its work could not be read; it then counts as uncommitted


class Base(NamedTuple):
    name: str
    tips: Tips
    onto: str  # the commit that a task would land on
    diverged: bool


class _Seen(NamedTuple):
    status: TaskStatus
    snapshot: str = ""
    paths: Sequence[str] = ()


def base_of(pool: SlotPool, commits: Commits, name: str) -> Base:
    name = name or pool.base().name
    tips = vcs_branches.of(pool.repository).tips(name, pool.remote)
    if not tips.commits:
        raise TreewardError(f"its base, {text.printable(name)}, no longer exists")
    return Base(name, tips, *commits.landing_point(tips))


def divergence(pool: SlotPool, base: Base) -> str:
    name, remote = text.printable(base.name), text.printable(pool.remote)
    return f"{name} and {remote}/{name} have diverged. Tasks are compared with your {name}, and land on it."


def base_name(task: Task | Parked) -> str:
    return task.base if isinstance(task, Parked) else task.record.base


def work_of(pool: SlotPool, task: Task | Parked) -> tuple[str, Work]:
    """The directory that holds the task's uncommitted files, and what its work is."""
    branches = vcs_branches.of(pool.repository)
    if isinstance(task, Parked):
        return task.entry.files, Work(task.head, task.lease.branch, task.changed)
    pool.repository.checkout(task.record.path, task.record.worktree_id)  # raises if the slot is damaged
    work = branches.work_in(task.record.path, monitored=True)
    if not work.head:
        raise VcsError("its branch has no commit")
    return task.record.path, work


def survey(pool: SlotPool, chosen: Iterable[Task | Parked] | None = None) -> list[TaskStatus]:
    found, scan = list(tasks.every(pool) if chosen is None else chosen), Scan()
    if not found:
        return []
    branches = vcs_branches.of(pool.repository)
    count = min(os.cpu_count() or 2, 8) + 1
    with git_commits.scratch(branches, pool.repo or branches.git_dir) as commits:
        bases: dict[str, Base | TreewardError] = {}
        for name in set(map(base_name, found)):
            try:
                bases[name] = base = base_of(pool, commits, name)
                if base.diverged:
                    pool.notify(divergence(pool, base))
            except TreewardError as error:
                bases[name] = error
        known = [(task, _facts(pool, task, scan), bases[base_name(task)]) for task in found]
        seen = threads.each(lambda each: _look(pool, commits, *each), known, count)
        # A lease that somebody merely stands in is not a task.
        seen = [
            each
            for task, each in zip(found, seen, strict=True)
            if task.lease.task or each.status.work != "none" or each.status.error
        ]
        pairs = _overlapping(seen)
        clashes = threads.each(lambda pair: _clash(commits, seen[pair[0]], seen[pair[1]]), pairs, count)
        conflicts = [list(each.status.conflicts) for each in seen]
        for (one, other), paths in zip(pairs, clashes, strict=True):
            if paths:
                conflicts[one].append(Conflict(seen[other].status.name, paths))
                conflicts[other].append(Conflict(seen[one].status.name, paths))
    listed = [each.status._replace(conflicts=tuple(own)) for each, own in zip(seen, conflicts, strict=True)]
    return sorted(listed, key=lambda each: (_ORDER.index(each.state), each.name))


def _facts(pool: SlotPool, task: Task | Parked, scan: Scan) -> TaskStatus:
    agent, repository = tasks.conversation(task).host, pool.repo or pool.store
    if isinstance(task, Parked):
        facts = TaskStatus(task.name, task.lease.branch, None, task.port, agent, task.time, PARKED)
        return facts._replace(base=task.base, repository=repository)
    times = [each.time for each in activity.read(task.slot.directory)]
    active = max([*times, task.lease.active_at])
    active_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(active)) if active else task.lease.since
    record, state = task.record, tasks.state(task, scan)
    facts = TaskStatus(task.name, task.lease.branch, record.path, record.port, agent, active_at, state)
    return facts._replace(base=record.base, repository=repository)


def _look(
    pool: SlotPool, commits: Commits, task: Task | Parked, status: TaskStatus, base: Base | TreewardError
) -> _Seen:
    if isinstance(base, TreewardError):
        return _Seen(status._replace(work="uncommitted", error=str(base)))
    for last_try in (False, True):  # an agent may delete a file between our seeing it and reading it
        try:
            root, work = work_of(pool, task)
            snapshot = commits.snapshot(root, work, largest=_LARGEST)
            compared = commits.compare(work.head, snapshot, base.tips, base.onto, diverged=base.diverged)
            break
        except (TreewardError, OSError) as error:
            if last_try:
                return _Seen(status._replace(work="uncommitted", error=text.failure(error)))
    _, ahead, behind, added, removed, paths, files = compared
    status = status._replace(ahead=ahead, behind=behind, added=added, removed=removed, files=files)
    status = status._replace(branch=work.branch or status.branch, work=_word(commits, work, compared))
    seen = _Seen(status, snapshot, paths)
    if behind and paths and (clashing := _clash(commits, seen, _Seen(status, base.onto, paths))):
        return seen._replace(status=status._replace(conflicts=(Conflict(base.name, clashing),)))
    return seen


def _word(commits: Commits, work: Work, compared: Comparison) -> str:
    if work.paths:
        return "uncommitted"
    if not compared.ahead:
        return "none"
    return "pushed" if commits.is_pushed(work.head) else "committed"


def _overlapping(seen: list[_Seen]) -> list[tuple[int, int]]:
    """The pairs that are worth a merge: both change one path, or one makes a file of the other's folder."""
    changers: dict[str, list[int]] = {}
    for number, each in enumerate(seen):
        for path in each.paths:
            changers.setdefault(path, []).append(number)
    pairs = {
        pair for numbers in set(map(tuple, changers.values())) for pair in itertools.combinations(numbers, 2)
    }
    for path, numbers in changers.items():
        above = [other for parent in trees.parents(path) for other in changers.get(parent, ())]
        pairs.update((min(pair), max(pair)) for pair in itertools.product(numbers, above))
    return sorted(pair for pair in pairs if pair[0] != pair[1])


def _clash(commits: Commits, one: _Seen, other: _Seen) -> tuple[str, ...]:
    try:
        paths = commits.conflicts(one.snapshot, other.snapshot)
    except VcsError:  # they have no commit in common
        return ()
    if one.paths is other.paths:
        return tuple(paths)
    # Where their bases differ, the merge also has conflicts between one task and the newer base.
    sides = [{step for path in each.paths for step in (path, *trees.parents(path))} for each in (one, other)]
    shared = sides[0] & sides[1] & {*one.paths, *other.paths}
    renamed = set(one.paths) ^ set(other.paths) if one.status.behind == other.status.behind else set()
    return tuple(path for path in paths if path in shared or path in renamed)


def diff(pool: SlotPool, task: Task | Parked, options: Sequence[str], *, capture: bool) -> tuple[int, str]:
    """All of the task's work since it left the base. Gives git's exit status, and its text if captured."""
    branches = vcs_branches.of(pool.repository)
    place = (pool.repo or branches.git_dir) if isinstance(task, Parked) else task.record.path
    root, work = work_of(pool, task)
    with git_commits.scratch(branches, place) as commits:
        base = base_of(pool, commits, base_name(task))
        if base.diverged:
            pool.notify(divergence(pool, base))
        return commits.diff(
            commits.fork(work.head, base.tips), commits.snapshot(root, work), options, capture=capture
        )
