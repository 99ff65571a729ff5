"""The git back end."""

from treeward.vcs.git.command import run

__all__ = ["run"]
