"""Which commits on a task's remote branch a push may replace.

A commit may go only if nothing is lost with it. Fetching it does not make it the task's.
"""

from treeward.pool.pool import SlotPool
from treeward.tasks.lineage import Line, Lineage
from treeward.tasks.pull_requests.last_seen import Entry
from treeward.vcs.branches import Own
from treeward.vcs.history.commits import Commits
from treeward.vcs.publishing import Publisher


class Past:
    """The commits that a task has had."""

    def __init__(
        self, pool: SlotPool, publisher: Publisher, history: Lineage, line: Line, entry: Entry, own: Own
    ) -> None:
        self._pool, self._publisher, self._line, self._own = pool, publisher, line, own
        self._commits = Commits(pool.branches, pool.branches.git_dir)
        self._base = history.base(line.base).tips.commits
        # An earlier task of this name, or this one's parent, may have been merged in another form.
        done = [each.head for each in history.events if each.is_done]
        self._not_its_own = [*self._base, *own.begins, *entry.begins, *done]
        self._heads = [
            entry.pushed,
            *(each.pushed for each in history.events if each.branch == entry.branch and each.had_pushed),
            *history.had(line._replace(lease=line.lease._replace(branch=entry.branch)), own),
        ]

    def shares_work_with(self, tip: str) -> bool:
        """A branch that shares no commit with the task may be a stranger's, of the same name."""
        beyond = set(self._commits.between(self._not_its_own, [tip]))
        return tip == self._own.head or bool(beyond.difference(self.never_had(tip)))

    def never_had(self, tip: str) -> list[str]:
        return self._commits.between([*self._not_its_own, *self._heads], [tip])

    def lost_with(self, tip: str) -> list[str]:
        """The commits up to `tip` that must not give way to the task's, newest first."""
        own, repository = self._own, self._pool.repository
        going = self._commits.between([own.head, *self._not_its_own], [tip])
        if not going:
            return []
        unknown, messages = set(self.never_had(tip)), self._publisher.messages(going)
        kept = {each[:3] for each in self._publisher.messages(own.commits).values()}
        user = self._publisher.user(self._line.path)
        # The task may rewrite or drop the user's commits. Another's must still be there, perhaps rebased.
        doubtful = [
            commit
            for commit in going
            if commit in unknown or not (messages[commit].author == user or messages[commit][:3] in kept)
        ]
        if not doubtful or repository.is_merged(tip, [own.head]):
            return []
        return [commit for commit in doubtful if not self._has_work_of(commit)]

    def _has_work_of(self, commit: str) -> bool:
        """By content, as after a cherry-pick or a squash."""
        parents = self._commits.git.line("rev-list", "--parents", "-n", "1", commit).split()[1:]
        if len(parents) > 1:  # such as GitHub's "Update branch" makes, with nothing of its own
            shown = ("show", "--no-show-signature", "--format=", "--remerge-diff", "--name-only", commit)
            return len(parents) == 2 and not self._commits.git.run(*shown).strip()
        return bool(parents) and self._pool.repository.is_merged(commit, [self._own.head], parents)
