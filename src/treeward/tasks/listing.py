"""What each task is doing, what it has changed, and what it would conflict with.

Nothing here takes a lock, touches an index, or adds an object to the user's repository.
"""

import os
import time
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from treeward import text, threads
from treeward.errors import TreewardError, VcsError
from treeward.pool import activity
from treeward.pool.activity import WAITING, WORKING
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.pool.runs import QUEUED
from treeward.process.residents import Scan
from treeward.tasks import clashes, park, standing, states
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Base, Line, Lineage
from treeward.tasks.pull_requests import last_seen
from treeward.tasks.pull_requests.last_seen import PullRequest
from treeward.tasks.task import Task
from treeward.vcs.branches import Own, Style, Work
from treeward.vcs.history import inner_work
from treeward.vcs.history.commits import Commits
from treeward.vcs.history.inner_work import Submodule
from treeward.vcs.history.planning import Planner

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
    base_gone: bool = False
    operation: str = ""  # what git has stopped in, such as a rebase
    id: str = ""
    background: bool = False
    outcome: str = ""  # "done" or "failed", once its turn or its command has ended
    exit_status: int | None = None
    message: str = ""  # its agent's question, last answer or error
    unread: bool = False  # nobody has looked at that message
    landed: bool = False  # its work is on the base, and it has yet to end
    pr: PullRequest | None = None  # as it was last seen

    @property
    def needs_you(self) -> bool:
        is_stuck = (self.outcome == standing.FAILED and not self.landed) or bool(
            self.pr and self.pr.needs_you
        )
        return self.state == WAITING or (is_stuck and self.state not in (WORKING, QUEUED))


class Contents(NamedTuple):
    root: str  # the directory that holds the task's uncommitted files
    work: Work
    submodules: Sequence[Submodule] = ()  # those with work that cannot be read from `root` alone
    operation: str = ""
    is_earlier: bool = False  # the operation has moved HEAD, and this is the work from before it
    is_dirty: bool = False


class _Seen(NamedTuple):
    status: TaskStatus
    snapshot: str = ""
    paths: Sequence[str] = ()


def divergence(pool: SlotPool, base: Base) -> str:
    name, remote = text.printable(base.name), text.printable(pool.remote)
    return f"{name} and {remote}/{name} have diverged. Tasks are compared with your {name}, and land on it."


def with_snapshot(own: Own, snapshot: str) -> Own:
    """As they would be once the uncommitted work is committed."""
    if snapshot == own.head:
        return own
    return own._replace(head=snapshot, commits={**own.commits, snapshot: [own.head]})


def contents_of(pool: SlotPool, task: Task | Parked) -> Contents:
    if isinstance(task, Parked):
        work, entry = Work(park.head_of(pool, task), task.lease.branch, task.changed), task.entry
        state = entry.read().state if pool.traits.has_submodules and task.changed else None
        inner = inner_work.in_rescue(entry.directory, entry.files, state, task.changed) if state else []
        return Contents(entry.files, work, inner, is_dirty=bool(work.paths))
    path = task.record.path
    pool.repository.checkout(path, task.record.worktree_id)  # raises if the slot is damaged
    branches = pool.branches
    work = branches.work_in(path, monitored=True)
    if not work.head:
        raise VcsError("its branch has no commit")
    operation, earlier = branches.stopped_in(path)
    found = Contents(path, work, operation=operation, is_dirty=bool(work.paths))
    # The files then belong to some commit on the way, and say nothing of the task as a whole.
    return (
        found._replace(work=Work(earlier, "", []), is_earlier=True) if earlier and not work.branch else found
    )


def survey(pool: SlotPool, chosen: Iterable[Task | Parked] | None = None) -> list[TaskStatus]:
    found, scan = list(tasks.every(pool) if chosen is None else chosen), Scan()
    if not found:
        return []
    branches = pool.branches
    count = min(os.cpu_count() or 2, 8) + 1
    with Commits.scratch(branches, pool.repo or branches.git_dir) as commits:
        history = Lineage(pool)
        known = [(task, _facts(pool, task, scan), _follow(history, task)) for task in found]
        for name in dict.fromkeys(line.base for _, _, line in known if isinstance(line, Line)):
            if history.base(name).diverged:
                pool.notify(divergence(pool, history.base(name)))
        seen = threads.each(lambda each: _look(pool, commits, history, *each), known, count)
        # A lease that somebody merely stands in is not a task.
        seen = [
            each
            for task, each in zip(found, seen, strict=True)
            if task.lease.task or each.status.work != "none" or each.status.error
        ]
        sides = [clashes.Side(each.snapshot, each.paths, each.status.behind) for each in seen]
        conflicts = [list(each.status.conflicts) for each in seen]
        for (one, other), paths in clashes.between(pool, commits, sides).items():
            for own, rival in ((conflicts[one], seen[other]), (conflicts[other], seen[one])):
                # A child's conflict with its parent may be there already, as one with its base.
                if paths and all(each.other not in (rival.status.name, rival.status.branch) for each in own):
                    own.append(Conflict(rival.status.name, paths))
    listed = [each.status._replace(conflicts=tuple(own)) for each, own in zip(seen, conflicts, strict=True)]
    requests = last_seen.requests(pool.store)
    return sorted((each._replace(pr=requests.get(each.id)) for each in listed), key=urgency)


def at_a_glance(pool: SlotPool, places: Container[str] | None = None) -> list[TaskStatus]:
    """What the agents are doing, with no call of git. `places` picks tasks by their slots' directories."""
    scan, found = Scan(), tasks.every(pool)
    return [_facts(pool, task, scan) for task in found if places is None or standing.place_of(task) in places]


def urgency(task: TaskStatus) -> tuple[bool, bool, bool, int, str]:
    """Those who need the user come first: questions, then failures, then answers that nobody has read."""
    rank = list(states.LOOKS).index(task.state)
    return task.state != WAITING, not task.needs_you, not task.unread, rank, task.name


def _facts(pool: SlotPool, task: Task | Parked, scan: Scan) -> TaskStatus:
    lease, news = task.lease, standing.of(task, scan)
    if isinstance(task, Parked):
        path, port, base, active_at = None, task.port, task.base, task.time
    else:
        path, port, base = task.record.path, task.record.port, task.record.base
        active = max([lease.task.active_at, *(each.time for each in activity.read(task.slot.directory))])
        active_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(active)) if active else lease.since
    agent = tasks.conversation(task).host or lease.agent.entry
    return TaskStatus(task.name, lease.branch, path, port, agent, active_at, news.state)._replace(
        base=base,
        repository=pool.repo or pool.store,
        id=lease.task_id,
        background=news.background,
        outcome=news.outcome,
        exit_status=news.exit_status,
        message=news.message,
        unread=news.unread,
        landed=lease.task.landed,
    )


def _follow(history: Lineage, task: Task | Parked) -> Line | TreewardError:
    try:
        line = history.followed(tasks.line_of(task))
        history.prepare(line.base)
    except TreewardError as error:
        return error
    return line


def _look(
    pool: SlotPool,
    commits: Commits,
    history: Lineage,
    task: Task | Parked,
    status: TaskStatus,
    line: Line | TreewardError,
) -> _Seen:
    if isinstance(line, TreewardError):
        return _Seen(status._replace(work="uncommitted", error=str(line)))
    base = history.base(line.base)
    status = status._replace(base=base.name, base_gone=base.gone)
    for last_try in (False, True):  # an agent may delete a file between our seeing it and reading it
        try:
            found = contents_of(pool, task)
            work, own = found.work, history.own(line, found.work.head)
            snapshot = inner_work.snapshot(commits, found.root, work, found.submodules, largest=_LARGEST)
            added, removed, paths, files = commits.compare(commits.fork(own), snapshot)
            clashing = _conflicts_with_base(pool, commits, history, line, own, snapshot)
            break
        except (TreewardError, OSError) as error:
            if last_try:
                return _Seen(status._replace(work="uncommitted", error=text.failure(error)))
    status = status._replace(ahead=len(own.commits), behind=0 if base.gone else own.behind)
    status = status._replace(added=added, removed=removed, files=files, operation=found.operation)
    status = status._replace(branch=work.branch or status.branch, work=_word(commits, found, own))
    status = status._replace(landed=status.landed and status.work == "none")  # it may have gone on since
    status = status._replace(conflicts=(Conflict(base.name, clashing),) if clashing else ())
    return _Seen(status, snapshot, paths)


def _conflicts_with_base(
    pool: SlotPool, commits: Commits, history: Lineage, line: Line, own: Own, snapshot: str
) -> tuple[str, ...]:
    """What `land -m` would find."""
    base, whole = history.base(line.base), with_snapshot(own, snapshot)
    if base.gone or not whole.commits or not (own.behind or own.left_out):
        return ()
    paths = Planner(commits.git, whole, base.onto).conflicts(Style(pool.config.local_style))
    return () if paths and whole == own and history.is_merged(line, own) else tuple(paths)


def _word(commits: Commits, found: Contents, own: Own) -> str:
    if found.is_dirty:
        return "uncommitted"
    if not own.commits:
        return "none"
    return "pushed" if commits.is_pushed(found.work.head) else "committed"
