"""A task's checkout during a landing: going to the commit that is to land, and back onto the task's branch.

A trial goes `begin`, `rewrite`, the checks, and `conclude`, or `recover` if it was interrupted. Its intent's
stage is REWRITING while git works, and LANDING once the result is checked out. The intent names the task's
original commit, and from then on the task's `own_commit` names the result.
All of this runs under the slot's lock.
"""

import shlex
from functools import cached_property

from treeward import files, text
from treeward.errors import TreewardError
from treeward.pool import holders
from treeward.pool.pool import SlotPool
from treeward.pool.record import Intent, LeaseRecord, Record, Stage
from treeward.pool.release import processes
from treeward.pool.rescue import store
from treeward.pool.rescue.save import Rescuer
from treeward.pool.slot import Slot
from treeward.process import table, tags
from treeward.process.entry import Process
from treeward.process.residents import Scan
from treeward.process.terminate import end_all
from treeward.tasks import displacing, lineage
from treeward.tasks.checking import Checking
from treeward.tasks.journal import Fate
from treeward.tasks.lineage import Line
from treeward.vcs import durable, trees
from treeward.vcs.branches import Plan, Work
from treeward.vcs.protocol import Inspection, Salvage


class Trial:
    """The checkout of a slot whose record has a landing's intent."""

    def __init__(self, pool: SlotPool, slot: Slot, record: Record) -> None:
        if not (record.intent and record.lease):
            raise TreewardError("its record names no task that was being landed")
        self._pool, self._slot, self._record = pool, slot, record
        self._intent: Intent = record.intent
        self._lease: LeaseRecord = record.lease
        self._original = record.intent.commit
        # The commit that is to land. Until git has made that, it is the original.
        self._result = (
            record.lease.task.own_commit if record.intent.stage == Stage.LANDING else self._original
        )
        self._displaced = Rescuer(pool, slot, record, "land")  # holds ignored files that are in git's way
        if record.intent.rescue:
            self._displaced.entry = store.Entry(f"{pool.rescues}/{record.intent.rescue}")
        self._tag = f"{record.lease.id}-land"
        self._branches = pool.branches
        self._checkout = pool.repository.checkout(record.path, record.worktree_id)

    @classmethod
    def begin(cls, pool: SlotPool, slot: Slot, record: Record, work: Work, onto: str) -> "Trial":
        branches = pool.branches
        if work.branch:
            branches.catch_up(work.branch, work.head)
        durable.settle(branches.git_dir)
        details = {"commit": work.head, "branch": work.branch, "onto": onto, "rescue": store.new_entry("").id}
        lease = record.lease and record.lease.with_task(landed=False)
        return cls(pool, slot, slot.intend(record._replace(lease=lease), Stage.REWRITING, **details))

    @cached_property
    def checking(self) -> Checking:
        rescuer = Rescuer(self._pool, self._slot, self._record, "land")
        return Checking(rescuer, self._checkout, self._displaced.entry.id)

    def tagged(self, check: str) -> str:
        """The check's command line, marked so that its processes can be told from the task's others."""
        return f'{tags.VARIABLE}="${tags.VARIABLE}:{self._tag}" exec /bin/sh -c {shlex.quote(check)}'

    def rewrite(self, plan: Plan, seen: Inspection, message: str, written: set[str], *, push: bool) -> str:
        """Make the commit that is to land, and check it out. git may write the paths `written` on the way."""
        branches, path, branch = self._branches, self._checkout.path, self._intent.branch
        if branch != (self._lease.branch or branch) and branches.detach(path, self._original):
            branch = ""  # the task has gone to a branch that is not its own, which must not move
        displacing.clear_way(self._displaced, self._checkout, seen, written)
        result = branches.rewrite(path, seen, branch, plan, message, push=push)
        self.check_out(result)
        self._put_back()
        return result

    def check_out(self, result: str) -> None:
        lease = self._lease.with_task(own_commit=result)
        intent = self._intent._replace(stage=Stage.LANDING)
        self._record = self._slot.write(self._record._replace(lease=lease, intent=intent))
        self._intent, self._result = intent, result
        if result in (self._original, self._branches.head_of(self._checkout.path)):
            return
        self._branches.introduce(result)
        seen = self._look()
        if seen.head != self._original or seen.changed:
            raise TreewardError("it has just changed; try again")
        self._force(seen, result, *self._strangers(seen, result), rescuer=self._displaced)

    def conclude(self, *, landed: bool, after_checks: bool) -> Record:
        """Put the task on its branch again, at the result if that has landed, and drop the intent.

        `after_checks` says that what has changed is the checks' doing, so it goes to the rescue.
        """
        self._end_checks()
        return self._wind_up(landed=landed, after_checks=after_checks)

    def recover(self) -> Record:
        """As `conclude`, after an interruption. Somebody may have worked here since, and that stays."""
        self._end_checks()
        landed = self._intent.stage == Stage.LANDING and self._has_landed()
        return self._wind_up(landed=landed, after_checks=False)

    def _wind_up(self, *, landed: bool, after_checks: bool) -> Record:
        stage, branch = self._intent.stage, self._intent.branch
        if landed and branch != (self._lease.branch or branch):
            branch = ""  # the task had gone to a branch that is not its own
        if stage == Stage.REWRITING:
            self._stop_rewriting()  # this finds out the result, if git has finished
        original, result = self._original, self._result
        head = self._settle(branch, landed=landed, after_checks=after_checks)
        stays_rebased = result != original and self._contains(head, result)
        if result != original:
            self._branches.abandon(original if landed or stays_rebased else result)
        if not self._put_back():
            self._displaced.announce()
        if stage == Stage.LANDING:
            seeds = self._record.seeds | self.checking.conclude(landed=landed)
            self._record = self._record._replace(seeds=seeds)
        return self._record_outcome(branch, landed=landed, stays_rebased=stays_rebased)

    def _record_outcome(self, branch: str, *, landed: bool, stays_rebased: bool) -> Record:
        original, result, lease, onto = self._original, self._result, self._lease, self._intent.onto
        if landed:
            lease = lease.with_task(name=holders.task_name(lease), landed=True)
            lease = lease._replace(branch=branch or lease.branch)
            lineage.record_end(
                self._pool, Line(self._record.base, lease), Fate.LANDED, original, result, onto
            )
        elif stays_rebased:
            self._say(f"was worked on during its landing, so it stays rebased. It was at {original[:10]}")
        has_moved = landed or stays_rebased
        if has_moved and onto:
            lease = lease.with_task(begins=[onto], given="")
        lease = lease.with_task(own_commit=result if has_moved else original, checked="")
        return self._slot.write(self._record._replace(lease=lease, intent=None, recovery_reason=""))

    def _has_landed(self) -> bool:
        base = self._record.base or self._pool.base().name
        tips = self._branches.tips(base, self._pool.remote).commits
        landed = any(self._contains(tip, self._result) for tip in tips)
        if landed:
            self._say(f"has landed on {text.printable(base)}, though its landing was interrupted")
        return landed

    def _stop_rewriting(self) -> None:
        """Go back from wherever git has got to. A finished result is left to `_settle`, which keeps edits."""
        path, onto = self._checkout.path, self._intent.onto
        seen = self._look()
        if not self._branches.was_rewriting(path):
            if seen.head != self._original:
                was = self._original[:10]
                self._say(f"was worked on during its landing, so it stays as it is. It was at {was}")
            elif (seen.changed or seen.untracked) and not seen.operation and self._pool.traits.stops_midway:
                # A power cut may have kept the files that git wrote, and lost its note of that.
                self._result = onto
                self._go(seen, self._original, tidy=False)
                self._result = self._original
            return
        self._result = onto if seen.head == self._original else seen.head
        if seen.operation or self._result == onto or seen.branch != self._intent.branch:
            self._branches.quit_rewriting(path)
            seen = self._look()
            self._force(seen, self._original, *self._strangers(seen, self._original))
            self._attach(self._intent.branch, self._original, follows=True)
            self._result = self._original

    def _settle(self, branch: str, *, landed: bool, after_checks: bool) -> str:
        """Returns the commit that the checkout ends at."""
        target = self._result if landed else self._original
        is_settled = landed and not (after_checks or self._pool.traits.commits_working_copy)
        if is_settled and self._stands_on(branch, target):
            return target
        seen = self._look()
        if (
            seen.operation
            or seen.head not in (self._original, self._result)
            or seen.branch not in ("", branch)
        ):
            head = seen.head
        else:
            head = self._go(seen, target, tidy=after_checks and not (landed and seen.changed))
        if seen.branch in ("", branch) and not (seen.operation and self._pool.traits.stops_midway):
            self._attach(
                branch,
                head,
                follows=any(self._contains(head, each) for each in (self._original, self._result)),
            )
        return head

    def _stands_on(self, branch: str, commit: str) -> bool:
        return (
            self._checkout.glance().branch == branch and self._branches.head_of(self._checkout.path) == commit
        )

    def _put_back(self) -> bool:
        """Whether no ignored file is displaced any longer."""
        return displacing.give_back(self._displaced.entry, self._checkout.path)

    def _say(self, words: str) -> None:
        self._pool.notify(f"The task {text.printable(holders.task_name(self._lease))} {words}.")

    def _contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or bool(
            commit and not self._pool.repository.commits_ahead(ancestor, commit)
        )

    def _end_checks(self) -> None:
        """A check that outlives its landing would write into the files that we are about to change."""

        def running() -> list[Process]:
            pids = (pid for pid in table.pids() if tags.carries(pid, self._tag))
            found = Scan().others([each for pid in pids if (each := table.read(pid))])
            return processes.less_spared(self._pool, self._record, found, patient=False)

        if running() and (survivors := end_all(running).survivors):
            raise TreewardError(f"cannot end {processes.names(survivors)}")

    def _look(self) -> Inspection:
        seen = self._checkout.inspect(exclusive=True)
        processes.clear_abandoned(self._record, seen.locks)
        return seen

    def _strangers(self, seen: Inspection, target: str) -> tuple[Salvage, list[str], set[str]]:
        """The files that a forced checkout would disturb: those that neither commit has, and the rest."""
        salvage = self._checkout.plan(seen, target, seen.head)
        leaves = [leaf for path in salvage.paths for leaf in trees.leaves(self._checkout.path, path)]
        # A checkout that was cut short leaves files that look new or changed, and that one commit has.
        commits = dict.fromkeys(filter(None, (self._original, self._result, self._intent.onto)))
        committed = self._checkout.committed_among(leaves, list(commits))
        return salvage, [leaf for leaf in leaves if leaf not in committed], committed

    def _go(self, seen: Inspection, target: str, *, tidy: bool) -> str:
        """Returns the commit reached, which is not `target` if that would overwrite an edit."""
        root, (salvage, strangers, committed) = self._checkout.path, self._strangers(seen, target)
        moving = set(self._branches.differing(self._original, self._result))
        staged = self._branches.staged_beyond(root, [self._original, self._result])
        # A power cut empties the files that were being written.
        edits = {path for path in strangers if path not in moving or not files.is_empty(f"{root}/{path}")}
        edits.update(staged, (path for path in seen.changed if path not in moving and path not in committed))
        if edits and not (tidy and (strangers or not staged)):
            above = {parent for path in edits for parent in trees.parents(path)}
            blocked = {
                path for path in moving if path in above or edits.intersection([path, *trees.parents(path)])
            }
            reached = self._branches.carry(root, seen, seen.head if blocked else target, moving - blocked)
            if reached:
                return reached
        self._force(seen, target, salvage, strangers, committed)
        return target

    def _force(
        self,
        seen: Inspection,
        commit: str,
        salvage: Salvage,
        strangers: list[str],
        committed: set[str],
        rescuer: Rescuer | None = None,
    ) -> None:
        """The strangers go to a rescue of their own, unless a `rescuer` is to keep them for a while."""
        checkout = self._checkout
        if rescuer and strangers:
            rescuer.add(checkout, seen, strangers)
        else:
            Rescuer(self._pool, self._slot, self._record, "land").rescue(checkout, strangers)
        trees.remove_files(checkout.path, checkout.untracked_among(committed))
        seen = checkout.inspect(exclusive=True) if strangers or committed else seen
        self._branches.move(checkout, seen, salvage, commit)

    def _attach(self, branch: str, head: str, *, follows: bool) -> None:
        """A branch that somebody else has moved or taken is theirs, and stays where it is."""
        if not branch:
            return
        path, tip = self._checkout.path, self._branches.tips(branch, "").local
        free = self._pool.repository.branch_checkout(branch) in ("", path)
        ours = tip == head or (follows and tip in ("", self._original, self._result))
        if not self._branches.attach(path, branch, tip, head if free and ours else ""):
            self._say(f"has left its branch, and is on a detached HEAD at {head[:10]}")
