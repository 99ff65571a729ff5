"""Files that a desktop drops into any folder that it shows. They are never work, ignored or not."""

import os

from treeward import files

NAMES = frozenset({".DS_Store", ".localized", "Thumbs.db", "ehthumbs.db", "desktop.ini", "Desktop.ini"})


def is_litter(path: str) -> bool:
    return path.rpartition("/")[2] in NAMES


def count_as_ignored(root: str, untracked: list[str], ignored: list[str]) -> tuple[list[str], list[str]]:
    """Return `untracked` and `ignored`, with the untracked litter moved to `ignored`."""
    known = {path.rstrip("/") for path in ignored} if untracked else set()
    work, litter = [], []
    for path in untracked:
        found = _only_litter(root, path.rstrip("/"), known)
        if found:
            litter += found
        else:
            work.append(path)
    return work, [*ignored, *litter]


def _only_litter(root: str, path: str, ignored: set[str]) -> list[str]:
    """The litter at or below `path`, or nothing if anything else there is untracked."""
    found, pending = [], [path]
    while pending:
        path = pending.pop()
        if path in ignored:
            continue
        if files.is_directory(f"{root}/{path}") and os.access(f"{root}/{path}", os.R_OK | os.X_OK):
            pending += (f"{path}/{name}" for name in files.names_in(f"{root}/{path}"))
        elif is_litter(path):
            found.append(path)
        else:
            return []
    return found
