"""Tasks: named pieces of work, each with its branch and its slot. A task is a thin layer over a lease."""
