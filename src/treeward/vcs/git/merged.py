"""Whether work is pushed, or merged into the base. Only ancestry or a comparison of content proves a merge.

Work is merged if merging it into the base changes nothing, or if that was so at one commit of the base and
no later commit has taken any of it back. In doubt, it is not merged.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise, takewhile

from treeward.errors import VcsError
from treeward.vcs.git import merging, queries
from treeward.vcs.git.command import Git
from treeward.vcs.git.merging import Change, Merge

MAX_COMMITS = 500  # of the base, among those that touch the same files
MAX_PATHS = 500


class Standing(Enum):
    MISSING = auto()
    MERGED = auto()
    TAKEN_BACK = auto()  # the base had it once


def is_pushed_or_merged(git: Git, git_dir: str, head: str, tips: list[str]) -> bool:
    """`tips` are the base's commits, local and remote."""
    pushed = not git.run("rev-list", "-n", "1", head, "--not", "--remotes", "--")
    if pushed or is_merged(git, git_dir, head, tips):
        return True
    if git.line("rev-parse", "--is-shallow-repository") == "true" and not any(
        git.succeeds("merge-base", head, tip) for tip in tips
    ):
        raise VcsError(
            "the shallow history is too short to tell if it is merged; try `git fetch --unshallow`"
        )
    return False


def is_merged(git: Git, git_dir: str, head: str, tips: list[str], begins: Sequence[str] = ()) -> bool:
    """The work is all that the base lacks. For the tip that it would land on, it is what follows `begins`."""
    if not git.run("rev-list", "-n", "1", head, "--not", *tips, "--"):
        return True
    with merging.scratch_objects(git_dir) as objects:
        aside = git.writing_to(objects)
        # What an older commit of the base has, the newer may have taken back.
        newest = git.lines("merge-base", "--independent", *tips) if len(tips) > 1 else tips
        for number, tip in enumerate(each for each in tips if each in newest):
            starts = list(() if number else begins) or git.lines("merge-base", "--all", head, tip, ok=(0, 1))
            if starts and tip not in starts and Proof(aside, starts, head, tip).is_merged():
                return True
    return False


class Proof:
    """About the work between `starts` and `head`, and the base at `tip`. `git` writes to scratch objects."""

    def __init__(self, git: Git, starts: Sequence[str], head: str, tip: str) -> None:
        self._git, self._starts, self._head, self._tip = git, starts, head, tip
        self._fork = merging.joint(git, starts)
        self.paths = queries.differing(git, self._fork, head)

    def is_merged(self) -> bool:
        # This settles most cases with no merge: the base has left one of the files as it was.
        changed = queries.differing(self._git, self._fork, self._tip) if self.paths else []
        return set(self.paths).issubset(changed) and self.standing() == Standing.MERGED

    def standing(self) -> Standing:
        if not self.paths or self._ends_in_an_empty_commit():
            return Standing.MISSING
        (tip_tree,) = merging.trees_of(self._git, [self._tip])
        if self._holds([tip_tree]) == [True]:
            return Standing.MERGED if self._holds_each_ending(tip_tree) else Standing.MISSING
        states = self._states_of_the_base()
        holds = self._holds(states[:MAX_COMMITS]) if states else []
        if not any(now and not before for before, now in pairwise(holds)):
            return Standing.MISSING
        last = max(number for number, held in enumerate(holds) if held)
        if not self._holds_each_ending(states[last]):
            return Standing.MISSING
        later = [*states[last + 1 :][:MAX_COMMITS], tip_tree]
        # Lines that the base has edited again stay its own. What a merge still changes was taken back.
        merges = self._merges([(self._starts, tree) for tree in later], *merging.FIRST_WINS)
        for tree, merge in zip(later, merges, strict=True):
            if set(queries.differing(self._git, tree, merge.tree)).difference(merge.conflicts):
                return Standing.TAKEN_BACK
        return Standing.MERGED

    def _ends_in_an_empty_commit(self) -> bool:
        """That leaves no trace by which to tell that it was merged."""
        is_merge = self._git.resolve(f"{self._head}^2")
        return not (is_merge or queries.differing(self._git, f"{self._head}^", self._head))

    def _states_of_the_base(self) -> list[str]:
        """Its tree before it first changed one of the paths, and after each such change."""
        listing = ("--literal-pathspecs", "rev-list", "--first-parent", "--reverse", self._tip)
        commits = self._git.lines(*listing, "--not", *self._starts, "--", *self.paths[:MAX_PATHS])
        before = self._git.resolve(f"{commits[0]}^") if commits else ""
        return merging.trees_of(self._git, [before, *commits]) if before else []

    def _holds(self, trees: list[str]) -> list[bool]:
        merges = self._merges([(self._starts, tree) for tree in trees])
        return [merge == Merge(tree, []) for tree, merge in zip(trees, merges, strict=True)]

    def _holds_each_ending(self, tree: str) -> bool:
        """A late commit that takes back part of the merged work does not show in the work as a whole."""
        listing = ("rev-list", "--first-parent", "--parents", f"--max-count={MAX_COMMITS}", self._head)
        rows = map(str.split, self._git.lines(*listing, "--not", *self._starts, "--"))
        parents = [row[1] for row in takewhile(lambda row: len(row) == 2, rows) if row[1] not in self._starts]
        merges = self._merges([([parent], tree) for parent in parents]) if parents else []
        return all(merge == Merge(tree, []) for merge in merges)

    def _merges(self, wanted: list[tuple[Sequence[str], str]], *settings: str) -> list[Merge]:
        # A merge driver may keep one side and drop the other, which would pass for having merged it.
        query = ("config", "-z", "--name-only", "--get-regexp", r"^merge\..*\.driver$")
        drivers = [f"{driver}=false" for driver in self._git.fields(*query, ok=(0, 1))]
        (end,) = merging.trees_of(self._git, [self._head])
        changes = [Change(starts, end, tree) for starts, tree in wanted]
        return merging.apply_each(self._git, changes, [*drivers, *settings])
