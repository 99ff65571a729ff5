"""Version control behind one Protocol: the only code that starts git or jj."""

from __future__ import annotations

import os

# The functions import the back ends, because `hook` loads this package and needs neither.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.vcs.branches import Branches
    from treeward.vcs.protocol import Repository

_tracked: dict[str, tuple[object, list[str]]] = {}


def discover(directory: str, flavor: str = "") -> Repository:
    """The repository that `directory` lies in. Where git and jj share one, `flavor` outranks the config."""
    from treeward.vcs import markers

    workspace = markers.jj_workspace_at(directory)
    if workspace and _wants_jj(workspace, flavor):
        from treeward.vcs.jj.repository import JjRepository

        return JjRepository.discover(workspace)
    from treeward.vcs.git.repository import GitRepository

    return GitRepository.discover(directory)


def _wants_jj(workspace: str, flavor: str) -> bool:
    from treeward import config
    from treeward.vcs import markers

    if markers.slot_of(workspace):
        return os.path.exists(f"{workspace}/.jj/{markers.SLOT_MARKER}")
    return not os.path.lexists(f"{workspace}/.git") or (flavor or config.load(workspace).vcs) == "jj"


def branches_of(repository: Repository) -> Branches:
    if repository.flavor == "jj":
        from treeward.vcs.jj.branches import JjBranches

        return JjBranches(repository)
    from treeward.vcs.git.tasks.branches import GitBranches

    return GitBranches(repository)


def tracked_like(flavor: str, checkout: str, patterns: tuple[str, ...]) -> list[str]:
    """The files that match, where `*/` stands for any folders. Under jj, it looks only three folders down."""
    if flavor == "jj":
        import glob

        deeper = (above + each for above in ("", "*/", "*/*/") for each in patterns)
        return [path for pattern in deeper for path in glob.glob(pattern, root_dir=checkout)]
    from treeward.vcs import markers, trees
    from treeward.vcs.git.command import Git

    # One `run` asks three times, and git replaces its index whenever that changes.
    index = trees.starts(markers.git_dir_of(checkout) or f"{checkout}/.git", ["index"])
    asked = (patterns, [(found.st_ino, found.st_size, found.st_ctime_ns) for _, found in index])
    if not index or (known := _tracked.get(checkout)) is None or known[0] != asked:
        known = _tracked[checkout] = asked, Git(checkout).fields("ls-files", "-z", "--", *patterns)
    return known[1]


def checkout_of_branch(root: str, name: str) -> str:
    """Which of the git checkouts around `root` stands on the branch, or ""."""
    from treeward.vcs import layout
    from treeward.vcs.git.repository import GitRepository

    return GitRepository(layout.store_of(root), layout.main_checkout(root)).branch_checkout(name)


def jj_version(timeout: float) -> str:
    from treeward.vcs.jj.command import version

    return version(timeout)


def reopen(flavor: str, store: str, root: str | None) -> Repository:
    """A repository by the facts that a record keeps. Raises NoRepository if it is gone."""
    if flavor == "jj":
        from treeward.vcs.jj.repository import JjRepository

        return JjRepository(store)
    from treeward.vcs.git.repository import GitRepository

    return GitRepository.reopen(store, root)
