"""A task's way out by pull request: pushing its branch, and what GitHub says of it."""
