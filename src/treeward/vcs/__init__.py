"""Version control behind one Protocol: the only code that starts git or jj."""

from __future__ import annotations

TYPE_CHECKING = False  # the guard reads `markers` and must not pay for the rest
if TYPE_CHECKING:
    from treeward.vcs.protocol import Repository


def discover(directory: str) -> Repository:
    """The repository that `directory` lies in."""
    from treeward.vcs.git.repository import GitRepository

    return GitRepository.discover(directory)


def reopen(flavor: str, store: str, root: str | None) -> Repository:
    """A repository by the facts that a record keeps. Raises NoRepository if it is gone."""
    from treeward.vcs.git.repository import GitRepository

    return GitRepository.reopen(store, root)
