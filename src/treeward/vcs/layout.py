"""Where worktrees and their repositories are, for git and jj. Only `has_changes` starts a program."""

import os

from treeward import files
from treeward.vcs import markers

_GIT_NAMES = ("HEAD", "objects", "refs")


def root_of(path: str) -> str | None:
    """The nearest worktree root at or above the resolved `path`, which need not exist."""
    # Like git, pass over an empty `.git` directory, which sandboxes leave behind as mount points.
    while not (_exists(f"{path}/.git/HEAD") or os.path.isfile(f"{path}/.git") or _exists(f"{path}/.jj/repo")):
        if path == "/":
            return None
        path = os.path.dirname(path)
    return path


def _exists(path: str) -> bool:
    """Unlike os.path.lexists, raises when it cannot tell."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def worktrees_of(root: str) -> list[str]:
    """The main checkout of `root`'s repository, git's linked worktrees, and the jj workspaces of slots."""
    main = main_checkout(root)
    # jj cannot be asked where its workspaces are, so each slot's is listed here with its path first.
    registry = f"{main}/.jj/repo/treeward/workspaces"
    entries = (files.read_bytes(f"{registry}/{name}") or b"" for name in files.names_in(registry))
    workspaces = filter(None, (os.fsdecode(entry.partition(b"\0")[0]) for entry in entries))
    return [main, *markers.linked_checkouts(store_of(main)).values(), *workspaces]


def same_repository(one: str, other: str) -> bool:
    """Whether two worktree roots share a repository, also where one uses git and the other jj."""
    return store_of(main_checkout(one)) == store_of(main_checkout(other))


def store_of(root: str) -> str:
    """The real directory that all worktrees of `root`'s repository share."""
    if not os.path.lexists(f"{root}/.git"):
        return markers.read_path(f"{root}/.jj/repo") or f"{root}/.jj/repo"
    private = markers.git_dir_of(root) or files.real_path(f"{root}/.git")
    return markers.read_path(f"{private}/commondir") or private


def main_checkout(root: str) -> str:
    """The checkout that has the repository's settings."""
    store = store_of(root)
    if store.endswith("/.jj/repo"):
        return store.removesuffix("/.jj/repo")
    return os.path.dirname(store) if os.path.basename(store) == ".git" else root


def is_git_name(name: str) -> bool:
    """Whether a file of this name could help to turn its directory into a repository."""
    return name.casefold() in (".git", "head", "objects", "refs")


def in_git_directory(directory: str) -> bool:
    """Whether it or a parent has two of git's three names. One alone could be any folder's."""
    while sum(os.path.lexists(os.path.join(directory, name)) for name in _GIT_NAMES) < 2:
        if directory == "/":
            return False
        directory = os.path.dirname(directory)
    return True


def has_changes(root: str) -> bool:
    """Whether git shows uncommitted changes. Raises VcsError if it cannot tell within two seconds."""
    from treeward.vcs.git.command import Git  # loads subprocess, which a keeper's memory is spared

    status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=normal")
    return bool(Git(root).run(*status, timeout=2))
