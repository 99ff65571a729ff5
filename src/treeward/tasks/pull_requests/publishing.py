"""`treeward pr`: push a task's branch, and open or update its pull request."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError, VcsError, WorkKept
from treeward.pool import environment
from treeward.pool.pool import SlotPool
from treeward.pool.recovery.repair import repair
from treeward.tasks import force_pushes, readiness
from treeward.tasks import task as tasks
from treeward.tasks.journal import Fate
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.pull_requests import gh, last_seen, matching, vetting
from treeward.tasks.pull_requests import places as placing
from treeward.tasks.pull_requests.github import Found, GitHub, Wanted
from treeward.tasks.pull_requests.last_seen import Entry, PullRequest
from treeward.tasks.pull_requests.places import Places
from treeward.tasks.pull_requests.replacing import Past
from treeward.tasks.said import pass_on_what_hooks_said
from treeward.tasks.task import Task
from treeward.vcs import runner
from treeward.vcs.branches import Own, Refused
from treeward.vcs.history.commits import Commits
from treeward.vcs.publishing import Push

_LINK = re.compile(r"(?m)^remote:.*?(https?://[!-~]*(?:/pull|/merge_requests|/compare)[!-~]*)")
_LONGEST_TITLE = 256
_LONGEST_BODY = 60_000


class Options(NamedTuple):
    message: str = ""  # commits what is uncommitted
    title: str = ""
    draft: bool = False  # for a request that is opened now


class Published(NamedTuple):
    """What `treeward pr` did for one task."""

    name: str
    pushed_to: str  # the remote's branch
    commit: str
    pushed: bool  # false if the remote had that commit already
    base: str  # the branch that the request targets
    pr: PullRequest | None = None
    opened: bool = False  # the request is new
    link: str = ""  # where there is no request, the page that the remote has offered for opening one


class NoRequest(TreewardError):
    """The branch is pushed, and GitHub could not be asked or has refused."""

    def __init__(self, published: Published, cause: Exception) -> None:
        super().__init__(str(cause))
        self.published = published


def publish(pool: SlotPool, places: Places, task: Task, options: Options) -> Published:
    readiness.require_working_clone(pool)
    places.fetch(pool.remote)
    with pool.turn("task", task.name), task.slot.lock():
        repair(pool, task.slot, tasks.reread(task).record, leave_reset=True)
        return _Publishing(pool, places, tasks.reread(task), options).run()


class _Publishing:
    def __init__(self, pool: SlotPool, places: Places, task: Task, options: Options) -> None:
        self._pool, self._places, self._task, self._options = pool, places, task, options
        self._path = task.record.path
        self._branches = pool.branches
        self._branches.environment_in = lambda path: environment.for_checkout(path, task.record)
        self._commits = Commits(self._branches, self._path)
        self._history = Lineage(pool)
        self._line = self._history.followed(Line.of(task.record))
        self._entry = places.entry(self._line)
        self._to = placing.destination(self._entry)
        self._trouble: gh.Failed | None = None

    def run(self) -> Published:
        pool, places = self._pool, self._places
        for remote in (self._to.remote, places.remote):
            places.fetch(remote)
        target = matching.target_of(places, self._history, self._line)
        vetting.require_own_branch(pool, places, self._entry, target)
        target_tip = vetting.require_target(pool, places, self._task, self._history, self._line, target)
        with self._committed():
            own = self._history.own(self._line, self._branches.head_of(self._path))
            vetting.require_fit(pool, self._task, self._history, self._line, own)
            past = Past(pool, places.publisher, self._history, self._line, self._entry, own)
            there = self._tip_now()
            if there:
                self._require_no_force_push(own, there)
            readiness.require_nothing_withdrawn(
                pool, self._history, self._history.base(self._line.base), own.head
            )
            vetting.require_nothing_lost(pool, self._task, past, self._entry, own, there)
            vetting.require_nothing_withdrawn(pool, self._task, self._line, own, [target_tip, there])
            wanted, found = self._look(past)
            if found and found.request.is_open:
                found = self._edited(found, target)
            elif found:
                vetting.require_need_of_another(pool, places, self._entry, own, found)
                if found.request.state == "merged" and not there:
                    # The sync that is advised does not ask GitHub.
                    self._remember(self._entry._replace(merged=found.commit, merged_at=found.closed_at))
                    self._require_no_force_push(own, found.commit)
                found = None
            said = self._push(own, there) if there != own.head else ""
        # jj may have signed the commits on their way.
        head = self._branches.head_of(self._path) if pool.traits.commits_working_copy else own.head
        places.publisher.follow(self._entry.branch, self._to)
        if not there:
            self._leave_earlier_name(past)
        link = next(iter(_LINK.findall(said)), self._entry.link)
        self._remember(self._entry._replace(pushed=head, begins=own.begins, link=link, merged=""))
        self._pass_on(said, remotes_too=not wanted)
        published = Published(self._task.name, self._to.name, head, there != own.head, target, link=link)
        self._mention_others_commits(own, found.base if found else target, target, target_tip)
        return self._with_request(published, own, wanted, found)

    @contextmanager
    def _committed(self) -> Iterator[None]:
        """The commit is taken back if the push does not happen."""
        message = self._options.message
        seen = vetting.require_settled(self._pool, self._task, self._line, message)
        undo = None
        try:
            if seen.changed or seen.untracked:
                undo = self._branches.commit_all(self._path, seen, message)
            yield
        except BaseException as error:
            runner.abandon_all()
            if undo:
                undo()
            raise (WorkKept(str(error)) if isinstance(error, Refused) else error) from None
        finally:
            pass_on_what_hooks_said(self._pool)

    def _require_no_force_push(self, own: Own, tip: str) -> None:
        pool, history, line = self._pool, self._history, self._line
        if found := force_pushes.at(pool, history, line, own, self._entry, self._to, tip):
            raise force_pushes.refusal(pool, history.base(line.base), self._task.name, own, found)

    def _leave_earlier_name(self, past: Past) -> None:
        """Until its first push, a branch that was renamed follows the remote's branch of its old name."""
        name, remote = self._entry.branch, self._to.remote
        for event in reversed(self._history.events):
            if event.fate != Fate.RENAMED or event.base != name:
                continue
            name = event.branch
            tip = self._branches.tips(name, remote).remote
            if name == self._to.branch or not (tip and past.shares_work_with(tip)):
                continue
            self._places.publisher.follow(self._entry.branch, self._to, push=True)
            old, advice = self._branches.remote_name(name, remote), "You can delete it there."
            if past.lost_with(tip):
                merge = text.command(*self._branches.merge_command(old))
                advice = f"To take in what others have pushed to it, run in the task: {merge}"
            self._pool.notify(f"Its earlier branch, {text.printable(old)}, was left on the remote. {advice}")
            return

    def _tip_now(self) -> str:
        timeout = self._pool.config.fetch_timeout
        there = self._places.publisher.tip_now(self._to, timeout)
        if there and not self._commits.git.resolve(
            f"{there}^{{commit}}"
        ):  # a clone may fetch only some branches
            url = self._places.publisher.urls(self._to.remote, push=True)[-1]
            there = Commits(self._branches, self._pool.repo or self._branches.git_dir).fetch_ref(
                url, self._to.ref, timeout
            )
        return there

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The push is worth having even if GitHub cannot be asked."""
        try:
            yield
        except gh.Failed as error:
            self._trouble = error

    def _look(self, past: Past) -> tuple[Wanted | None, Found | None]:
        with self._asking():
            self._places.require_login()
            if (github := self._places.github) and (wanted := self._places.wanted(self._entry)):
                # The push updates any open request from that branch, whoever has opened it.
                (found,) = github.find([wanted])
                open_ones = {each.commit for each in found if each.request.is_open}
                return wanted, matching.request_of(
                    self._line,
                    wanted,
                    found,
                    lambda commit: commit in open_ones or past.shares_work_with(commit),
                )
        return None, None

    def _edited(self, found: Found, target: str) -> Found:
        """Before the push, so that the checks run against the new base. A base chosen on GitHub stays."""
        has_moved = self._entry.target not in ("", target) or matching.has_lost_its_parent(
            self._pool, self._places, self._history, found, target
        )
        base = target if has_moved and found.base != target else ""
        with self._asking():
            if self._places.github and (base or self._options.title):
                return self._places.github.edit(found, base=base, title=self._options.title)
        return found

    def _push(self, own: Own, there: str) -> str:
        push = Push(self._path, self._entry.branch, self._to, own.head, there)
        variables = self._branches.environment_in(self._path)
        try:
            return self._places.publisher.push(push, self._pool.config.fetch_timeout, variables)
        except VcsError as error:
            said = "\n".join(map(text.printable, str(error).splitlines()))
            raise WorkKept(f"the push to {text.printable(self._to.name)} was refused: {said}") from None

    def _pass_on(self, said: str, *, remotes_too: bool) -> None:
        """Less the remote's invitation to open a request, which the result gives or has made needless."""
        lines = [line.rstrip() for line in said.splitlines()]
        if self._pool.traits.commits_working_copy:  # jj has no hooks, so the rest is its own report
            lines = [line for line in lines if line.startswith("remote:")]
        if not remotes_too or _LINK.search(said):
            lines = [line for line in lines if not line.startswith("remote:")]
        if lines:
            self._pool.notify("\n".join(map(text.printable, lines)))

    def _mention_others_commits(self, own: Own, base: str, target: str, target_tip: str) -> None:
        carried = set(self._commits.between([target_tip], [own.head])).difference(own.commits)
        if carried and base == target:
            name, count = text.printable(self._task.name), text.count(len(carried), "commit")
            where = text.printable(self._branches.remote_name(target, self._places.remote))
            advice = (
                f" To leave that out: {text.command('treeward', 'sync', self._task.name)}"
                if own.left_out
                else ""
            )
            self._pool.notify(f"Beside its own, {name} carries {count} that {where} lacks.{advice}")

    def _with_request(
        self, published: Published, own: Own, wanted: Wanted | None, found: Found | None
    ) -> Published:
        github, is_new = self._places.github if wanted else None, not found
        if github and wanted and not found:
            with self._asking():
                found = self._open(github, wanted, own, published.base)
        if github and found:
            request = found.request
            if published.pushed and request.checks and not is_new:  # those were of the commit before
                request = request._replace(checks="pending")
            target = self._entry.target if self._trouble else published.base
            self._remember(
                self._entry._replace(
                    request=request, repository=str(github.repository), target=target, link=""
                )
            )
            published = published._replace(pr=request, opened=is_new, base=found.base, link="")
        if self._trouble:
            raise NoRequest(published, self._trouble)
        return published

    def _open(self, github: GitHub, wanted: Wanted, own: Own, target: str) -> Found:
        work = [commit for commit, parents in own.commits.items() if len(parents) < 2] or list(own.commits)
        messages = list(self._places.publisher.messages(work).values())
        title = self._options.title or messages[0].subject[:_LONGEST_TITLE] or self._to.branch
        body = messages[0].body if len(messages) == 1 else "".join(f"- {each.subject}\n" for each in messages)
        return github.open(wanted, target, title, body.strip()[:_LONGEST_BODY], draft=self._options.draft)

    def _remember(self, entry: Entry) -> None:
        self._entry = entry
        last_seen.put(
            self._pool.store, self._task.lease.task_id, self._entry, lambda: placing.task_ids(self._pool)
        )
