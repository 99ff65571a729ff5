"""Reading what a directory is from the files in it, with no program started."""

import os

from treeward import files

# Lives in a checkout's private metadata, and holds the path of the slot directory that owns it.
SLOT_MARKER = "treeward-slot"


def read_path(file: str, prefix: str = "") -> str:
    """The resolved path that a one-line pointer file holds, or "" if it is no such file."""
    content = os.fsdecode(files.read_bytes(file) or b"") if os.path.isfile(file) else ""
    target = content.removeprefix(prefix).rstrip("\r\n")
    if not content.startswith(prefix) or not target or "\0" in target:
        return ""
    return os.path.realpath(os.path.join(os.path.dirname(file), target))


def git_dir_of(checkout: str) -> str:
    """Where the checkout's `.git` file points, or ""."""
    return read_path(os.path.join(checkout, ".git"), "gitdir: ")


def slot_of(checkout: str) -> str:
    """The slot directory that claims this checkout, or ""."""
    private = git_dir_of(checkout) or os.path.join(checkout, ".jj")
    return read_path(os.path.join(private, SLOT_MARKER))


def mark(private: str, slot: str) -> None:
    files.replace_file(os.path.join(private, SLOT_MARKER), os.fsencode(slot) + b"\n")


def is_repository(names: list[str]) -> bool:
    """Whether a directory with these entries is a checkout or a bare repository."""
    return not {".git", ".jj", ".hg"}.isdisjoint(names) or {"HEAD", "objects", "refs"}.issubset(names)
