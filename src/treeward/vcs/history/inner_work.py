"""A task's uncommitted work inside submodules, which a commit of the outer repository cannot hold."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from treeward import files
from treeward.vcs import litter, markers
from treeward.vcs.branches import Work
from treeward.vcs.git import merging
from treeward.vcs.git.merging import quoted
from treeward.vcs.git.rescue import saved_state
from treeward.vcs.git.state import status
from treeward.vcs.git.state.tree import GITLINK, Tree
from treeward.vcs.history.commits import Commits


class Submodule(NamedTuple):
    path: str  # this and `edited` are from the task's root
    head: str
    edited: list[str]
    git_dir: str


def in_checkout(root: str, paths: Sequence[str]) -> list[Submodule]:
    """The submodules among the changed `paths`, outer before inner."""
    return list(_below(Tree(root, markers.git_dir_of(root)), "", paths))


def _below(tree: Tree, place: str, paths: Sequence[str]) -> Iterator[Submodule]:
    if not (paths and tree.has_submodules()):
        return
    for path in sorted(set(paths).intersection(tree.gitlinks())):
        if inner := status.submodule(tree, path):
            seen, whole = status.of_files(inner), saved_state.join(place, path)
            new = (each.rstrip("/") for each in seen.untracked if not litter.is_litter(each))
            edited = [*(each.path for each in seen.changes), *new]
            yield Submodule(whole, seen.head, [f"{whole}/{each}" for each in edited], inner.git_dir)
            yield from _below(inner, whole, edited)


def in_rescue(directory: str, saved: str, state: Any, changed: Sequence[str]) -> list[Submodule]:
    """The same, for a parked task whose files are in `saved`. Its rescue has each repository with work."""
    return [
        Submodule(
            part.path,
            part.head,
            [path for path in changed if path.startswith(f"{part.path}/")],
            f"{directory}/{part.copy}" if part.copy else f"{saved}/{part.path}/.git",
        )
        for part in saved_state.load(state)
        if part.path and not part.dormant and any(files.within(path, part.path) for path in changed)
    ]


def snapshot(commits: Commits, root: str, work: Work, inner: Sequence[Submodule], **limits: float) -> str:
    """As `git commit --all` would have it: a submodule is only its commit."""
    outer = [each for each in inner if not any(each.path.startswith(f"{other.path}/") for other in inner)]
    pinned = merging.amended(commits.git, work.head, [_pin(each) for each in outer])
    paths = [path for path in work.paths if not any(files.within(path, each.path) for each in outer)]
    return commits.snapshot(root, work._replace(head=pinned, paths=paths), **limits)


def borrow_objects(commits: Commits, inner: Sequence[Submodule], checkouts: Sequence[str]) -> None:
    """Let `commits` read the submodules' commits, and those that the same submodules have in `checkouts`."""
    others = (markers.git_dir_of(f"{root}/{each.path}") for root in checkouts for each in inner)
    git_dirs = dict.fromkeys(filter(None, [*(each.git_dir for each in inner), *others]))
    places = filter(os.path.isdir, (f"{each}/objects" for each in git_dirs))
    with open(f"{commits.objects}/info/alternates", "ab") as file:
        file.writelines(quoted(place) + b"\n" for place in places)


def opened(commits: Commits, commit: str, paths: Sequence[str]) -> str:
    """The commit, with a folder of their files in place of those of `paths` that are submodules."""
    for path in sorted(set(paths)):
        entry = commits.git.line("--literal-pathspecs", "ls-tree", "--full-tree", commit, "--", path).split()
        if entry[:1] == [GITLINK] and (tree := commits.git.resolve(f"{entry[2]}^{{tree}}")):
            commit = merging.amended(
                commits.git, commit, [b"M 040000 %b %b\n" % (tree.encode(), quoted(path))]
            )
    return commit


def with_edits(commits: Commits, commit: str, root: str, inner: Sequence[Submodule]) -> str:
    """A `snapshot`, with the files of each submodule that has edits."""
    for each in inner:
        commit = merging.amended(commits.git, commit, [_pin(each)])
        commit = opened(commits, commit, [each.path] if each.edited else [])
    paths = {path for each in inner for path in each.edited}.difference(each.path for each in inner)
    return commits.snapshot(root, Work(commit, "", sorted(paths)))


def _pin(submodule: Submodule) -> bytes:
    name = quoted(submodule.path)
    return b"M 160000 %b %b\n" % (submodule.head.encode(), name) if submodule.head else b"D %b\n" % name
