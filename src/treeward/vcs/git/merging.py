"""Trying merges with no checkout and no index, for forecasts and proofs. No branch gets what is made here."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from treeward.errors import VcsError
from treeward.vcs import trees
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.queries import EVERY_CHANGE

NOWHERE = "refs/treeward/scratch"
# Where both sides of a merge changed the same lines, this keeps the first's.
FIRST_WINS = ("merge.default=treeward", "merge.treeward.driver=git merge-file --ours %A %O %B")
# The time is fixed, so that the same content gives the same commit. It is a late one, since git walks commits
# from the newest, and would read all of history before it came to an early one.
_COMMITTER = "committer treeward <> 4000000000 +0000"
_SPECIAL = re.compile(rb'[\0-\37"\\]')


class Change(NamedTuple):
    """What was done between the commits `starts` and the tree `end`, to be done again on the tree `onto`."""

    starts: Sequence[str]  # git merges these first, if there are several
    end: str
    onto: str


class Merge(NamedTuple):
    tree: str
    conflicts: list[str]


@contextmanager
def scratch_objects(git_dir: str) -> Iterator[str]:
    """A temporary directory for `Git.writing_to`, through which the repository's objects can be read."""
    with trees.scratch_directory() as objects:
        os.mkdir(f"{objects}/info")
        with open(f"{objects}/info/alternates", "wb") as file:
            file.write(quoted(f"{git_dir}/objects") + b"\n")
        yield objects


def trees_of(git: Git, commits: Sequence[str]) -> list[str]:
    asked = joined((f"{each}^{{tree}}" for each in commits), "\n")
    return git.lines("cat-file", "--batch-check=%(objectname)", stdin=asked)


def paths_of_each(git: Git, commits: Sequence[str]) -> dict[str, set[str]]:
    """The paths that each commit changes. A merge has none."""
    found: dict[str, set[str]] = {commit: set() for commit in commits}
    listing = ("diff-tree", "--stdin", "--root", "--raw", *EVERY_CHANGE)
    fields, paths = iter(git.fields(*listing, stdin=joined(commits, "\n"))), set[str]()
    for field in fields:
        if field.startswith(":"):
            paths.add(next(fields))
        else:
            paths = found[field]
    return found


def joint(git: Git, commits: Sequence[str]) -> str:
    """One commit with the content of them all, to compare later work with. In a conflict the first wins."""
    result = commits[0]
    for other in commits[1:]:
        tree = merge_each(git, [(result, other)], FIRST_WINS)[0].tree
        result = git.commit_tree(tree, "treeward: probe", result, other)
    return result


def apply(git: Git, starts: Sequence[str], head: str, onto: str) -> Merge:
    """The commit `onto` with what was done between `starts` and `head`."""
    end, tree = trees_of(git, [head, onto])
    return apply_each(git, [Change(starts, end, tree)])[0]


def apply_each(git: Git, changes: Sequence[Change], settings: Sequence[str] = ()) -> list[Merge]:
    # git 2.39 cannot be told a merge's base, so each side gets a stand-in whose parent is that base.
    sides = [(change.starts, tree) for change in changes for tree in (change.onto, change.end)]
    script = []
    for mark, (starts, tree) in enumerate(sides, 1):
        script += [f"commit {NOWHERE}", f"mark :{mark}", _COMMITTER, "data 0"]
        script += [f"from {starts[0]}", *(f"merge {each}" for each in starts[1:])]
        script += [f'M 040000 {tree} ""', "", f"get-mark :{mark}"]
    made = fast_import(git, joined(script, "\n"))
    return merge_each(git, list(zip(made[::2], made[1::2], strict=True)), settings)


def amended(git: Git, commit: str, orders: Sequence[bytes]) -> str:
    """A child of the commit, with the changes that these lines of fast-import's make."""
    if not orders:
        return commit
    # This changes only the trees on the way to each path. An index would cost as much as the whole tree.
    start = f"commit {NOWHERE}\nmark :1\n{_COMMITTER}\ndata 0\nfrom {commit}\n"
    return fast_import(git, b"".join([start.encode(), *orders, b"\nget-mark :1\n"]))[0]


def fast_import(git: Git, script: bytes) -> list[str]:
    """The answers to the script's `get-mark` orders. Its commits must all go to NOWHERE."""
    whole = script + f"reset {NOWHERE}\n".encode()
    return git.lines(
        "fast-import", "--quiet", "--depth=0", stdin=whole, settings=["fastimport.unpackLimit=0"]
    )


def merge_each(git: Git, pairs: Sequence[tuple[str, str]], settings: Sequence[str] = ()) -> list[Merge]:
    asked = joined((f"{one} {other}" for one, other in pairs), "\n")
    merge = ("merge-tree", "--stdin", "-z", "--name-only", "--no-messages")
    fields, merges = iter(git.fields(*merge, stdin=asked, settings=settings)), []
    for one, other in pairs:
        clean, tree = next(fields, ""), next(fields, "")
        if not tree:
            raise VcsError("git merge-tree gave no answer")
        # git gives a file that clashes with a directory a name that ends in its side's commit.
        paths = [path.removesuffix(f"~{one}").removesuffix(f"~{other}") for path in iter(fields.__next__, "")]
        conflicts = [] if clean == "1" else list(dict.fromkeys(paths)) or ["a renamed directory"]
        merges.append(Merge(tree, conflicts))
    return merges


def quoted(path: str) -> bytes:
    return b'"%b"' % _SPECIAL.sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
