"""Failures that treeward expects and can explain."""


class TreewardError(Exception):
    """The base of every expected failure. Its message is written for the user."""

    exit_code = 1


class WorkKept(TreewardError):
    """Something was left in place to protect work."""

    exit_code = 3


class NotClean(WorkKept):
    """`return --if-clean` found work or a process in the slot."""

    exit_code = 4


class PoolFull(TreewardError):
    """No slot is available and the pool may not grow."""


class VcsError(TreewardError):
    """A git or jj call failed, so its answer is unknown."""


class ProcessUnknown(TreewardError):
    """The process table, or one entry of it, cannot be read."""
