"""Finding the commits that only one working tree keeps."""

import os
from itertools import pairwise

from treeward import files
from treeward.vcs.git import status
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.rescue.parts import PINS
from treeward.vcs.git.status import Tree

RESET_MESSAGE = "treeward: reset"
PER_WORKTREE = ("refs/bisect", "refs/rewritten", "refs/worktree")
# The refs that outlive a slot. A rescue may be dropped and a stash popped, and a submodule's refs go with it.
KEEPERS = (
    *(f"--exclude={space}/*" for space in (PINS, *PER_WORKTREE)),
    "--exclude=refs/stash",
    "--glob=refs/*",
)
SUBMODULE_KEEPERS = ("--remotes",)
_OPERATION_FILES = (
    "MERGE_HEAD",
    *(f"{kind}/{name}" for kind in ("rebase-merge", "rebase-apply") for name in ("orig-head", "autostash")),
)
_DEPARTURES = ("checkout: ", "commit (initial): ")  # starting an orphan branch is logged only by its commit


def log(git: Git, ref: str) -> list[list[str]]:
    """The commit and message of each entry in a ref's log, newest first."""
    lines = git.lines("log", "-g", "--no-show-signature", "-n", "5000", "--format=%H %gs", ref, "--")
    return [list(line.partition(" ")[::2]) for line in lines]


def is_log_empty(tree: Tree) -> bool:
    """So it is after every reset, which spares most returns a git call."""
    return files.read_bytes(f"{tree.git_dir}/logs/HEAD") == b""


def left_behind(head_log: list[list[str]]) -> list[str]:
    """Where HEAD stood before each checkout since our last reset. Amends and rebases are not losses."""
    commits = []
    for (_, message), (before, _) in pairwise(head_log):
        if message == RESET_MESSAGE:
            break
        if not message or message.startswith(_DEPARTURES):  # plumbing gives no message
            commits.append(before)
    return list(dict.fromkeys(commits))


def left_by_unborn(git: Git, shared: Git | None) -> list[str]:
    """git will not read HEAD's log on a branch with no commit, so take all logs less the `shared` ones."""
    listing = ("rev-list", "--single-worktree", "--reflog", "--not", "--glob=refs/*")
    others = set(shared.lines(*listing)) if shared else set()
    return [commit for commit in git.lines(*listing) if commit not in others]


def made_here(head_log: list[list[str]]) -> set[str]:
    visits = ("checkout: ", "clone: ", "reset: ", "treeward: ")
    return {commit for commit, message in head_log if message and not message.startswith(visits)}


def held_by_operations(tree: Tree, *, unfinished: bool, removal: bool) -> list[str]:
    names: list[str] = []
    if unfinished:
        names += status.PSEUDO_REFS
        for file in _OPERATION_FILES:
            names += os.fsdecode(files.read_bytes(f"{tree.git_dir}/{file}") or b"").split()
    if unfinished or removal:
        names += tree.git.lines("for-each-ref", "--format=%(objectname)", *PER_WORKTREE)
    if not names:
        return []
    answers = tree.git.lines("cat-file", "--batch-check", stdin=joined(names, "\n"))
    return [line.split()[0] for line in answers if " commit " in line]


def unreached(git: Git, tips: list[str], keepers: tuple[str, ...]) -> list[str]:
    if not tips:
        return []
    alone = set(git.lines("rev-list", "--stdin", "--not", *keepers, stdin=joined(tips, "\n")))
    return [tip for tip in dict.fromkeys(tips) if tip in alone]
