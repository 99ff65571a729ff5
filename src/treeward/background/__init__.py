"""Tasks whose command runs with no terminal of the user's, each in a tmux server of its own."""
