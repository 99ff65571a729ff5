"""The pool and tasks, for Python programs. `treeward` exports their names."""
