"""The guard's questions about what a repository's worktrees share. Nothing here changes anything."""

TIMEOUT = 4.0  # seconds for each call, so that a hook answers before its own deadline
