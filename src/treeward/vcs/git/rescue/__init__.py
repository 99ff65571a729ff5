"""git's side of a rescue: finding what only one worktree has, keeping it, and putting it back."""
