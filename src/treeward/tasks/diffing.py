"""Showing a task's work, or how it differs from another task's."""

from collections.abc import Sequence

from treeward import text
from treeward.errors import TreewardError
from treeward.pool.pool import SlotPool
from treeward.pool.rescue.parked import Parked
from treeward.tasks import listing
from treeward.tasks import task as tasks
from treeward.tasks.lineage import Lineage
from treeward.tasks.listing import Contents
from treeward.tasks.task import Task
from treeward.vcs import trees
from treeward.vcs.history import inner_work
from treeward.vcs.history.commits import Commits

# The options of `git diff` that can have their value in the next word.
_WITH_VALUE = {
    *(
        "-S",
        "-G",
        "-O",
        "-I",
        "-l",
        "--ignore-matching-lines",
        "--diff-filter",
        "--find-object",
        "--anchored",
    ),
    *("--output", "--src-prefix", "--dst-prefix", "--line-prefix", "--word-diff-regex", "--diff-algorithm"),
    *("--rotate-to", "--skip-to", "--inter-hunk-context", "--ws-error-highlight", "--color-moved-ws"),
    *("--stat-width", "--stat-name-width", "--stat-graph-width", "--stat-count", "--max-depth"),
}


def diff(pool: SlotPool, task: Task | Parked, options: Sequence[str], *, capture: bool) -> tuple[int, str]:
    """Gives git's exit status, and its text if captured.

    That is the task's own commits and uncommitted work, unless `options` name another task or a commit.
    """
    branches = pool.branches
    place = (pool.repo or branches.git_dir) if isinstance(task, Parked) else task.record.path
    sides = [_contents(pool, task)]
    other, options = _other_side(pool, place, options)
    if isinstance(other, Task | Parked):
        sides.append(_contents(pool, other))
    with Commits.scratch(branches, place) as commits:
        inner = [each for side in sides for each in side.submodules]
        # The other side may pin a commit that only its own checkout, or the main one, has.
        inner_work.borrow_objects(commits, inner, [*(side.root for side in sides), pool.repo or place])
        ends = [_snapshot(commits, side) for side in sides]
        if len(ends) == 1:
            ends = [*ends, str(other)] if other else [_fork(pool, commits, task, sides[0]), *ends]
        edited = [each.path for each in inner if each.edited]
        old, new = (inner_work.opened(commits, each, edited) for each in ends)
        return commits.diff(old, new, options, capture=capture)


def _contents(pool: SlotPool, task: Task | Parked) -> Contents:
    found = listing.contents_of(pool, task)
    if found.is_earlier:
        pool.notify(
            f"{text.printable(task.name)} is stopped in a {found.operation}, and is shown as before it."
        )
    if isinstance(task, Parked) or not pool.traits.has_submodules:
        return found
    return found._replace(submodules=inner_work.in_checkout(found.root, found.work.paths))


def _snapshot(commits: Commits, side: Contents) -> str:
    outer = inner_work.snapshot(commits, side.root, side.work, side.submodules)
    return inner_work.with_edits(commits, outer, side.root, side.submodules)


def _fork(pool: SlotPool, commits: Commits, task: Task | Parked, side: Contents) -> str:
    history = Lineage(pool)
    line = history.followed(tasks.line_of(task))
    if history.base(line.base).diverged:
        pool.notify(listing.divergence(pool, history.base(line.base)))
    return commits.fork(history.own(line, side.work.head))


def _other_side(pool: SlotPool, place: str, options: Sequence[str]) -> tuple[Task | Parked | str, list[str]]:
    """The task or commit that the options name, or "", and the rest of them.

    git would take a third commit for a merge, and show nothing.
    """
    named: dict[int, Task | Parked | str] = {}
    for at, word in enumerate(options):
        if word == "--":
            break
        is_value = word.startswith("-") or (at and options[at - 1] in _WITH_VALUE)
        if word and not is_value and (found := _meaning(pool, place, word)):
            named[at] = found
    if len(named) > 1:
        raise TreewardError(
            "diff compares two at most. Paths go after --: treeward diff NAME OTHER -- PATH..."
        )
    return next(iter(named.values()), ""), [word for at, word in enumerate(options) if at not in named]


def _meaning(pool: SlotPool, place: str, word: str) -> Task | Parked | str:
    for each in tasks.every(pool):
        if word in (
            [each.name] if isinstance(each, Parked) else [each.name, each.slot.name, each.record.path]
        ):
            return each
    return "" if trees.exists(place, word) else pool.branches.resolve(word, place)
