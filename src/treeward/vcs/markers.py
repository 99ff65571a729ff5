"""Reading what a directory is from the files in it, with no program started."""

import os
from collections.abc import Iterable

from treeward import files

# Lives in a checkout's private metadata, and holds the path of the slot directory that owns it.
SLOT_MARKER = "treeward-slot"


def read_path(file: str, prefix: str = "") -> str:
    """The resolved path that a one-line pointer file holds, or "" if it is no such file."""
    content = os.fsdecode(files.read_bytes(file) or b"") if os.path.isfile(file) else ""
    target = content.removeprefix(prefix).rstrip("\r\n")
    if not content.startswith(prefix) or not target or "\0" in target:
        return ""
    return files.real_path(os.path.join(os.path.dirname(file), target))


def git_dir_of(checkout: str) -> str:
    """Where the checkout's `.git` file points, or ""."""
    return read_path(os.path.join(checkout, ".git"), "gitdir: ")


def linked_checkouts(store: str, known: Iterable[str] = ()) -> dict[str, str]:
    """Where git believes each linked worktree to be, by worktree id, leaving out the `known` ones."""
    worktree_ids = sorted(set(files.names_in(f"{store}/worktrees")).difference(known))
    pointers = {
        worktree_id: read_path(f"{store}/worktrees/{worktree_id}/gitdir") for worktree_id in worktree_ids
    }
    return {worktree_id: os.path.dirname(pointer) for worktree_id, pointer in pointers.items() if pointer}


def pointer_of(checkout: str) -> str:
    """Where a linked checkout of either kind says that its repository is, or ""."""
    return git_dir_of(checkout) or read_path(os.path.join(checkout, ".jj", "repo"))


def jj_workspace_at(directory: str) -> str:
    """The root of the innermost checkout that holds `directory` if it is a jj workspace, else ""."""
    directory = files.real_path(directory)
    while not os.path.lexists(f"{directory}/.jj/repo"):
        bare = os.path.isfile(f"{directory}/HEAD") and os.path.isdir(f"{directory}/objects")
        if directory == "/" or os.path.lexists(f"{directory}/.git") or bare:
            return ""
        directory = os.path.dirname(directory)
    return directory


def is_jj_workspace_named(checkout: str, name: str) -> bool:
    return name.encode() in (files.read_bytes(f"{checkout}/.jj/working_copy/checkout") or b"")


def is_orphan(checkout: str) -> bool:
    """Whether the checkout points to a repository that is not there."""
    target = pointer_of(checkout)
    return bool(target) and not os.path.lexists(target)


def slot_of(checkout: str) -> str:
    """The slot directory that claims this checkout, or ""."""
    return read_path(_marker_of(checkout))


def unmark(checkout: str) -> None:
    files.remove_file(_marker_of(checkout))


def _marker_of(checkout: str) -> str:
    return os.path.join(private_directory(checkout), SLOT_MARKER)


def private_directory(checkout: str) -> str:
    """Where a linked checkout's own metadata is."""
    return git_dir_of(checkout) or os.path.join(checkout, ".jj")


def mark(private: str, slot: str) -> None:
    files.replace_file(os.path.join(private, SLOT_MARKER), os.fsencode(slot) + b"\n")


def is_repository(names: list[str]) -> bool:
    """Whether a directory with these entries is a checkout or a bare repository."""
    return not {".git", ".jj", ".hg"}.isdisjoint(names) or {"HEAD", "objects", "refs"}.issubset(names)
