"""Whether two sets of paths can disturb each other."""

from collections.abc import Collection

from treeward.vcs import trees


def between(these: Collection[str], those: Collection[str]) -> bool:
    """Whether a path is in both, or is a file in one and a folder in the other."""
    return any(trees.among(these, those)) or any(trees.among(those, these))
