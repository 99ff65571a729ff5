"""What somebody's force-push has taken off a remote branch. A task must not bring that back.

tests/pull_requests/README.md has the rules.
"""

from collections.abc import Iterator
from typing import NamedTuple

from treeward import text
from treeward.pool.pool import SlotPool
from treeward.tasks.lineage import Base, Line, Lineage
from treeward.tasks.pull_requests import last_seen
from treeward.tasks.pull_requests.last_seen import Entry
from treeward.tasks.refusals import NotLanded
from treeward.vcs import publishing
from treeward.vcs.branches import Destination, Own
from treeward.vcs.history import planning
from treeward.vcs.history.commits import Commits


class ForcePush(NamedTuple):
    """Of a task's own remote branch."""

    name: str
    tip: str
    is_merged: bool  # the base has the work up to `tip`
    withdrawn: list[str]  # the task's commits, or their originals, that the branch no longer has
    later: list[str]  # the task's commits that the branch never had, oldest first
    is_clear: bool  # or else the task has changed what it had pushed, and the two cannot be told apart


def of_task(pool: SlotPool, history: Lineage, line: Line, own: Own) -> ForcePush | None:
    """By what was last fetched, or else by the last commit of the task's merged request."""
    branches, branch = pool.branches, line.lease.branch
    if not (branch and own.commits):
        return None
    entry = last_seen.entry(pool.store, line.lease.task_id, branch)
    published = [each for each in branches.published(branch, pool.remote) if each.at.branch != line.base]
    places = {each.at: each.commit for each in published}
    merged = Destination(entry.remote, entry.ref)
    if entry.merged and not _has_gone_on(pool, entry, merged, places.get(merged, "")):
        places[merged] = entry.merged
    found = (at(pool, history, line, own, entry, place, tip) for place, tip in places.items())
    return next(filter(None, found), None)


def _has_gone_on(pool: SlotPool, entry: Entry, place: Destination, tip: str) -> bool:
    """Since the merge. Otherwise `tip` may be old: the branch may have been deleted before the next fetch."""
    if not tip:
        return False
    commits = Commits(pool.branches, pool.branches.git_dir)
    then = commits.git.resolve(f"refs/remotes/{place.name}@{{{entry.merged_at}}}")
    return then not in ("", tip) or not commits.between([tip], [entry.merged])


def at(
    pool: SlotPool, history: Lineage, line: Line, own: Own, entry: Entry, place: Destination, tip: str
) -> ForcePush | None:
    """`tip` is where that branch is, or was when it was merged."""
    if tip == own.head:
        return None
    with Commits.scratch(pool.branches, pool.branches.git_dir) as commits:
        if not commits.git.resolve(f"{tip}^{{commit}}"):
            return None
        return _Comparison(pool, commits, history, line, own, entry, place, tip).run()


class _Comparison:
    def __init__(
        self,
        pool: SlotPool,
        commits: Commits,
        history: Lineage,
        line: Line,
        own: Own,
        entry: Entry,
        place: Destination,
        tip: str,
    ) -> None:
        self._pool, self._commits, self._own, self._place, self._tip = pool, commits, own, place, tip
        self._base = history.base(line.base).tips.commits
        self._below = [*self._base, *own.begins, *entry.begins]
        self._pushed = entry.pushed if (entry.remote, entry.ref) == place[:2] else ""
        self._heads = [self._pushed, *history.had(line, own)]
        earlier = [each for each in history.events if each.branch == line.lease.branch]
        self._earlier = [*(each.head for each in earlier), *(each.pushed for each in earlier if each.is_done)]

    def run(self) -> ForcePush | None:
        commits, own, tip = self._commits, self._own, self._tip
        shared = self._shared_tips()
        gone = commits.between([tip, *self._below], shared)
        if shared and not gone:
            return None
        unknown = commits.between([*self._heads, *self._below], [tip])
        kept = [each for each in commits.between(self._below, [tip]) if each not in unknown]
        unpushed = set(commits.between([tip], [own.head]))
        mine = [each for each in own.commits if each in unpushed]
        every = list(dict.fromkeys([*gone, *unknown, *kept, *mine]))
        self._messages = publishing.of(self._pool.repository).messages(every)
        self._parents = planning.parents_of(commits.git, every)
        if not shared:  # nothing says what was pushed, but two versions of a commit show that one was
            # What an earlier task of this name left there is older than this task, so nobody's change to it.
            newer = commits.between([*self._heads, *self._below, *self._earlier], [tip])
            changed = [each for each in mine if self._versions(each, newer)]
            changed = [each for each in changed if not self._original(each, unknown)]
            return self._result(changed, mine, is_clear=False) if changed else None

        originals = {each: each if each in gone else self._original(each, [*kept, *gone]) for each in mine}
        withdrawn = [each for each in originals.values() if each in gone]
        later = [each for each, original in originals.items() if not original]
        present = {*own.commits, *originals.values()}
        if mixed := list(self._mixed_in([each for each in gone if each not in present], later, kept, shared)):
            return self._result([*withdrawn, *mixed], later, is_clear=False)
        if not withdrawn:
            return None
        # Going onto the branch would undo the task's own rewriting, and would lose what a merge holds.
        has_changed_kept = any(
            self._versions(each, later) or not self._holds(own.head, each)
            for each in kept
            if each not in present and self._is_plain(each)
        )
        return self._result(
            withdrawn, later, is_clear=all(map(self._is_plain, later)) and not has_changed_kept
        )

    def _result(self, withdrawn: list[str], later: list[str], *, is_clear: bool) -> ForcePush:
        name = self._pool.branches.remote_name(self._place.branch, self._place.remote)
        return ForcePush(name, self._tip, self._is_merged(), withdrawn, later, is_clear)

    def _is_merged(self) -> bool:
        return self._pool.repository.is_merged(self._tip, self._base)

    def _shared_tips(self) -> list[str]:
        """The branch's last commit that the task has had. If it was wound back to that, those before too."""
        commits = self._commits
        logged = commits.log_of_remote(self._place.remote, self._place.branch)
        past = [*logged, (self._pushed, True)] if self._pushed else logged
        if not (logged and logged[0][0] == self._tip):
            past.insert(0, (self._tip, False))
        strange = set(commits.between(self._heads, [commit for commit, _ in past]))
        shared: list[str] = []
        for commit, is_own_push in past:
            if commit in strange or not commits.git.resolve(f"{commit}^{{commit}}"):
                continue
            if shared and commits.between([commit], [shared[0]]):
                break
            shared.append(commit)
            if is_own_push:
                break
        return shared

    def _mixed_in(
        self, gone: list[str], later: list[str], kept: list[str], shared: list[str]
    ) -> Iterator[str]:
        """Those of `gone` that the task may have amended, or squashed into its `later` commits."""
        git = self._commits.git
        touched = planning.paths_of(git, later) if gone and later else set()
        # Once the task has had the branch as it is since the force-push, it may change those files again.
        unseen = [] if not touched or self._is_merged() else self._commits.between([self._tip], shared[:1])
        for each in filter(self._is_plain, gone):
            if touched.intersection(planning.paths_of(git, [each])) and (
                each in unseen
                or (self._versions(each, later) and not self._versions(each, kept))
                or (self._holds(self._own.head, each) and not self._holds(self._tip, each))
            ):
                yield each

    def _is_plain(self, commit: str) -> bool:
        return len(self._parents[commit]) == 1

    def _holds(self, head: str, commit: str) -> bool:
        return self._pool.repository.is_merged(commit, [head], self._parents[commit])

    def _versions(self, commit: str, among: list[str]) -> list[str]:
        """A rebase and an amend keep the author, the date and mostly the subject."""
        return [each for each in among if self._messages[each][:3] == self._messages[commit][:3]]

    def _original(self, commit: str, among: list[str]) -> str:
        """The one of which `commit` is only a rebased copy, or ""."""
        for each in self._versions(commit, among) if self._is_plain(commit) else ():
            is_alike = self._is_plain(each) and self._messages[each] == self._messages[commit]
            if is_alike and planning.is_copy(self._commits.git, commit, each):
                return each
        return ""


def _ids(commits: list[str]) -> str:
    return text.some([commit[:10] for commit in commits])


def rebase_words(pool: SlotPool, base: Base, own: Own, found: ForcePush) -> str:
    """What to ask of an agent. A merge would bring back what was withdrawn."""
    first = found.later[0] if found.later else next(iter(own.commits))
    begin = next(iter(own.commits[first]), own.begins[0])
    onto = base.onto[:12] if found.is_merged else found.name
    command = text.command(*pool.branches.rebase_command(onto, begin[:12]))
    changes = text.command(
        "git", "-C", pool.branches.git_dir, "diff", found.withdrawn[-1][:12], found.tip[:12]
    )
    return f"rebase with `{command}`, keep out what was taken off {found.name} (see `{changes}`)"


def refusal(pool: SlotPool, base: Base, name: str, own: Own, found: ForcePush) -> NotLanded:
    """For the task of that name."""
    fate = "was force-pushed and then merged" if found.is_merged else "was force-pushed"
    reason = f"{text.printable(found.name)} {fate}, and no longer has {_ids(found.withdrawn)}"
    if found.is_clear:
        return NotLanded(reason, advice=f"To take that in: {text.command('treeward', 'sync', name)}")
    words = rebase_words(pool, base, own, found)
    return NotLanded(
        f"{reason}. That cannot be told apart from the task's own changes",
        fix=f"{text.capitalized(words)}, and resolve any conflicts.",
    )


def of_base(pool: SlotPool, history: Lineage, base: Base, head: str) -> NotLanded | None:
    """Why `head` must not be pushed, if it has commits that the local base has and the remote's has lost."""
    branches, (local, remote) = pool.branches, base.tips
    if base.gone or not (local and remote) or local == remote:
        return None
    commits = Commits(branches, branches.git_dir)
    if not (unpushed := commits.between([remote], [local])):
        return None
    if parent := history.task_on(base.name):  # it may have made the force-push itself, or have only copies
        forced = of_task(pool, history, parent, history.own(parent, local))
        found, carriers = forced.withdrawn if forced else [], unpushed
    else:
        withdrawn = set(commits.between([remote], commits.past_of_remote(pool.remote, base.name)))
        found = carriers = [each for each in unpushed if each in withdrawn]
    if not (found and set(carriers).intersection(commits.between([remote], [head]))):
        return None
    name = text.printable(base.name)
    reason = f"your {name} has {_ids(found)}, which a force-push has taken off the remote"
    if parent:
        command = ["treeward", "sync", parent.lease.task.name]
    else:
        last = commits.git.line("merge-base", "--independent", *found).split()[0]
        command = branches.withdraw_command(base.name, pool.remote, "" if last == local else last[:12])
    advice = f"Before you sync the tasks on it, take that off your {name} too: {text.command(*command)}"
    return NotLanded(reason, advice=advice)


def mention_of_base(pool: SlotPool, history: Lineage, base: Base, head: str) -> bool:
    if found := of_base(pool, history, base, head):
        pool.notify(f"{text.capitalized(str(found))}.\n{found.advice}")
    return bool(found)
