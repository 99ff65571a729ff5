"""The pool of warm worktrees."""
