"""Landing a task: have git put its own commits on the base, check the result, move the base, end the task.

A landing that fails, or is killed, leaves the task and the base as they were. `trial.py` sees to that.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from treeward import text, threads
from treeward.errors import TreewardError, VcsError
from treeward.pool import environment, holders, hooks
from treeward.pool.acquire import fetching
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.recovery.repair import repair
from treeward.pool.release import policy, processes, runners
from treeward.tasks import bases, ending, lineage, listing, packages, readiness, refusals
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.refusals import NotLanded, OnlyPushed
from treeward.tasks.said import pass_on_what_hooks_said
from treeward.tasks.task import Task
from treeward.tasks.trial import Trial
from treeward.vcs import durable, runner
from treeward.vcs.branches import Conflict, Own, Plan, Refused, Style, Work
from treeward.vcs.history.commits import Commits
from treeward.vcs.history.planning import Planner, TakenBack
from treeward.vcs.protocol import Inspection

_TRIES = 3  # the base may move while the checks run


class Options(NamedTuple):
    style: Style | None = None  # in place of the `land_style` setting
    message: str = ""  # commits what is uncommitted, and describes a squash or a merge
    push: bool = False
    dry_run: bool = False
    base: str = ""  # in place of the task's


class Landed(NamedTuple):
    """What a landing did or, in a dry run, would do."""

    name: str
    base: str
    commit: str  # where the base is now; "" in a dry run
    previous: str  # where it was
    commits: int
    pushed: bool = False
    kept: str = ""  # why the task still has its slot. It ends by itself once that reason has gone.
    undo: tuple[tuple[str, ...], ...] = ()  # commands
    style: str = ""
    pushed_to: str = ""  # the remote's branch
    pulled: int = 0  # the remote's commits that the local base has gained too
    left_out: int = 0  # commits below the task's own, which the base lacks and did not get
    also_pushed: int = 0  # earlier commits of the local base


class _BaseMoved(Exception):
    pass


def require_possible(pool: SlotPool, options: Options) -> None:
    """The refusals that would hold for any task."""
    readiness.require_working_clone(pool)
    if options.push and not pool.remote:
        raise TreewardError("--push needs a remote, and this repository has none")
    if hooks.has_untrusted(pool, "pre_land"):
        raise NotLanded(
            "this repository's pre_land checks are not trusted; read and allow them with `treeward trust`"
        )
    if hooks.has_untrusted_steps(pool) and hooks.commands(pool, "pre_land"):
        raise NotLanded(
            "the checks need this repository's steps, which are not trusted; "
            "read and allow them with `treeward trust`"
        )


def land(pool: SlotPool, task: Task, options: Options) -> Landed:
    """One landing runs at a time in a pool, and the others wait their turn."""
    with pool.turn("land", "queue"), pool.turn("task", task.name), task.slot.lock():
        repair(pool, task.slot, tasks.reread(task).record, leave_reset=True)
        if options.push:
            fetching.fetch(pool)
        for attempt in range(_TRIES):
            if attempt:
                pool.notify("The base moved during the checks, so they run again.")
            with suppress(_BaseMoved):
                return _Landing(pool, tasks.reread(task), options).run()
    raise NotLanded("its base keeps moving; try again")


class _Landing:
    def __init__(self, pool: SlotPool, task: Task, options: Options) -> None:
        self._pool = pool
        self._task = task
        self._options = options
        self._path = task.record.path
        self._branches = pool.branches
        self._branches.environment_in = lambda path: environment.for_checkout(path, task.record)
        self._checkout = pool.repository.checkout(self._path, task.record.worktree_id)
        self._history = Lineage(pool)
        self._line = Line.of(task.record)
        if options.base:
            self._line = bases.changed(pool, self._line, self._branches.head_of(self._path), options.base)
        self._line = self._history.followed(self._line)
        self._base = self._history.base(self._line.base)
        self._style = options.style or Style(pool.config.local_style)
        self._has_committed = False
        self._trial_with_checks: Trial | None = None
        self._unpushed: list[str] = []  # the base's own commits, which a push takes along
        self._left_behind = 0  # commits on the task's branch that its checkout has gone away from

    def run(self) -> Landed:
        pool, task, base, options = self._pool, self._task, self._base, self._options
        readiness.require_no_agent_at_work(task)
        if base.gone:
            raise refusals.lost_base(base)
        readiness.require_no_parked_work_on(pool, base)
        seen, work = self._require_landable_work()
        self._note_commits_left_behind(work)
        if base.diverged and not options.push:
            pool.notify(listing.divergence(pool, base))
        try:
            undo = (
                self._branches.commit_all(self._path, seen, options.message)
                if work.paths and not options.dry_run
                else None
            )
        except Refused as error:
            raise NotLanded(str(error)) from None
        try:
            if undo:
                self._has_committed = True
                seen, work = self._require_landable_work(self._branches.after_commit(self._path, seen))
            with Commits.scratch(self._branches, self._path) as commits:
                return self._land(commits, seen, work)
        except BaseException:
            runner.abandon_all()
            if self._is_as_it_was():
                self._take_back(undo)
                if self._trial_with_checks:
                    self._trial_with_checks.checking.run_steps_again()
            raise
        finally:
            pass_on_what_hooks_said(self._pool)

    def _require_landable_work(self, seen: Inspection | None = None) -> tuple[Inspection, Work]:
        """This looks harder than a listing does, since the slot is about to change."""
        seen = seen or self._checkout.inspect(exclusive=False)
        if self._task.record.intent:
            raise NotLanded("a command was interrupted there; see `treeward status`")
        if seen.locks:
            self._clear_locks(seen.locks)
            seen = seen._replace(locks=[])
        readiness.require_nothing_under_way(self._pool, seen)
        if not seen.head or seen.branch == self._base.name:
            raise NotLanded("it is not on a branch of its own")
        readiness.require_up_with_its_branch(self._pool, self._history, seen)
        if self._pool.traits.has_submodules:
            readiness.require_no_stale_submodule(seen)
            readiness.require_no_work_in_submodule(seen)
        paths = [*seen.changed, *seen.untracked]
        if seen.operation and not paths:
            fix = "Abandon the empty working-copy change, or finish it."
            raise NotLanded("its working-copy change is unfinished, and changes no file", fix=fix)
        if paths and (self._has_committed or not (self._options.message or self._branches.description(seen))):
            raise refusals.uncommitted_work(paths, can_commit=not self._has_committed)
        work = self._branches.work_from(self._path, seen) if paths else Work(seen.head, seen.branch, [])
        if self._pool.traits.has_submodules:
            readiness.require_no_new_repository(self._path, work, seen.untracked)
        return seen, work._replace(paths=work.paths or paths)

    def _clear_locks(self, locks: list[str]) -> None:
        reason = f"git is at work there, or was interrupted, and has left {text.short_path(locks[0])}"
        if self._options.dry_run:
            raise NotLanded(f"{reason}. A real landing removes that if no process can own it")
        try:
            processes.clear_abandoned(self._task.record, locks)
        except VcsError:
            raise NotLanded(f"{reason}. Land it once nothing runs there") from None

    def _note_commits_left_behind(self, work: Work) -> None:
        branch, repository = self._task.lease.branch, self._pool.repository
        tip = self._branches.tips(branch, "").local if branch else ""
        if tip not in ("", work.head) and not repository.is_merged(tip, self._base.tips.commits):
            self._left_behind = repository.commits_ahead(tip, work.head)
        if self._left_behind:
            self._pool.notify(
                f"The task's worktree has left the branch {text.printable(branch)}. Only what is checked out "
                f"lands, so {text.count(self._left_behind, 'commit')} will stay behind on that branch."
            )

    def _land(self, commits: Commits, seen: Inspection, work: Work) -> Landed:
        pool, base, options, line = self._pool, self._base, self._options, self._line
        # The task's commits must be on disk before the landing begins, and looking at them takes as long.
        syncing = None if options.dry_run else threads.Job(lambda: durable.settle(self._branches.git_dir))
        committed = self._history.own(line, work.head)
        own = listing.with_snapshot(committed, commits.snapshot(self._path, work))
        is_merged = not work.paths and self._history.is_merged(line, own)
        if not (own.commits or (is_merged and self._history.is_done(line, own))):
            raise NotLanded(f"it has nothing to land{self._of_others(own)}")
        self._require_fit(commits, committed, own)
        planner = Planner(commits.git, own, base.onto)
        try:
            plan = None if is_merged else planner.plan(self._style)
            if options.dry_run:
                tree, count = planner.forecast(plan) if plan else (base.onto, 0)
                readiness.require_room(pool, base, tree, commits.objects)
                return self._report(commits, own, plan, "", count)
            record = lineage.stored(self._task.record, self._history.noted(line, own))
            if syncing:
                syncing.result()
            trial = Trial.begin(pool, self._task.slot, record, work, base.onto)
            record, result = self._carry_out(trial, planner, plan, seen, own)
        except TakenBack as found:
            raise refusals.taken_back(base, found) from None
        except Conflict as found:
            raise self._conflict(
                planner, own, found, uncommitted=self._has_committed or bool(work.paths)
            ) from None
        landed = self._report(commits, own, plan, result, len(commits.between([base.onto], [result])))
        return self._end(record, work, landed)

    def _of_others(self, own: Own) -> str:
        if not own.left_out:
            return ""
        count, base = text.count(len(own.left_out), "commit"), text.printable(self._base.name)
        return f". It has {count} that {base} lacks, up to {own.head[:10]}, but none of its own"

    def _require_fit(self, commits: Commits, committed: Own, own: Own) -> None:
        pool, base, push = self._pool, self._base, self._options.push
        readiness.require_bases_together(pool, self._line, base, own, push=push)
        if push and base.tips.remote:
            self._unpushed = commits.between([base.tips.remote], [base.onto])
            readiness.require_nothing_withdrawn(pool, self._history, base, base.onto)
        squash = self._style == Style.SQUASH
        if problem := self._branches.unfit(committed, base.name, base.tips, squash=squash, push=push):
            raise NotLanded(problem)
        readiness.require_all_that_was_pushed(pool, commits, self._history, self._line, committed)
        readiness.require_usable_content(pool, commits, self._path, base, own, push=push)

    def _carry_out(
        self, trial: Trial, planner: Planner, plan: Plan | None, seen: Inspection, own: Own
    ) -> tuple[Record, str]:
        """With no plan, the base has the work already. Returns the task's record and the base's commit."""
        checks = hooks.commands(self._pool, "pre_land")
        # A step that fails on the base would keep every new task from starting.
        is_checked = bool(checks) or packages.has_failed_step(self._pool, self._task)
        may_have_written = is_checked or self._options.push  # a push has a hook too
        try:
            result = self._rewrite(trial, planner, plan, seen)
            if is_checked:
                readiness.require_room(self._pool, self._base, result)  # nobody should wait for that news
                self._check(trial, checks, result, own)
            self._move_base(result)
        except (NotLanded, OnlyPushed, Conflict, _BaseMoved):
            trial.conclude(landed=False, after_checks=may_have_written)
            raise
        except BaseException:
            runner.abandon_all()
            trial.recover()
            raise
        return trial.conclude(landed=True, after_checks=may_have_written), result

    def _rewrite(self, trial: Trial, planner: Planner, plan: Plan | None, seen: Inspection) -> str:
        if plan is None or (plan.changes_nothing and not self._pool.traits.commits_working_copy):
            trial.check_out(result := plan.own.head if plan else self._base.onto)
            return result
        message, base = self._options.message, self._base.name
        if plan.style == Style.MERGE and not message:
            into = "" if base in ("main", "master") else f" into {base}"
            message = f"Merge branch '{self._task.lease.branch or self._task.name}'{into}"
        written = planner.written() if seen.ignored else set()
        try:
            return trial.rewrite(plan, seen, message, written, push=self._options.push)
        except Refused as error:
            raise NotLanded(str(error)) from None
        finally:
            pass_on_what_hooks_said(self._pool)

    def _check(self, trial: Trial, checks: list[str], result: str, own: Own) -> None:
        rebase = f"Rebase {refusals.rebase_words(self._pool, self._base, own)}"
        self._trial_with_checks = trial
        trial.checking.begin()
        try:  # the base may have brought a new lock file, and the checks must not pass on the old packages
            trial.checking.run_steps(trial.tagged)
        except hooks.Failed as failure:
            raise NotLanded(
                str(failure), fix=f"{rebase}, and make this command pass: {failure.command}"
            ) from None
        for check in checks:
            try:
                hooks.run([trial.tagged(check)], "pre_land", self._task.slot, self._task.record)
            except hooks.Failed as failure:
                fix = f"{rebase}, and make this check pass: {check}"
                reason = f"a check failed with status {failure.status}: {text.printable(check)}"
                if changed := text.some(trial.checking.changed_outputs):
                    reason += f". It ran on what the steps make, without the task's changes to {changed}"
                raise NotLanded(reason, fix=fix) from None
        seen = self._checkout.inspect(exclusive=False)
        if seen.head != result or seen.changed:  # what has passed is not what would land
            names = text.some(seen.changed, 10) or "HEAD"
            fix = f"Run these checks and commit what they change: {'; '.join(checks)}"
            raise NotLanded(f"the checks changed {names}", tuple(seen.changed), fix)

    def _move_base(self, result: str) -> None:
        """The push comes first, so that one which is refused changes nothing."""
        pool, base, branches = self._pool, self._base, self._branches
        readiness.require_working_clone(pool)  # a hook or a check may just have broken it
        if branches.tips(base.name, "").local != base.tips.local:
            raise _BaseMoved
        readiness.require_room(pool, base, result)
        to = branches.destination(base.name, pool.remote) if self._options.push else None
        try:
            if to:
                branches.push(self._path, to, result, pool.config.fetch_timeout)
        except VcsError as error:
            raise NotLanded(f"the push was refused: {error}") from None
        try:
            if result != base.tips.local:
                if to:
                    readiness.require_working_clone(pool)
                branches.advance(base.name, base.tips.local, result)
        except (NotLanded, VcsError) as error:
            if branches.tips(base.name, "").local != result:
                raise OnlyPushed(to.name, base.name, str(error)) if to else NotLanded(str(error)) from None
            pool.notify(str(error))
        if to:
            branches.pushed()

    def _report(self, commits: Commits, own: Own, plan: Plan | None, result: str, count: int) -> Landed:
        base, pushed = self._base, self._options.push and not self._options.dry_run
        previous = base.tips.local or base.onto
        return Landed(
            name=self._task.name,
            base=base.name,
            commit=result,
            previous=previous,
            commits=count,
            pushed=pushed,
            style=plan.style if plan else self._style,
            pushed_to=self._branches.destination(base.name, self._pool.remote).name
            if self._options.push
            else "",
            pulled=len(commits.between([previous], [base.onto])) if previous != base.onto else 0,
            left_out=len(own.left_out),
            also_pushed=len(self._unpushed),
        )

    def _end(self, record: Record, work: Work, landed: Landed) -> Landed:
        pool, (name, slot, _, lease), base = self._pool, self._task, self._base
        lease = record.lease or lease
        runners.dismiss(pool, slot, record)  # an idle agent in the background would keep the task for ever
        if living := holders.living(lease):
            kept = f"it is still being run by process {living[0].pid}"
        else:
            kept = ending.end(pool, slot, record, policy.LANDED)
        parent = self._history.task_on(base.name)
        task = parent.lease.task.name if parent else ""
        if landed.pushed:
            span = (base.onto[:12], landed.commit[:12], Style(landed.style))
            has_changed = self._branches.differing(base.onto, landed.commit)
            undo = self._branches.revert_commands(base.name, *span, task) if has_changed else []
        else:
            # The undoing must not move a branch that is in use, nor one off commits that did not land.
            branch = work.branch if self._left_behind else lease.branch or name
            if kept or not branch or (self._left_behind and branch == self._task.lease.branch):
                branch = f"{name}-{work.head[:7]}"
            moved = (landed.previous[:12], landed.commit[:12])
            undo = self._branches.undo_commands(base.name, *moved, branch, work.head[:12], task)
        return landed._replace(kept=kept, undo=tuple(map(tuple, undo)))

    # What follows is for a landing that has failed.

    def _conflict(self, planner: Planner, own: Own, found: Conflict, *, uncommitted: bool) -> NotLanded:
        paths = planner.conflicts(self._style) or found.paths  # as `list` names them
        would_do = self._style != Style.SQUASH and not planner.whole().conflicts
        return refusals.conflict(
            self._pool, self._base, own, paths, uncommitted=uncommitted, squash_would_do=would_do
        )

    def _is_as_it_was(self) -> bool:
        """Not if it has landed after all, or if it waits for a repair."""
        now = self._task.slot.peek()
        if not (now and now.lease) or now.intent:
            return False
        is_untouched = now.lease == self._task.lease  # it may have landed earlier, and kept its slot
        return is_untouched or not now.lease.task.landed

    def _take_back(self, undo_commit: Callable[[], None] | None) -> None:
        if undo_commit:
            undo_commit()
        if self._options.base and self._task.slot.require() != self._task.record:
            self._task.slot.write(self._task.record)
