"""Classifying a command for a host whose shell may already stand in another worktree."""

from shlex import quote

from treeward.guard import shell


def classify(command: str, cwd: str) -> shell.Classification:
    """As `shell.classify`, but whatever is not a reader counts as changing the directory that it runs in."""
    return shell.classify(f"cd {quote(cwd)}\n{command}", cwd)
