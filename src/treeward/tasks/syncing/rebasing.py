"""Syncing one task's commits: which rebases it needs, and whether they can work."""

from functools import partial
from typing import NamedTuple

from treeward import text
from treeward.errors import VcsError
from treeward.pool import environment
from treeward.pool.pool import SlotPool
from treeward.pool.release import processes
from treeward.tasks import ending, force_pushes, lineage, readiness, refusals
from treeward.tasks.force_pushes import ForcePush
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.pull_requests import last_seen
from treeward.tasks.readiness import Pushed
from treeward.tasks.refusals import NotLanded
from treeward.tasks.said import pass_on_what_hooks_said
from treeward.tasks.syncing.outcome import Conflicts, Outcome, Synced
from treeward.tasks.syncing.passage import Passage
from treeward.tasks.task import Task
from treeward.vcs import overlaps, runner, trees
from treeward.vcs.branches import Conflict, Load, Own, Plan, Refused, Style
from treeward.vcs.history import planning
from treeward.vcs.history.commits import Commits
from treeward.vcs.history.planning import Planner, TakenBack
from treeward.vcs.protocol import Inspection

_PROBES = 20  # each takes a few merges


class _Move(NamedTuple):
    """One rebase. It takes in the base, or else what others have pushed."""

    pushed: Pushed | None = None
    goes_below: bool = False  # their commits build on the task's, so its newer ones go on top, as in a pull
    anew: bool = False  # the task starts again from their commits, with none of its own


class Rebasing:
    """Under the slot's lock."""

    def __init__(self, pool: SlotPool, task: Task) -> None:
        self._pool, self._task, self._path = pool, task, task.record.path
        self._branches = pool.branches
        self._branches.environment_in = partial(environment.for_checkout, task=task.record)
        self._checkout = pool.repository.checkout(self._path, task.record.worktree_id)
        self._history = Lineage(pool)
        self._line = self._history.followed(Line.of(task.record))
        self._base = self._history.base(self._line.base)
        self._is_merged = False
        self._forced: ForcePush | None = None

    def run(self) -> Synced:
        """Raises NotLanded, and the task is then as it was."""
        if self._base.gone:
            again = text.command("treeward", "run", self._task.name, "--base", "BRANCH", "--", "true")
            raise NotLanded(str(refusals.lost_base(self._base)), advice=f"To give it another: {again}")
        try:
            with Commits.scratch(self._branches, self._path) as self._commits:
                return self._sync(self._look())
        except Refused as error:
            raise NotLanded(str(error)) from None
        except TakenBack as found:
            raise refusals.taken_back(self._base, found) from None
        finally:
            pass_on_what_hooks_said(self._pool)

    def _look(self) -> Inspection:
        seen, branch = self._checkout.inspect(exclusive=False), self._task.lease.branch
        try:
            processes.clear_abandoned(self._task.record, seen.locks)
        except VcsError:
            raise NotLanded(f"git is at work there, or has left {text.short_path(seen.locks[0])}") from None
        readiness.require_nothing_under_way(self._pool, seen)
        if not (seen.head and branch and seen.branch == branch):
            fix = f"Switch back to the branch {text.printable(branch)}." if branch else ""
            raise NotLanded("it is not on its own branch", fix=fix)
        if self._branches.before_sync(self._path, seen):
            return self._checkout.inspect(exclusive=False)
        return seen

    def _sync(self, seen: Inspection) -> Synced:
        pool, history, base = self._pool, self._history, self._base
        own = history.own(self._line, seen.head)
        self._line = history.noted(self._line, own)
        remote = list(readiness.remote_branches(pool, self._commits, history, self._line, own))
        pushes, tips = [each for each in remote if each.commits], [each.tip for each in remote]
        if pool.traits.commits_working_copy:
            readiness.require_up_with_its_branch(pool, history, seen, besides=tips)
            if history.tips(seen.branch).local:  # else a fetch has left it conflicted, which the sync settles
                self._branches.catch_up(seen.branch, seen.head)  # its children go onto that
        report = Synced(self._task.name, Outcome.CURRENT, base.name, seen.head, seen.head)
        has_work = bool(seen.changed or seen.untracked)
        self._is_merged = history.is_done(self._line, own)
        forced = self._forced = force_pushes.of_task(pool, history, self._line, own)
        if self._is_merged and not (has_work or pushes):
            return report._replace(outcome=Outcome.MERGED)
        if forced and not has_work and ending.is_merged_with_more(pool, history, self._line, own):
            return report._replace(outcome=Outcome.MERGED)
        if forced:
            if not forced.is_clear:
                raise force_pushes.refusal(pool, base, self._task.name, own, forced)
            moves, tips = self._moves_after(forced, pushes), [*tips, forced.tip]
            report = report._replace(withdrawn=tuple(forced.withdrawn))
        elif not (moves := self._moves(own, pushes)):
            return report
        self._require_bases_together(own)
        # Its children must know where their own commits begin before its branch leaves that point.
        lineage.move_children(pool, seen.branch)
        result = self._carry_out(seen, own, moves, tips)
        taken = sum(len(each.commits) for each in pushes)
        return report._replace(
            outcome=Outcome.SYNCED, commit=result, pulled=own.behind, taken=taken, uncommitted=has_work
        )

    def _moves(self, own: Own, pushes: list[Pushed]) -> list[_Move]:
        below = [_Move(each, goes_below=True) for each in pushes if self._builds_on(own, each)][:1]
        above = [_Move(each) for each in pushes if _Move(each, goes_below=True) not in below]
        return [*below, *([_Move()] if _needs_base(own) else []), *above]

    def _moves_after(self, forced: ForcePush, pushes: list[Pushed]) -> list[_Move]:
        """The base comes before the task's later commits, which may need it."""
        start = Pushed(forced.name, self._base.onto if forced.is_merged else forced.tip, [])
        later = [Pushed(forced.name, forced.later[-1], forced.later)] if forced.later else []
        others = [each for each in pushes if each.name != forced.name]
        return [_Move(start, anew=True), _Move(), *map(_Move, [*later, *others])]

    def _builds_on(self, own: Own, pushed: Pushed) -> bool:
        """Not if either side has been rebased since the task was pushed."""
        replaced = set(self._commits.between([own.head, *self._base.tips], [pushed.tip])) - set(
            pushed.commits
        )
        return not replaced and not self._commits.between([pushed.tip], own.begins)

    def _require_bases_together(self, own: Own) -> None:
        """A rebase on the local base would take the remote's commits away from under the task."""
        base = self._base
        if not base.diverged or self._history.task_on(base.name):
            return
        if set(own.left_out).intersection(self._commits.between([base.onto], [base.tips.remote])):
            name = text.printable(base.name)
            reason = f"it is built on the remote's {name}, from which your {name} has diverged"
            raise NotLanded(reason, advice=refusals.pull_advice(self._pool, base))

    def _carry_out(self, seen: Inspection, own: Own, moves: list[_Move], tips: list[str]) -> str:
        pool, slot, onto, git = self._pool, self._task.slot, self._base.onto, self._commits.git
        planner = Planner(git, own, onto)
        written = planner.written()
        for pushed in filter(None, (move.pushed for move in moves)):
            written.update(self._branches.differing(own.head, pushed.tip))
            written.update(planning.paths_of(git, pushed.commits))
        load = self._branches.load(self._path, seen, written)
        move, head = moves[0], own.head
        try:
            plan = self._plan(move, own, head, planner)
            if plan and len(moves) == 1 and not pool.traits.commits_working_copy:
                self._foresee(plan, load, planner if plan.own is own else Planner(git, plan.own, plan.onto))
            record = lineage.stored(self._task.record, self._line)
            way = Passage.begin(pool, slot, record, seen, onto, load)
            try:
                way.clear_way(seen, written)
                for number, move in enumerate(moves):
                    if plan := self._plan(move, own, head) if number else plan:
                        head = way.rewrite(plan, seen, self._merge_message(move))
                if pool.traits.commits_working_copy:
                    self._require_fit(load, head)
                way.arrive(head, tips)
            except (Conflict, TakenBack, Refused):
                way.turn_back()
                raise
            except BaseException:
                runner.abandon_all()
                way.recover()
                raise
        except Conflict as found:
            raise self._conflict(seen, own, moves, move, found.paths) from None
        return head

    def _plan(self, move: _Move, own: Own, head: str, planner: Planner | None = None) -> Plan | None:
        """`own` has the commits that the task began the sync with, and `head` is where it has got to."""
        history, commits, pushed = self._history, self._commits, move.pushed
        if not pushed:
            other = self._base.onto
            if head != own.head:
                own = history.own(self._line_as_pushed() if self._forced else self._line, head)
            elif self._is_merged:
                return Plan(Style.REBASE, own, other, [], for_sync=True)
            if not _needs_base(own):
                return None
            planner = planner or Planner(commits.git, own, other)
            if planner.conflicts(Style.REBASE) and (rest := self._after_merged_part(own)):
                planner = Planner(commits.git, rest, other)
        elif move.anew:
            return Plan(Style.REBASE, own, pushed.tip, [], for_sync=True)
        elif move.goes_below:
            other = pushed.tip
            planner = Planner(
                commits.git, planning.stretch(commits.git, commits.between([other], [head]), head), other
            )
        else:
            other = pushed.tip
            replaced = set(commits.between([head], [other])).difference(pushed.commits)
            planner = Planner(
                commits.git, planning.stretch(commits.git, pushed.commits, other, replaced), head
            )
        plan = planner.plan(Style.REBASE)
        if plan.style == Style.MERGE:  # a rebase would lose what a merge commit holds
            plan = Plan(Style.MERGE, planning.stretch(commits.git, [], other), head)
        return plan._replace(for_sync=True)

    def _line_as_pushed(self) -> Line:
        """Its remote branch may still be on an earlier version of its parent."""
        lease = self._line.lease
        then = last_seen.entry(self._pool.store, lease.task_id, lease.branch).begins
        return self._line._replace(lease=lease.with_task(begins=[*lease.task.begins, *then]))

    def _after_merged_part(self, own: Own) -> Own | None:
        """Work may have gone on after a squash merge, which matches none of the earlier commits by itself."""
        line = list(own.commits)
        if any(len(parents) != 1 for parents in own.commits.values()):
            return None
        for count in range(len(line) - 1, 1, -1)[:_PROBES]:
            if self._pool.repository.is_merged(line[count - 1], [self._base.onto], own.begins):
                rest = {commit: own.commits[commit] for commit in line[count:]}
                return own._replace(commits=rest, begins=[line[count - 1]], left_out=line[:count])
        return None

    def _merge_message(self, move: _Move) -> str:
        return f"Merge {move.pushed.name if move.pushed else self._base.name} into {self._line.lease.branch}"

    def _foresee(self, plan: Plan, load: Load | None, planner: Planner) -> None:
        """A conflict that is found now touches no file."""
        if load and load.snapshots:
            self._require_fit(load, planner.forecast(plan).tree)
        elif planner.is_at_risk(plan):
            planner.forecast(plan)

    def _require_fit(self, load: Load | None, onto: str) -> None:
        if load and load.snapshots:
            planning.carried_onto(self._commits.git, load, onto)

    def _conflict(
        self, seen: Inspection, own: Own, moves: list[_Move], at: _Move, paths: list[str]
    ) -> Conflicts:
        names, orders = text.some(paths, 10), []
        if seen.changed or overlaps.between(paths, trees.outermost(seen.untracked)):
            orders.append("commit the work")
        if self._forced:
            orders.append(force_pushes.rebase_words(self._pool, self._base, own, self._forced))
        if self._forced and not at.pushed:
            orders.append(f"then rebase onto {self._base.name}")
        for pushed, *_ in [] if self._forced else moves:
            if pushed:
                orders.append(
                    f"take in {pushed.name} with `{text.command(*self._branches.merge_command(pushed.name))}`"
                )
            else:
                orders.append(f"rebase {refusals.rebase_words(self._pool, self._base, own)}")
        fix = f"{', '.join(orders)}, and resolve the conflicts in {names}."
        other = text.printable(at.pushed.name if at.pushed else self._base.name)
        return Conflicts(f"it conflicts with {other} in {names}", tuple(paths), text.capitalized(fix))


def _needs_base(own: Own) -> bool:
    return bool(own.behind or own.left_out)
