"""Keeping a slot's commits after its reflog has gone, as an ordinary checkout's reflog would keep them.

They are refs, because git expires a reflog's unreachable entries after 30 days.
"""

import os
import time

from treeward import files
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.rescue import history
from treeward.vcs.git.rescue.parts import PINS

REFS = f"{PINS}/past"
DAYS = 90


def keep(git: Git, git_dir: str, head: str, safe: list[str]) -> None:
    """Give a ref to each line of commits that HEAD has stood on, unless a commit in `safe` contains it."""
    visited = {head, *_logged(git, git_dir, head)}.difference(safe, [""])
    if not visited:
        return
    revisions = joined([*visited, *(f"^{commit}" for commit in safe if commit)], "\n")
    rows = [
        line.split()
        for line in git.lines("rev-list", "--parents", "--ignore-missing", "--stdin", stdin=revisions)
    ]
    tips = {row[0] for row in rows}.difference(parent for row in rows for parent in row[1:])
    if not tips:
        return
    oldest = f"{REFS}/{_day(time.time() - DAYS * 86400)}"
    expired = [ref for ref in git.lines("for-each-ref", "--format=%(refname)", REFS) if ref < oldest]
    orders = [f"update {REFS}/{_day(time.time())}-{tip[:12]} {tip}" for tip in sorted(tips)]
    git.update_refs([*orders, *(f"delete {ref}" for ref in expired)])


def forget_log(git: Git, git_dir: str) -> None:
    """Empty HEAD's log, or `git checkout -` would take the next holder to this one's work."""
    if os.path.isdir(f"{git_dir}/reftable"):
        git.run("reflog", "expire", "--expire=all", "HEAD")
    elif files.read_bytes(f"{git_dir}/logs/HEAD"):
        os.truncate(f"{git_dir}/logs/HEAD", 0)  # git goes on writing a log that exists, whatever its settings


def _logged(git: Git, git_dir: str, head: str) -> list[str]:
    if os.path.isdir(f"{git_dir}/reftable"):
        return [commit for commit, _ in history.log(git, "HEAD")] if head else []
    # Read directly, since most logs turn out to name only the base.
    lines = (files.read_bytes(f"{git_dir}/logs/HEAD") or b"").split(b"\n")
    ids = (word for line in lines for word in line.split(b" ", 2)[:2])
    return [word.decode() for word in ids if word.isalnum() and word.strip(b"0")]


def _day(moment: float) -> str:
    return time.strftime("%Y%m%d", time.gmtime(moment))
