"""Landing a task: rebase it, check the result, fast-forward the base, and end the task.

The rebased commits are made beside the task's own, and nothing points at them until the checks have passed.
A landing that fails, or is killed, therefore leaves the task's branch and the base as they were.
"""

import os
from typing import NamedTuple

from treeward import files, text, writers
from treeward.errors import TreewardError, VcsError, WorkKept
from treeward.pool import holders, hooks, landing
from treeward.pool.acquire import fetching
from treeward.pool.activity import IDLE, WAITING, WORKING
from treeward.pool.pool import SlotPool
from treeward.pool.record import Record
from treeward.pool.recovery.repair import repair
from treeward.pool.release import merged, policy, processes
from treeward.process.residents import Scan
from treeward.tasks import listing
from treeward.tasks import task as tasks
from treeward.tasks.listing import Base
from treeward.tasks.task import Task
from treeward.vcs import branches as vcs_branches
from treeward.vcs import runner
from treeward.vcs.branches import Work
from treeward.vcs.git.tasks import commits as git_commits
from treeward.vcs.git.tasks.commits import Commits, Conflict

_TRIES = 3  # the base may move while the checks run


class Options(NamedTuple):
    squash: bool = False
    message: str = ""  # commits what is uncommitted, and describes a squash
    push: bool = False
    dry_run: bool = False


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


class NotLanded(WorkKept):
    """The task and the base are as they were. `fix` is what to ask of the task's agent, if anything."""

    def __init__(
        self, reason: str, paths: tuple[str, ...] = (), fix: str = "", *, flags: tuple[str, ...] = ()
    ):
        super().__init__(reason)
        self.paths = paths
        self.fix = fix
        self.flags = flags  # with these, the landing would go ahead


class _BaseMoved(Exception):
    pass


def uncommitted_work(paths: list[str], *, can_commit: bool = True) -> NotLanded:
    flags = ("-m", "MESSAGE") if can_commit else ()
    return NotLanded(f"it has uncommitted work: {text.some(paths, 10)}", tuple(paths), flags=flags)


def land(pool: SlotPool, task: Task, options: Options) -> Landed:
    """One landing runs at a time in a pool, and the others wait their turn."""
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
    with pool.turn("land", "queue"), pool.turn("task", task.name), task.slot.lock():
        repair(pool, task.slot, tasks.reread(task).record, leave_reset=True)
        if options.push:
            fetching.fetch(pool)
        for _ in range(_TRIES):
            try:
                return _Landing(pool, tasks.reread(task), options).run()
            except _BaseMoved:
                pool.notify("The base moved during the checks, so they run again.")
    raise NotLanded("its base keeps moving; try again")


class _Landing:
    def __init__(self, pool: SlotPool, task: Task, options: Options) -> None:
        self._pool = pool
        self._task = task
        self._options = options
        self._path = task.record.path
        self._branches = vcs_branches.of(pool.repository)
        self._checkout = pool.repository.checkout(self._path, task.record.worktree_id)
        self._commits = Commits(self._branches, self._path)
        self._base: Base = listing.base_of(pool, self._commits, task.record.base)
        self._old = self._base.tips.local or self._base.onto
        self._stepped = False
        self._left_out = 0  # commits on the task's branch that its checkout has gone away from

    def run(self) -> Landed:
        task, base, options = self._task, self._base, self._options
        self._require_no_agent_at_work()
        work = self._work()
        self._note_commits_left_out(work)
        if base.diverged:
            if options.push:
                raise NotLanded(f"{listing.divergence(self._pool, base)} Bring them together before you push")
            self._pool.notify(listing.divergence(self._pool, base))
        if options.dry_run or not work.paths:
            self._require_fit(work.head)
        if options.dry_run or work.paths:
            # A trial with a copy of the work, so that a conflict is found before anything is committed.
            with git_commits.scratch(self._branches, self._path) as trial:
                result = self._result(trial, trial.snapshot(self._path, work), uncommitted=bool(work.paths))
                count = trial.count(result, base.onto)
                self._require_room(result, trial.objects)
            if options.dry_run:
                return Landed(task.name, base.name, "", self._old, count)
        undo = self._branches.commit_all(self._path, options.message) if work.paths else None
        try:
            if undo:
                work = self._work(committed=True)
                self._require_fit(work.head)
            result = self._result(self._commits, work.head)
            self._require_room(result)
            record = self._check_and_advance(work, result)
        except BaseException as error:
            runner.abandon_all()
            now = task.slot.require()
            if undo and not now.intent and not (now.lease and now.lease.landed > task.lease.landed):
                undo()
            if self._stepped and isinstance(error, NotLanded):
                self._restore_steps()
            raise
        return self._end(record, work, result)

    def _require_no_agent_at_work(self) -> None:
        scan, task = Scan(), self._task
        agents = tasks.living_agents(task)
        ours = [each.pid for each in holders.living(task.lease)]
        if agents:
            busy = any(each.state != IDLE and not scan.descends_from(each.pid) for each in agents)
        else:
            busy = tasks.state(task, scan) in (WORKING, WAITING) and not any(map(scan.descends_from, ours))
        if busy and not agents and (others := scan.others(scan.inside(self._path))):
            raise NotLanded(
                f"something is at work there: {processes.names(others)}. Land it once that has stopped"
            )
        if busy:
            raise NotLanded("its agent is at work. Land it once that has stopped")

    def _work(self, *, committed: bool = False) -> Work:
        """This looks harder than a listing does, since the slot is about to change."""
        seen = self._checkout.inspect(exclusive=False)
        if self._task.record.intent or seen.locks:
            raise NotLanded("git is at work there, or was interrupted; see `treeward status`")
        if seen.operation and (self._pool.flavor == "git" or seen.operation == "merge"):
            raise NotLanded(f"a {seen.operation} is under way there", fix=f"Finish the {seen.operation}.")
        if not seen.head or seen.branch == self._base.name:
            raise NotLanded("it is not on a branch of its own")
        # Under jj, a workspace may be in the middle of its task's commits.
        tip = self._branches.tips(seen.branch, "").local if seen.branch else ""
        if tip not in ("", seen.head) and not self._pool.repository.commits_ahead(seen.head, tip):
            raise NotLanded("its bookmark has commits after its working copy", fix=f"Run jj new {tip[:12]}.")
        paths = [*seen.changed, *seen.untracked]
        if seen.operation and not paths:
            fix = "Abandon the empty working-copy change, or finish it."
            raise NotLanded("its working-copy change is unfinished, and changes no file", fix=fix)
        if paths and (committed or not (self._options.message or self._branches.description(seen))):
            raise uncommitted_work(paths, can_commit=not committed)
        work = self._branches.work_from(self._path, seen) if paths else Work(seen.head, seen.branch, [])
        if self._pool.flavor == "git":
            self._require_no_new_repository(work, seen.untracked)
        return work._replace(paths=work.paths or paths)

    def _require_no_new_repository(self, work: Work, untracked: list[str]) -> None:
        """git would commit a pointer to a commit that no other clone can fetch, and none of the files."""
        inner = (path for path in work.paths if os.path.lexists(f"{self._path}/{path}/.git"))
        if found := [
            path for path in inner if any(files.within(path, each.rstrip("/")) for each in untracked)
        ]:
            names = text.some(found, 10)
            fix = f"Move out or ignore the repository in {names}, or make it a submodule."
            raise NotLanded(f"it has another git repository in {names}", tuple(found), fix)

    def _note_commits_left_out(self, work: Work) -> None:
        branch, repository = self._task.lease.branch, self._pool.repository
        tip = self._branches.tips(branch, "").local if branch not in ("", work.branch) else ""
        if tip and not repository.is_merged(tip, self._base.tips.commits):
            self._left_out = repository.commits_ahead(tip, work.head)
        if self._left_out:
            self._pool.notify(
                f"The task's worktree has left the branch {text.printable(branch)}. Only what is checked out "
                f"lands, so {text.count(self._left_out, 'commit')} will stay behind on that branch."
            )

    def _require_fit(self, head: str) -> None:
        base, options = self._base, self._options
        if problem := self._branches.unfit(
            head, base.name, base.tips, squash=options.squash, push=options.push
        ):
            raise NotLanded(problem)

    def _result(self, commits: Commits, head: str, *, uncommitted: bool = False) -> str:
        base, task = self._base, self._task
        if self._commits is commits and self._pool.repository.is_merged(head, base.tips.commits):
            if not merged.has_own_commits(self._pool, task.record, head):
                raise NotLanded("it has nothing to land")
            return base.onto
        try:
            if self._options.squash:
                return commits.squash(head, base.tips, base.onto, self._options.message)
            return commits.rebase(head, base.tips, base.onto)
        except Conflict as conflict:
            names, paths = text.some(conflict.paths, 10), tuple(conflict.paths)
            onto = (
                base.name
                if base.onto == base.tips.local
                else self._branches.remote_name(base.name, self._pool.remote)
            )
            rebase = "Commit the work, rebase" if uncommitted else "Rebase"
            fix = f"{rebase} onto {onto}, and resolve the conflicts in {names}."
            flags = ("--squash",) if conflict.squash_would_do else ()
            raise NotLanded(
                f"it conflicts with {text.printable(base.name)} in {names}", paths, fix, flags=flags
            ) from None

    def _require_room(self, result: str, objects: str = "") -> None:
        """The checkout that has the base belongs to somebody, who must lose nothing."""
        path = self._branches.checkout_of(self._base.name)
        if not path:
            return
        where = f"{text.short_path(path)}, which has {text.printable(self._base.name)} checked out"
        writer = writers.observe(path)
        if writer.state == writers.HELD and not Scan().descends_from(writer.pid):
            raise NotLanded(f"{text.printable(writer.holder)} is writing in {where}")
        if writer.state == writers.UNAVAILABLE and writer.supported:
            raise NotLanded(f"it cannot be told whether an agent is writing in {where}")
        if problem := self._branches.in_the_way(path, self._old, result, objects):
            raise NotLanded(f"in {where}, {problem}. Clear that up there, and land again")

    def _check_and_advance(self, work: Work, result: str) -> Record:
        pool, slot, base = self._pool, self._task.slot, self._base
        checks = hooks.commands(pool, "pre_land")
        trial = landing.Trial(pool, slot, landing.begin(pool, slot, self._task.record, work, result))
        try:
            trial.check_out()
            self._stepped = bool(checks and pool.config.steps)
            if self._stepped:
                self._run_steps(trial)
            for check in checks:
                self._run_check(trial, check)
            self._require_unchanged(checks, result)
            if self._branches.tips(base.name, "").local != base.tips.local:
                raise _BaseMoved
            self._require_room(result)
            if self._options.push:
                self._push(result)
            if result != base.tips.local:
                self._branches.advance(base.name, base.tips.local, result)
            if self._options.push:
                self._branches.pushed()
        except (NotLanded, _BaseMoved):
            trial.conclude(landed=False, after_checks=bool(checks))
            raise
        except BaseException:
            runner.abandon_all()
            trial.conclude()
            raise
        return trial.conclude(landed=True, after_checks=bool(checks))

    def _run_steps(self, trial: landing.Trial) -> None:
        """The base may have brought a new lock file, and the checks must not pass on the old packages."""
        from treeward.pool.steps import running

        try:
            running.update_leased(self._pool, self._task.slot, self._task.record, trial.tagged)
        except hooks.Failed as failure:
            fix = f"Rebase onto {self._base.name}, and make this command pass: {failure.command}"
            raise NotLanded(str(failure), fix=fix) from None

    def _restore_steps(self) -> None:
        """The task has its own lock files again, so it needs its own packages."""
        from treeward.pool.steps import running

        try:
            running.update_leased(self._pool, self._task.slot, self._task.slot.require())
        except TreewardError as error:
            self._pool.notify(f"The task's worktree is not fully set up: {error}")

    def _run_check(self, trial: landing.Trial, check: str) -> None:
        try:
            hooks.run([trial.tagged(check)], "pre_land", self._task.slot, self._task.record)
        except hooks.Failed as failure:
            fix = f"Rebase onto {self._base.name}, and make this check pass: {check}"
            reason = f"a check failed with status {failure.status}: {text.printable(check)}"
            raise NotLanded(reason, fix=fix) from None

    def _require_unchanged(self, checks: list[str], result: str) -> None:
        """Otherwise what has passed is not what would land."""
        seen = self._checkout.inspect(exclusive=False) if checks else None
        if seen and (seen.head != result or seen.changed):
            names = text.some(seen.changed, 10) or "HEAD"
            fix = f"Run these checks and commit what they change: {'; '.join(checks)}"
            raise NotLanded(f"the checks changed {names}", tuple(seen.changed), fix)

    def _push(self, result: str) -> None:
        """Before the local base moves, so that a push which is refused changes nothing."""
        pool = self._pool
        try:
            commits = Commits(self._branches, pool.repo or self._branches.git_dir)
            commits.push(pool.remote, self._base.name, result, pool.config.fetch_timeout)
        except VcsError as error:
            raise NotLanded(f"the push was refused: {error}") from None

    def _end(self, record: Record, work: Work, result: str) -> Landed:
        pool, (name, slot, _, lease), base = self._pool, self._task, self._base
        lease = record.lease or lease
        living = holders.living(lease)
        kept = (
            f"it is still being run by process {living[0].pid}"
            if living
            else merged.end(pool, slot, record, policy.LANDED)
        )
        count = self._commits.count(result, base.onto)
        if self._options.push:
            undo = self._branches.revert_commands(base.name, base.onto[:12], result[:12]) if count else []
        else:
            # The undoing must not move a branch off commits that did not land.
            branch = (work.branch or f"{name}-{work.head[:7]}") if self._left_out else lease.branch or name
            undo = self._branches.undo_commands(base.name, self._old[:12], branch, work.head[:12])
        return Landed(
            name, base.name, result, self._old, count, self._options.push, kept, tuple(map(tuple, undo))
        )
