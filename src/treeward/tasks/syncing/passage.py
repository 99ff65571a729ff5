"""A task's checkout during a sync: its uncommitted work goes to a rescue, git rebases, and the work returns.

The intent's stage is CARRYING while that work moves, and SYNCING while git is at work. Whatever interrupts
it, the task ends on its branch with its work, either rebased or as it was. It all runs under the slot's lock.
"""

from contextlib import suppress

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool import formats, holders
from treeward.pool.pool import SlotPool
from treeward.pool.record import Intent, LeaseRecord, Record, Stage
from treeward.pool.release import processes
from treeward.pool.rescue import store
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import RECORD, Slot
from treeward.tasks import displacing
from treeward.vcs import durable, trees
from treeward.vcs.branches import Conflict, Load, Plan
from treeward.vcs.history import planning
from treeward.vcs.history.commits import Commits
from treeward.vcs.protocol import Inspection

VERSION = 1  # of the file that describes the load
_REMEMBERED = 30


class Passage:
    """The checkout of a slot whose record has a sync's intent."""

    def __init__(self, pool: SlotPool, slot: Slot, record: Record) -> None:
        if not (record.intent and record.lease):
            raise TreewardError("its record names no task that was being synced")
        self._pool, self._slot, self._record, self._branches = pool, slot, record, pool.branches
        self._intent: Intent = record.intent
        self._lease: LeaseRecord = record.lease
        self._original, self._root = record.intent.commit, record.path
        self._checkout = pool.repository.checkout(record.path, record.worktree_id)
        self._commits = Commits(self._branches, self._branches.git_dir)
        self._displaced, self._carried = (Rescuer(pool, slot, record, "sync") for _ in range(2))
        self._displaced.entry = store.Entry(f"{pool.rescues}/{record.intent.rescue}")
        self._carried.entry = store.Entry(f"{self._displaced.entry.directory}-carried")
        content = files.read_bytes(_load_file(slot))
        self._load = formats.load(Load, content, _load_file(slot), VERSION) if content else None
        # jj rewrites in a draft, so the checkout moves only at the end.
        self._in_place = not pool.traits.commits_working_copy

    @classmethod
    def begin(
        cls, pool: SlotPool, slot: Slot, record: Record, seen: Inspection, onto: str, load: Load | None
    ) -> "Passage":
        durable.settle(pool.branches.git_dir)
        files.remove_file(_load_file(slot))
        if load:
            files.replace_file(_load_file(slot), formats.dump(load, VERSION))
        details = {"commit": seen.head, "branch": seen.branch, "onto": onto, "rescue": store.new_entry("").id}
        return cls(pool, slot, slot.intend(record, Stage.CARRYING if load else Stage.SYNCING, **details))

    def clear_way(self, seen: Inspection, written: set[str]) -> None:
        if (load := self._load) and self._in_place:
            # `add` would remove the folders that this empties, and somebody may be standing in one.
            self._carried.add(self._checkout, seen, [])
            entry = self._carried.entry
            entry.write(entry.read()._replace(paths=load.paths))
            entry.take(self._root, load.paths)
            self._branches.carry(self._root, seen, seen.head, {*load.paths, *load.deleted})
        displacing.clear_way(self._displaced, self._checkout, seen, written)
        self._note(Stage.SYNCING)

    def rewrite(self, plan: Plan, seen: Inspection, message: str) -> str:
        result = self._branches.rewrite(self._root, seen, self._intent.branch, plan, message, push=False)
        if not self._in_place:
            self._note(Stage.SYNCING, result)
            self._branches.introduce(result)
        return result

    def arrive(self, result: str, pushed: list[str]) -> Record:
        """`pushed` has the tips of the task's remote branches, which hold nothing now that it has not had."""
        self._branches.follow(self._root, self._original, result)
        return self._conclude(result, pushed)

    def turn_back(self) -> None:
        """After a rewrite or a merge that has failed."""
        if self._in_place and self._intent.stage == Stage.SYNCING:
            self._go_back(self._look())
        self.recover()

    def recover(self) -> Record:
        """After an interruption. Somebody may have worked here since, and that stays."""
        seen, intent = self._look(), self._intent
        if not self._in_place:
            if seen.head in intent.reached.split():
                self._branches.follow(self._root, seen.head, seen.head)
            return self._conclude(seen.head)
        is_ours = self._branches.was_rewriting(self._root, for_sync=True)
        # git notes a rebase before it logs anything, and a repair leaves the branch before it changes a file.
        is_midway = seen.operation == "rebase" or not seen.branch
        if intent.stage == Stage.SYNCING and is_midway and (is_ours or seen.head == self._original):
            self._go_back(seen)
            return self._conclude(self._original)
        if seen.operation or seen.branch != intent.branch:
            return self._conclude(seen.head, has_room=False)
        if intent.stage == Stage.SYNCING and seen.head == self._original:
            # A power cut may have kept the files that git wrote, and lost its note of that.
            self._go_back(seen)
        try:
            return self._conclude(seen.head)
        except Conflict:
            if not is_ours:
                return self._conclude(seen.head, has_room=False)
        self._go_back(seen)
        return self._conclude(self._original)

    def _note(self, stage: Stage, *reached: str) -> None:
        commits = " ".join(dict.fromkeys([*self._intent.reached.split(), *reached]))
        intent = self._intent._replace(stage=stage, reached=commits)
        if intent != self._intent:
            self._intent, self._record = intent, self._slot.write(self._record._replace(intent=intent))

    def _look(self) -> Inspection:
        seen = self._checkout.inspect(exclusive=True)
        processes.clear_abandoned(self._record, seen.locks)
        return seen

    def _go_back(self, seen: Inspection) -> None:
        """Only the files that git may have written change. Any of them that is in no commit is rescued."""
        branches, root, original, branch = self._branches, self._root, self._original, self._intent.branch
        tip = branches.tips(branch, "").local
        has_begun = bool(seen.operation) or (seen.head, seen.branch) != (original, branch)
        if has_begun:
            self._note(Stage.SYNCING, seen.head, *filter(None, [tip]))
            branches.quit_rewriting(root)
        known = list(dict.fromkeys([original, self._intent.onto, *self._intent.reached.split()]))
        own = planning.paths_of(self._commits.git, self._commits.between([self._intent.onto], [original]))
        written = set[str]().union(*(branches.differing(original, each) for each in known), own)
        written.update(branches.unmerged(seen))
        loose = (leaf for path in seen.untracked for leaf in trees.leaves(root, path.rstrip("/")))
        dirty, moved = written.intersection([*seen.changed, *loose]), branches.differing(seen.head, original)
        # What stands where a file of the original commit must go may be ignored.
        blocking = self._checkout.untracked_among(trees.in_the_way(root, moved))
        present = trees.in_the_way(root, sorted(dirty.union(blocking)))
        strangers = set(present) - self._checkout.committed_among(present, known)
        strangers = {path for path in strangers if not files.is_empty(f"{root}/{path}")}
        if has_begun:
            Rescuer(self._pool, self._slot, self._record, "sync").rescue(self._checkout, sorted(strangers))
        else:
            dirty -= strangers
        branches.carry(root, seen, original, dirty.union(moved))
        if has_begun:
            branches.attach(root, branch, tip, original)

    def _conclude(self, head: str, pushed: list[str] | None = None, *, has_room: bool = True) -> Record:
        """Raises Conflict if the uncommitted work does not fit on `head`."""
        carried = self._carried.entry
        if self._load and carried.exists():
            if has_room and self._unload(self._load, head):
                displacing.drop(carried)
            else:
                name = text.printable(holders.task_name(self._lease))
                self._pool.notify(f"The task {name} was worked on during its sync, and that stays as it is.")
                self._carried.announce()
        if not displacing.give_back(self._displaced.entry, self._root):
            self._displaced.announce()
        if not self._in_place:
            self._tidy_commits(head, pushed or [])
        is_result = has_room and (self._in_place or head in self._intent.reached.split())
        has_moved = is_result and (head != self._original or pushed)
        lease = self._moved_to(head, pushed) if has_moved else self._lease
        record = self._slot.write(self._record._replace(lease=lease, intent=None, recovery_reason=""))
        with suppress(OSError):
            files.remove_file(_load_file(self._slot))
        return record

    def _unload(self, load: Load, head: str) -> bool:
        entry, root = self._carried.entry, self._root
        self._note(Stage.CARRYING)
        try:
            return self._branches.unload(
                root, load, head, entry.files, lambda: displacing.put_back(entry, root)
            )
        except Conflict:
            self._note(Stage.SYNCING)
            raise

    def _tidy_commits(self, head: str, pushed: list[str]) -> None:
        """Under jj, the bookmark has yet to follow, and both versions of each commit are in view."""
        branches, branch, reached = self._branches, self._intent.branch, self._intent.reached.split()
        has_arrived = any(self._commits.contains([head], each) for each in reached[-1:])
        if has_arrived:
            branches.attach(self._root, branch, branches.tips(branch, "").local, head)
        for commit in [self._original, *reached[:-1], *pushed] if has_arrived else reached:
            branches.abandon(commit)

    def _moved_to(self, head: str, pushed: list[str] | None) -> LeaseRecord:
        onto, task = self._intent.onto, self._lease.task
        lease = remembering(self._lease, [self._original, head, *(pushed or ())])
        if not self._commits.contains([head], onto):
            return lease  # it has got only as far as what others had pushed
        if pushed is None and self._commits.contains([head], self._original):
            return lease  # these may be the holder's own commits, made since an interruption
        if task.given and not self._commits.between([task.given], [self._original]):
            return lease.with_task(begins=[onto], given=head, checked="")  # it has yet to do any work
        # Work that the base turns out to have is still the task's last, by which it is known to be merged.
        last = task.own_commit if head == onto else head
        return lease.with_task(begins=[onto], given="", own_commit=last, checked="")


def remembering(lease: LeaseRecord, commits: list[str]) -> LeaseRecord:
    """The lease of a task that has had these commits too."""
    had = [*(each for each in lease.task.had if each not in commits), *dict.fromkeys(commits)]
    return lease.with_task(had=had[-_REMEMBERED:])


def _load_file(slot: Slot) -> str:
    return f"{slot.directory}/{RECORD}.carried"
