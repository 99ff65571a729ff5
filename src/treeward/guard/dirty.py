"""The warning that goes with releasing a worktree that has uncommitted changes."""

from collections.abc import Sequence

from treeward import text
from treeward.errors import VcsError
from treeward.vcs.git.command import Git


def warning(released: Sequence[str]) -> str:
    """What to tell the user, or "" if every one of these roots is known to be clean."""
    return "\n".join(filter(None, map(_warning, released)))


def _warning(root: str) -> str:
    status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=normal")
    try:
        if not Git(root).run(*status, timeout=2):
            return ""
        finding = "has"
    except VcsError:
        finding = "may have"
    return f"{text.short_path(root)} {finding} uncommitted changes, and another agent can now write there."
