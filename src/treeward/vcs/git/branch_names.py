"""Refusing a new branch whose name git would also read as something else."""

import re

from treeward import text
from treeward.errors import TreewardError
from treeward.vcs.git.command import Git

_SPACES = ("refs/", "heads/", "remotes/", "tags/")


def rivals(name: str) -> list[str]:
    """The refs that git would choose before a branch of this name."""
    return [f"refs/{name}", f"refs/tags/{name}"]


def require_valid(git: Git, name: str) -> None:
    plain = name not in ("", "HEAD", "@") and name[0] != "-" and "\0" not in name
    simple = re.fullmatch(r"[\w-]+(/[\w-]+)*", name)  # git has no rule against any of these
    if not plain or not (simple or git.succeeds("check-ref-format", f"refs/heads/{name}")):
        raise TreewardError(f"{name!r} is not a valid branch name")


def require_unambiguous(name: str, remotes: list[str], existing: list[str]) -> None:
    """`existing` holds those of the name's rivals that exist."""
    prefixes = (*_SPACES, *(f"{remote}/" for remote in sorted(remotes, key=len, reverse=True)))
    meant = name
    while prefix := next((each for each in prefixes if meant.startswith(each)), ""):
        meant = meant.removeprefix(prefix)
    if meant == name and not existing and not _is_reserved(name, remotes):
        return
    if meant == name or _is_reserved(meant, remotes):
        advice = f"give another name, such as: {text.command(f'{meant}-work')}"
    else:
        advice = f"give the branch's own name: {text.command(meant)}"
    raise TreewardError(f"git would confuse a branch named {name!r} with another ref or a commit; {advice}")


def _is_reserved(name: str, remotes: list[str]) -> bool:
    last = name.rpartition("/")[2] if name.startswith(("worktrees/", "main-worktree/")) else name
    # A filesystem that ignores case finds HEAD by any spelling.
    like_head = last.upper() == "HEAD" or (last.isupper() and last.endswith("_HEAD"))
    like_commit = len(name) in (40, 64) and not name.lower().strip("0123456789abcdef")
    return like_head or like_commit or name in ("stash", "AUTO_MERGE", "MERGE_AUTOSTASH", *remotes)
