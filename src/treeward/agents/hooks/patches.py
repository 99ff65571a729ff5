"""The files that an apply_patch call would change."""

import os

from treeward.errors import TreewardError

_HEADERS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
# Unicode's White_Space, which is what Codex trims. Python's own list is longer.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def named(patch: str) -> list[str]:
    """Each path in a header, as written. An indented header counts, since Codex may take it for one."""
    lines = (line.strip(_SPACE) for line in patch.split("\n") if "*** " in line)
    return [line[len(header) :] for line in lines for header in _HEADERS if line.startswith(header)]


def named_loosely(patch: str) -> list[str]:
    """Those of `named`, and those of a host that trims each path and needs no space before it."""
    spaced = patch
    for header in _HEADERS:
        spaced = spaced.replace(header.rstrip(), header)
    return [*named(patch), *(path.strip(f"{_SPACE}\ufeff") for path in named(spaced))]


def targets(patch: str, cwd: str) -> list[str]:
    """The absolute paths. Like Codex, leave `~` alone, and resolve `..` before following symlinks."""
    paths = named(patch)
    if not paths:
        raise TreewardError("the patch names no file")
    return list(dict.fromkeys(os.path.normpath(os.path.join(cwd, path)) for path in paths))
