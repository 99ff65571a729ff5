"""Where a task stands in history: which branch is its base now, and which commits are its own.

A lease records where its own work begins. That point moves when the task takes in newer history, whoever
does that, so it is worked out again at each look, and `note` writes it down while it can still be seen.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from treeward.errors import TreewardError, VcsError
from treeward.pool.pool import SlotPool
from treeward.pool.record import LeaseRecord, Record, seconds_since
from treeward.pool.rescue import parked
from treeward.pool.rescue.parked import Parked
from treeward.pool.task_record import TaskRecord
from treeward.tasks import journal
from treeward.tasks.journal import Event, Fate
from treeward.vcs.branches import Own, Tips
from treeward.vcs.history import planning
from treeward.vcs.history.commits import Commits


class Line(NamedTuple):
    """What is stored of a task's place in history."""

    base: str
    lease: LeaseRecord
    path: str = ""  # its checkout, if it has one

    @classmethod
    def of(cls, task: Record | Parked) -> "Line":
        if isinstance(task, Parked):
            return cls(task.base, task.lease)
        return cls(task.base, task.lease or LeaseRecord(""), task.path)


class Base(NamedTuple):
    name: str
    tips: Tips  # the default branch's, if it is gone
    onto: str  # the commit that a task would land on
    diverged: bool
    gone: bool


class Lineage:
    """It remembers what it has learnt about branches, so it serves one look."""

    def __init__(self, pool: SlotPool) -> None:
        self._pool = pool
        self._branches = pool.branches
        self._commits = Commits(self._branches, self._branches.git_dir)
        self._tips: dict[str, Tips] = {}
        self._bases: dict[str, Base] = {}
        self._dropped: dict[str, set[str]] = {}
        self._merged_parents: dict[str, Line | None] = {}

    @cached_property
    def events(self) -> list[Event]:
        return journal.read(self._pool.store)

    def tips(self, name: str) -> Tips:
        if name not in self._tips:
            self._tips[name] = self._branches.tips(name, self._pool.remote)
        return self._tips[name]

    def followed(self, line: Line) -> Line:
        """The line once it has followed its base, if that has landed, been merged or been renamed."""
        lease, first = line.lease, line.base or self._pool.base().name
        name, passed = (first, []) if lease.task.on_default else self._through_events(first, lease.task.heard)
        visited = set()
        while name not in visited:
            visited.add(name)
            tips = self.tips(name)
            if not tips.local and (renamed := self._branches.new_name(name, seconds_since(lease.since))):
                name = renamed
            elif not lease.task.on_default and (parent := self._merged_parent(name, lease.task.heard)):
                name, passed = parent.base, [*passed, *tips.commits]
        if name == lease.branch != first or (lease.task.on_default and not self.tips(name).commits):
            name = self._pool.base().name
        # Release 0.2.0 parked a task without noting where it begins, and a base takes its log along.
        if not (lease.task.begins or passed or self.tips(name).commits):
            passed = list(filter(None, [self._branches.created_at(lease.branch)]))
        if name == first and not passed:
            return line._replace(base=name)
        heard = self.events[-1].number if self.events else 0
        return line._replace(
            base=name, lease=lease.with_task(begins=[*lease.task.begins, *passed], heard=heard)
        )

    def _through_events(self, name: str, heard: int) -> tuple[str, list[str]]:
        """The branch that has taken its place since, and the last commits of the tasks on the way."""
        passed = []
        for event in self.events:
            if event.number > heard and event.branch == name and event.fate != Fate.RETURNED:
                name = event.base
                passed += [event.head] if event.is_done else []
        return name, passed

    def _merged_parent(self, branch: str, heard: int) -> Line | None:
        """The task on that branch, if its work is merged. It may have yet to end, or have been returned."""
        lines = [line for line in self._every_line if line.lease.branch == branch]
        for event in self.events:
            if event.number > heard and event.branch == branch and event.fate == Fate.RETURNED:
                lines.append(line_of(event))
        if not (lines and self.tips(branch).commits):
            return None
        if branch not in self._merged_parents:
            self._merged_parents[branch] = None  # two tasks may have been put on each other
            parent = self.followed(lines[0])
            if self.is_done(parent, self.own(parent, self.base(branch).onto)):
                self._merged_parents[branch] = parent
        return self._merged_parents[branch]

    def task_on(self, branch: str) -> Line | None:
        return next((self.followed(line) for line in self._every_line if line.lease.branch == branch), None)

    def depth(self, base: str) -> int:
        """How many tasks lie below one that has this base, as far as that can be told."""
        below = set[str]()
        with suppress(TreewardError):
            while base and base not in below and (parent := self.task_on(base)):
                below.add(base)
                base = parent.base
        return len(below)

    def received(self, branch: str) -> list[str]:
        """The commits that tasks have landed on the branch."""
        children = (each for each in self._done_on[branch] if each.onto)
        return [commit for each in children for commit in self._commits.between([each.onto], [each.base_tip])]

    @cached_property
    def _every_line(self) -> list[Line]:
        live = [record for _, record in self._pool.slots() if record and record.lease and record.lease.task]
        return [*map(Line.of, live), *map(Line.of, parked.every(self._pool))]

    def base(self, name: str) -> Base:
        if name not in self._bases:
            gone = not self.tips(name).commits
            tips = self.tips(self._pool.base().name if gone else name)
            if not tips.commits:
                raise VcsError("its base is conflicted; settle it with `jj bookmark set`")
            onto, diverged = self._commits.landing_point(tips)
            diverged = diverged and not (gone or self._was_rewritten(name, tips))
            self._bases[name] = Base(name, tips, onto, diverged, gone)
        return self._bases[name]

    def _was_rewritten(self, branch: str, tips: Tips) -> bool:
        """Whether it is a task's branch, and the remote has only an earlier version of that."""
        lines = (line for line in self._every_line if line.lease.branch == branch)
        return any(self.has_had(line, tips.local, tips.remote) for line in lines)

    def has_had(self, line: Line, head: str, commit: str) -> bool:
        last = Own(head, {head: []}, [], [], 0)
        return commit == head or not self._commits.between(self.had(line, last), [commit])

    def had(self, line: Line, own: Own) -> list[str]:
        """The task has had these commits and their ancestors, though it may since have replaced them."""
        task = line.lease.task
        logged = self._branches.had(line.path, line.lease.branch, own)
        return list(dict.fromkeys(filter(None, [own.head, task.own_commit, *task.had, *logged])))

    def prepare(self, name: str) -> None:
        """Learn all that the tasks on that base share, before they are looked at side by side."""
        self._dropped_from(self.base(name))

    def base_has(self, name: str, commit: str) -> bool:
        return self._exists(commit) and self._commits.contains(self.base(name).tips.commits, commit)

    def own(self, line: Line, head: str) -> Own:
        """The commits up to `head` that follow where the work begins, and that were never the base's."""
        base, begins = self.base(line.base), line.lease.task.begins
        if head == base.onto:
            return Own(head, {}, [head], [], 0)
        listing = ("rev-list", "--left-right", "--parents", "--topo-order", "--reverse")
        rows = [row.split() for row in self._commits.git.lines(*listing, f"{base.onto}...{head}", "--")]
        lacking = {row[0][1:]: row[1:] for row in rows if row[0][0] == ">"}
        own = set(lacking)
        if own and (base.diverged or not set(begins).issubset(planning.edge(lacking))):
            own &= set(self._commits.between([*base.tips.commits, *begins], [head]))
        if own and (foreign := own & self._dropped_from(base)):
            own &= set(self._commits.between(foreign - self._made_by(line), [head]))
        commits = {commit: parents for commit, parents in lacking.items() if commit in own}
        left_out = [commit for commit in lacking if commit not in own]
        return Own(
            head,
            commits,
            planning.beginnings(self._commits.git, commits, head),
            left_out,
            len(rows) - len(lacking),
        )

    def _dropped_from(self, base: Base) -> set[str]:
        """The commits that it once had, and those that tasks had before they landed on it in another form."""
        if base.name not in self._dropped:
            past = self._commits.past(base.name, self._pool.remote)
            past += (commit for each in self._done_on[base.name] for commit in (each.head, each.base_tip))
            past = list(set(past).difference(base.tips))
            self._dropped[base.name] = set(self._commits.between(base.tips, past) if past else ())
        return self._dropped[base.name]

    @cached_property
    def _done_on(self) -> defaultdict[str, list[Event]]:
        """For each branch, the tasks whose work it has got, perhaps by way of another."""
        done, successors = defaultdict[str, list[Event]](list), dict[str, str]()
        for event in reversed(self.events):
            last = successors.get(event.base, event.base)
            if event.is_done:
                done[last].append(event)
            if event.fate != Fate.RETURNED:
                successors[event.branch] = last
        return done

    def _made_by(self, line: Line) -> set[str]:
        """After a landing has been undone, the base has had the task's own commits too."""
        lease = line.lease
        made = self._branches.made(line.path, lease.branch).union(self.received(lease.branch))
        if lease.task.begins:
            made.update(
                self._commits.between([*lease.task.begins, lease.task.given], [lease.task.own_commit])
            )
        return made

    def has_worked(self, line: Line, own: Own) -> bool:
        """Whether it has commits beyond those that it was started with."""
        given = line.lease.task.given
        return bool(own.commits) and not (given and not self._commits.between([given], [own.head]))

    def is_merged(self, line: Line, own: Own) -> bool:
        base = self.base(line.base)
        begins = own.begins if own.commits and own.left_out else []
        return not base.gone and self._pool.repository.is_merged(own.head, base.tips.commits, begins)

    def is_done(self, line: Line, own: Own) -> bool:
        """A task that has only pulled the base is merged too, and has yet to do its work."""
        if own.commits:
            return self.has_worked(line, own) and self.is_merged(line, own)
        last, tips = line.lease.task.own_commit, self.base(line.base).tips.commits
        was_merged = self._exists(last) and self._pool.repository.is_merged(last, tips)
        has_worked = was_merged or self._branches.committed_here(line.path, own.head)
        return has_worked and self.is_merged(line, own)

    def _exists(self, commit: str) -> bool:
        return bool(commit and self._commits.git.resolve(f"{commit}^{{commit}}"))

    def noted(self, line: Line, own: Own) -> Line:
        """The line with what `own` shows. Its own commits stay its own while the base has them."""
        lease = line.lease
        if own.begins != lease.task.begins and self._made_by(line).intersection(own.begins):
            return line
        last = own.head if self.has_worked(line, own) else lease.task.own_commit
        return line._replace(lease=lease.with_task(begins=own.begins, own_commit=last))

    def note(self, line: Line, head: str) -> Line:
        """For a caller that has no use for the commits, and that a damaged history must not stop."""
        with suppress(TreewardError):
            line = self.followed(line)
            line = self.noted(line, self.own(line, head))
        return line


def line_of(event: Event) -> Line:
    task = TaskRecord(begins=event.begins, given=event.given, own_commit=event.own_commit, heard=event.number)
    return Line(event.base, LeaseRecord("", branch=event.branch, task=task))


def record_end(pool: SlotPool, line: Line, fate: Fate, head: str, base_tip: str = "", onto: str = "") -> None:
    """Call while the task's branch is still there, since its log tells its children what is not theirs."""
    lease, branches = line.lease, pool.branches
    if not (lease.branch and head):
        return
    pushed = branches.tips(lease.branch, pool.remote).remote
    own_commit = lease.task.own_commit if fate == Fate.RETURNED else head
    event = Event(fate, lease.branch, line.base, head, lease.task.begins, lease.task.given, own_commit)
    event = event._replace(pushed=pushed, base_tip=base_tip, onto=onto)
    if pushed and event.is_done:
        with suppress(TreewardError):  # the end must be recorded even so
            event = event._replace(had_pushed=Lineage(pool).has_had(line, head, pushed))
    journal.add(pool.store, event)
    if fate != Fate.RETURNED:
        move_children(pool, lease.branch)


def record_return(pool: SlotPool, line: Line, head: str) -> None:
    with suppress(TreewardError, OSError):  # a slot can always be freed
        record_end(pool, Lineage(pool).note(line, head), Fate.RETURNED, head)


def move_children(pool: SlotPool, branch: str) -> None:
    """Write down that the tasks on the branch have moved on. One that is busy learns it from the journal."""
    lineage, branches = Lineage(pool), pool.branches
    for slot, seen in pool.slots():
        if seen and seen.lease and seen.base == branch and (lock := slot.try_lock()):
            with lock, suppress(TreewardError):
                if (record := slot.require()).lease and not record.intent:
                    line = Line.of(record)
                    line = lineage.noted(line, lineage.own(line, branches.head_of(record.path)))
                    slot.write(stored(record, lineage.followed(line)))


def stored(record: Record, line: Line) -> Record:
    return record._replace(base=line.base, lease=line.lease)
