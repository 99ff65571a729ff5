"""Finding the commits that only one working tree refers to, and keeping those in its reflog."""

import os
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from treeward import files
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.rescue.saved_state import PINS
from treeward.vcs.git.state.tree import PSEUDO_REFS, Tree

RESET_MESSAGE = "treeward: reset"
LANDING_MESSAGE = "treeward: land"  # begins each entry that a landing makes
SYNC_MESSAGE = "treeward: sync"
# These stand in for a slot's reflog once it is gone. They are refs, because git expires the unreachable
# entries of a reflog after 30 days.
PAST_REFS = f"{PINS}/past"
PAST_DAYS = 90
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


class LogEntry(NamedTuple):
    commit: str
    message: str


def log(git: Git, ref: str) -> list[LogEntry]:
    """A ref's log, newest first."""
    lines = git.lines("log", "-g", "--no-show-signature", "-n", "5000", "--format=%H %gs", ref, "--")
    return [LogEntry(commit, message) for commit, _, message in (line.partition(" ") for line in lines)]


def past(git: Git, refs: Iterable[str]) -> list[str]:
    """The commits in the logs of those refs that exist."""
    return git.lines("rev-list", "--walk-reflogs", "--max-count=5000", "--ignore-missing", *refs, "--")


def past_with_first(git: Git, ref: str) -> list[str]:
    """Also where the ref was before its log began, as a clone leaves a remote's branch."""
    logged = past(git, [ref])
    return [*logged, git.line("rev-parse", "--quiet", "--verify", f"{ref}@{{{len(logged)}}}", ok=(0, 1, 128))]


def is_log_empty(tree: Tree) -> bool:
    """Every reset empties the log, so checking this saves most returns a git call."""
    return files.read_bytes(f"{tree.git_dir}/logs/HEAD") == b""


def left_behind(head_log: list[LogEntry]) -> list[str]:
    """Where HEAD stood before each checkout since our last reset. Amends and rebases are not losses."""
    commits = []
    for (_, message), (before, _) in pairwise(head_log):
        if message == RESET_MESSAGE:
            break
        if not message or message.startswith(_DEPARTURES):  # plumbing gives no message
            commits.append(before)
    return list(dict.fromkeys(commits))


def left_by_unborn(git: Git, shared: Git | None) -> list[str]:
    """git cannot read HEAD's log on a branch with no commit, so read all logs and subtract `shared`'s."""
    listing = ("rev-list", "--single-worktree", "--reflog", "--not", "--glob=refs/*")
    others = set(shared.lines(*listing)) if shared else set()
    return [commit for commit in git.lines(*listing) if commit not in others]


def settled(entries: list[LogEntry]) -> list[LogEntry]:
    """Less those from the middle of a rebase, which may have been given up."""
    kept, is_rebasing = [], False
    for entry in reversed(entries):
        action = entry.message.partition(": ")[0]
        if action.endswith(("(finish)", "(abort)")) or entry.message.startswith(("checkout: ", "treeward: ")):
            is_rebasing = False
        is_rebasing = is_rebasing or action.endswith("(start)")
        if not is_rebasing:
            kept.append(entry)
    return kept[::-1]


def made_here(head_log: list[LogEntry]) -> set[str]:
    visits = ("checkout: ", "clone: ", "reset: ", "treeward: ")
    return {commit for commit, message in head_log if message and not message.startswith(visits)}


def held_by_operations(tree: Tree, *, unfinished: bool, removal: bool) -> list[str]:
    names: list[str] = []
    if unfinished:
        # git leaves REBASE_HEAD behind after a rebase that had stopped, and was then finished.
        is_rebasing = any(
            os.path.isdir(f"{tree.git_dir}/{kind}") for kind in ("rebase-merge", "rebase-apply")
        )
        names += (name for name in PSEUDO_REFS if is_rebasing or name != "REBASE_HEAD")
        for file in _OPERATION_FILES:
            names += os.fsdecode(files.read_bytes(f"{tree.git_dir}/{file}") or b"").split()
    if unfinished or removal:
        names += queries.refs(tree.git, *PER_WORKTREE).values()
    if not names:
        return []
    answers = tree.git.lines("cat-file", "--batch-check", stdin=joined(names, "\n"))
    return [line.split()[0] for line in answers if " commit " in line]


def unreached(git: Git, tips: list[str], keepers: tuple[str, ...]) -> list[str]:
    if not tips:
        return []
    alone = set(git.lines("rev-list", "--stdin", "--not", *keepers, stdin=joined(tips, "\n")))
    return [tip for tip in dict.fromkeys(tips) if tip in alone]


def keep_visited(git: Git, git_dir: str, head: str, safe: list[str]) -> None:
    """Give a ref to each line of commits that HEAD has stood on, unless a commit in `safe` contains it."""
    visited = {head, *_logged(git, git_dir, head)}.difference(safe, [""])
    if not visited:
        return
    revisions = joined([*visited, *(f"^{commit}" for commit in safe if commit)], "\n")
    lines = git.lines("rev-list", "--parents", "--ignore-missing", "--stdin", stdin=revisions)
    rows = [line.split() for line in lines]
    tips = {row[0] for row in rows}.difference(parent for row in rows for parent in row[1:])
    if not tips:
        return
    oldest = f"{PAST_REFS}/{_day(time.time() - PAST_DAYS * 86400)}"
    expired = [ref for ref in queries.ref_names(git, PAST_REFS) if ref < oldest]
    orders = [f"update {PAST_REFS}/{_day(time.time())}-{tip[:12]} {tip}" for tip in sorted(tips)]
    git.update_refs([*orders, *(f"delete {ref}" for ref in expired)])


def forget_log(git: Git, git_dir: str) -> None:
    """Empty HEAD's log, or `git checkout -` would take the next holder to this one's work."""
    if os.path.isdir(f"{git_dir}/reftable"):
        git.run("reflog", "expire", "--expire=all", "HEAD")
    elif files.read_bytes(f"{git_dir}/logs/HEAD"):
        os.truncate(f"{git_dir}/logs/HEAD", 0)  # git goes on writing a log that exists, whatever its settings


def _logged(git: Git, git_dir: str, head: str) -> list[str]:
    if os.path.isdir(f"{git_dir}/reftable"):
        return [commit for commit, _ in log(git, "HEAD")] if head else []
    # Read directly, since most logs turn out to name only the base.
    lines = (files.read_bytes(f"{git_dir}/logs/HEAD") or b"").split(b"\n")
    ids = (word for line in lines for word in line.split(b" ", 2)[:2])
    return [word.decode() for word in ids if word.isalnum() and word.strip(b"0")]


def _day(moment: float) -> str:
    return time.strftime("%Y%m%d", time.gmtime(moment))
