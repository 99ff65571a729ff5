"""One writer per worktree, and a plan mode that holds. Nothing here knows a host."""
