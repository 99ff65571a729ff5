"""Finding the paths that a step's `inputs` and `outputs` name."""

import fnmatch
import os
from collections.abc import Iterable, Iterator, Sequence

from treeward import files

_METADATA = (".git", ".jj")


def expand(root: str, patterns: Iterable[str]) -> list[str]:
    """The paths that exist and match. A link on the way is not followed, so none leaves the checkout."""
    return sorted({path for pattern in patterns for path in _below(root, "", pattern.split("/"))})


def match_any(patterns: Iterable[str], paths: Sequence[str]) -> bool:
    """Roughly, and with no look at the disk: a `*` may match across folders."""
    loose = [pattern.replace("**/", "*") for pattern in patterns]
    return any(fnmatch.filter(paths, each) or fnmatch.filter(paths, f"{each}/*") for each in loose)


def _below(root: str, prefix: str, parts: list[str]) -> Iterator[str]:
    part, *rest = parts
    if part == "**" and rest:
        yield from _below(root, prefix, rest)
        for name in _searched_directories(f"{root}/{prefix}"):
            yield from _below(root, f"{prefix}{name}/", parts)
        return
    names = [part] if os.path.lexists(f"{root}/{prefix}{part}") else []
    if any(char in part for char in "*?["):
        names += (name for name in files.names_in(f"{root}/{prefix}") if fnmatch.fnmatchcase(name, part))
    for path in (prefix + name for name in names if name not in _METADATA):
        if not rest:
            yield path
        elif files.is_directory(f"{root}/{path}"):
            yield from _below(root, f"{path}/", rest)


def _searched_directories(directory: str) -> list[str]:
    """Installed packages have manifests of their own, which `**/package.json` does not mean."""
    try:
        with os.scandir(directory) as listing:
            entries = list(listing)
    except PermissionError:
        return []
    if any(entry.name in ("pyvenv.cfg", "CACHEDIR.TAG") for entry in entries):
        return []
    inner = (entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
    return [name for name in inner if name not in (*_METADATA, "node_modules")]
