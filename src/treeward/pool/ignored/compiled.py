"""Deleting the compiled files that make would wrongly trust, once a checkout's sources have been changed.

make sees that a source is newer. It does not see that one is gone, or that the rules are others. Tools that
keep a folder of their own, as cargo and CMake do, see both.
"""

import os
import stat
from collections.abc import Collection, Iterable

from treeward import files
from treeward.pool.ignored.caches import MAKEFILES, Caches
from treeward.vcs import trees

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".m", ".mm", ".h", ".hh", ".hpp", ".s", ".S", ".f90", ".go", ".rs")
_OBJECTS = (".o", ".lo", ".d", ".gch", ".pch")
_LIBRARIES = (".a", ".la", ".so", ".dylib")


def among(root: str, caches: Iterable[str]) -> list[str]:
    """The objects, libraries and programs that lie among other files."""
    known = Caches(root, [], [])

    def is_compiled(path: str) -> bool:
        mode = os.lstat(f"{root}/{path}").st_mode
        is_program = mode & stat.S_IXUSR and "." not in os.path.basename(path) and known.is_cache(path)
        return stat.S_ISREG(mode) and bool(path.endswith((*_OBJECTS, *_LIBRARIES)) or is_program)

    return [path for path in caches if os.path.lexists(f"{root}/{path}") and is_compiled(path)]


def stale(root: str, compiled: Collection[str], changed: Collection[str]) -> list[str]:
    """Of the `compiled` files, now that the paths `changed` have been written or deleted."""
    if any(os.path.basename(path) in MAKEFILES or path.endswith(".mk") for path in changed):
        return list(compiled)
    gone = [path for path in changed if path.endswith(_SOURCES) and not trees.exists(root, path)]
    if not gone:
        return []
    names = {os.fsencode(os.path.basename(path)) for path in gone}
    stems = set(map(_stem, gone))
    for path in compiled:
        # Such a file lists the headers that its object was built from.
        words = (files.read_bytes(f"{root}/{path}") or b"").split() if path.endswith(".d") else []
        if names.intersection(os.path.basename(word.rstrip(b":")) for word in words):
            stems.add(_stem(path))
    return [path for path in compiled if _stem(path) in stems or not path.endswith(_OBJECTS)]


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]
