"""git's side of tasks: their branches, and comparing and rebasing their commits."""
