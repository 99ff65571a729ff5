"""How a task's own commits are to land, and what would come of it. `list` and `land` both ask here."""

from collections.abc import Collection
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from treeward import text
from treeward.errors import TreewardError, VcsError
from treeward.vcs import trees
from treeward.vcs.branches import Conflict, Load, Own, Plan, Style
from treeward.vcs.git import merging, queries
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.merged import Proof, Standing
from treeward.vcs.git.merging import Change, Merge


class TakenBack(TreewardError):
    """A rebase by hand would drop this commit, and ours would undo somebody's revert. Neither is safe."""

    def __init__(self, commit: str, paths: list[str]) -> None:
        super().__init__(
            f"the base has had its commit {commit[:10]}, and took that back in {text.some(paths)}"
        )
        self.commit = commit
        self.paths = paths


class Forecast(NamedTuple):
    tree: str
    commits: int


class Planner:
    """`git` must write to scratch objects."""

    def __init__(self, git: Git, own: Own, onto: str) -> None:
        self._git, self._own, self._onto = git, own, onto

    def plan(self, style: Style) -> Plan:
        """Raises TakenBack, or a Conflict that it has come upon. `forecast` finds every conflict."""
        own = self._own
        if style == Style.SQUASH or (style == Style.MERGE and not own.left_out):
            return Plan(style, own, self._onto)
        picks = [commit for commit, parents in own.commits.items() if len(parents) < 2]
        has_merges = len(picks) < len(own.commits)
        try:
            plan = Plan(style, own, self._onto, self._less_merged(picks, in_line=not has_merges))
            if has_merges:
                self._require_no_loss(plan)
        except (Conflict, TakenBack):
            # A rebase leaves out merge commits, and with them each conflict that was resolved in one.
            if has_merges and not own.left_out:
                return Plan(Style.MERGE, own, self._onto)
            raise
        return plan

    def conflicts(self, style: Style) -> list[str]:
        """The paths that would stop a landing."""
        try:
            plan = self.plan(style)
            if self.is_at_risk(plan):
                self.forecast(plan)
        except (Conflict, TakenBack) as refusal:
            return refusal.paths
        return []

    def is_at_risk(self, plan: Plan) -> bool:
        """Whether it takes a forecast to rule out a conflict."""
        return plan.picks is None or len(plan.picks) < len(self._own.commits) or bool(self._at_risk)

    def forecast(self, plan: Plan) -> Forecast:
        """Raises Conflict."""
        if plan.picks is not None:
            tree, count = self._replay(plan.picks)
            return Forecast(tree, count + 1 if count and plan.style == Style.MERGE else count)
        tree, conflicts = self.whole()
        if conflicts:
            raise Conflict(conflicts)
        if plan.style == Style.MERGE:
            return Forecast(tree, len(self._own.commits) + 1)
        return Forecast(tree, int([tree] != merging.trees_of(self._git, [self._onto])))

    def whole(self) -> Merge:
        """The base with all of the work, merged in one step."""
        if not self._own.left_out:
            return merging.merge_each(self._git, [(self._onto, self._own.head)])[0]
        return merging.apply(self._git, self._own.begins, self._own.head, self._onto)

    def written(self) -> set[str]:
        """Every path that git may write or delete in the task's checkout as it carries out a plan."""
        return set(queries.differing(self._git, self._own.head, self._onto)).union(
            *self._paths_of_each.values()
        )

    @cached_property
    def _paths_of_each(self) -> dict[str, set[str]]:
        return merging.paths_of_each(self._git, list(self._own.commits))

    def _require_no_loss(self, plan: Plan) -> None:
        replayed, (tree, conflicts) = self.forecast(plan).tree, self.whole()
        if conflicts or replayed != tree:
            raise Conflict(conflicts or queries.differing(self._git, replayed, tree))

    def _less_merged(self, picks: list[str], *, in_line: bool) -> list[str]:
        """git drops each commit whose patch looks like one of the base's. We drop it only with proof."""
        own = self._own
        if not own.behind:
            return picks
        listing = ("rev-list", "--cherry-mark", "--right-only", "--no-merges", f"{self._onto}...{own.head}")
        alike = {line[1:] for line in self._git.lines(*listing, "--") if line[0] == "="}.intersection(picks)
        if not alike:
            return picks
        leading = next((number for number, commit in enumerate(picks) if commit not in alike), len(picks))
        if (
            in_line
            and leading > 1
            and Proof(self._git, own.begins, picks[leading - 1], self._onto).is_merged()
        ):
            picks = picks[leading:]
        kept, touched, paths = [], set[str](), self._paths_of_each
        for commit in picks:
            # The base's content proves nothing of a file that an earlier pick is about to change.
            if (
                commit in alike
                and paths[commit]
                and own.commits[commit]
                and touched.isdisjoint(paths[commit])
            ):
                standing = Proof(self._git, own.commits[commit], commit, self._onto).standing()
                if standing == Standing.MERGED:
                    continue
                if standing == Standing.TAKEN_BACK:
                    raise TakenBack(commit, sorted(paths[commit]))
            kept.append(commit)
            touched |= paths[commit]
        return kept

    @cached_property
    def _at_risk(self) -> set[str]:
        """The commits that touch a file which the base has changed, or a folder that it may have moved."""
        diffs = [queries.differences(self._git, begin, self._onto) for begin in self._own.begins]
        changed = {path for letters in diffs for path in letters}
        gone = (path for letters in diffs for path, letter in letters.items() if letter == "D")
        as_files, as_folders = changed | trees.folders(changed), changed | trees.folders(gone)
        return {
            commit
            for commit, paths in self._paths_of_each.items()
            if paths & as_files or trees.folders(paths) & as_folders
        }

    def _replay(self, picks: list[str]) -> Forecast:
        """As `git rebase` goes, commit by commit, except that those at no risk are taken together."""
        parents, paths, runs = self._own.commits, self._paths_of_each, list[list[str]]()
        at_risk = self._at_risk if len(picks) == len(parents) else set(picks)
        for commit in picks:
            if runs and at_risk.isdisjoint([commit, runs[-1][-1]]):
                runs[-1].append(commit)
            else:
                runs.append([commit])
        tree, *ends = merging.trees_of(self._git, [self._onto, *(run[-1] for run in runs)])
        count = 0
        for run, end in zip(runs, ends, strict=True):
            if not parents[run[0]]:
                raise Conflict(sorted(paths[run[0]]))  # the first commit of another history
            (merge,) = merging.apply_each(self._git, [Change(parents[run[0]], end, tree)])
            if merge.conflicts:
                raise Conflict(merge.conflicts)
            becomes_empty = run[0] in at_risk and merge.tree == tree and paths[run[0]]
            tree, count = merge.tree, count if becomes_empty else count + len(run)
        return Forecast(tree, count)


def paths_of(git: Git, commits: list[str]) -> set[str]:
    return set[str]().union(*merging.paths_of_each(git, commits).values())


def parents_of(git: Git, commits: Collection[str]) -> dict[str, list[str]]:
    listing = ("rev-list", "--parents", "--no-walk=unsorted", "--stdin")
    rows = git.lines(*listing, stdin=joined(commits, "\n")) if commits else []
    return {commit: rest for commit, *rest in map(str.split, rows)}


def is_copy(git: Git, commit: str, original: str) -> bool:
    """Whether its files are just what a cherry-pick of `original` would give. Each must have one parent."""
    parents = parents_of(git, [commit, original])
    merge = merging.apply(git, parents[original], original, parents[commit][0])
    return not merge.conflicts and [merge.tree] == merging.trees_of(git, [commit])


def stretch(git: Git, commits: Collection[str], head: str, left_out: Collection[str] = ()) -> Own:
    """Any commits that lead up to `head`, in the form that a plan takes."""
    parents = parents_of(git, commits)
    ordered = {each: parents[each] for each in TopologicalSorter(parents).static_order() if each in parents}
    return Own(head, ordered, beginnings(git, ordered, head), list(left_out), behind=1)


def beginnings(git: Git, commits: dict[str, list[str]], head: str) -> list[str]:
    """The newest of the commits that these follow. With none, that is `head`."""
    found = edge(commits) if commits else [head]
    if not found:
        raise VcsError("it has no commit in common with its base")
    return git.lines("merge-base", "--independent", *found) if len(found) > 1 else found


def edge(commits: dict[str, list[str]]) -> list[str]:
    """Their parents that are not among them."""
    parents = dict.fromkeys(each for parents in commits.values() for each in parents)
    return [each for each in parents if each not in commits]


def carried_onto(git: Git, load: Load, onto: str) -> list[str]:
    """The tree for each of the load's snapshots, once its work is done again on `onto`. Raises Conflict."""
    tree, *ends = merging.trees_of(git, [onto, *load.snapshots])
    merges = merging.apply_each(git, [Change([load.head], end, tree) for end in ends])
    if conflicts := sorted({path for merge in merges for path in merge.conflicts}):
        raise Conflict(conflicts)
    return [merge.tree for merge in merges]
