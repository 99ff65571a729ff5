"""Finding and writing again the tracked files whose content a power cut kept from the disk."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from treeward.vcs import durable, trees
from treeward.vcs.git.command import joined
from treeward.vcs.git.state import status
from treeward.vcs.git.state.tree import Tree

_BLOCK = 4096
_ENTRY = re.compile(
    rb"100\d{3} (\w+) 0\t([^\0]*)\0  ctime: (\d+):(\d+)\n[^\n]*\n[^\n]*\n[^\n]*\n  size: (\d+)\t"
)


class _Noted(NamedTuple):
    """What the index says of a file."""

    path: str
    blob: str
    changed_ns: int
    size: int


def rewrite(tree: Tree) -> int:
    """Rewrite and count the files that lost content. A file that anyone edited since is left alone."""
    listing = tree.git.run("ls-files", "-z", "--stage", "--debug", "--sparse")
    nothing = tree.git.line("hash-object", "--stdin", stdin=b"")
    noted = [
        _Noted(os.fsdecode(path), blob.decode(), int(seconds) * 10**9 + int(rest), int(size))
        for blob, path, seconds, rest, size in _ENTRY.findall(listing)
        if blob.decode() != nothing
    ]
    suspects = list(_suspects(tree.path, noted))
    answers = tree.git.lines(
        "cat-file", "--batch-check", stdin=joined((each.blob for each in suspects), "\n")
    )
    known = (each for each, answer in zip(suspects, answers, strict=True) if " blob " in answer)
    lost = [each.path for each in known if _is_remnant(tree, each)]
    for path in lost:
        os.utime(f"{tree.path}/{path}")  # or git would take it for up to date
    if lost:
        tree.git.run("checkout-index", "--force", "-z", "--stdin", stdin=joined(lost))
    paths = tree.gitlinks() if os.path.lexists(f"{tree.path}/.gitmodules") else []
    return len(lost) + sum(rewrite(inner) for path in paths if (inner := status.submodule(tree, path)))


def _suspects(root: str, noted: list[_Noted]) -> Iterator[_Noted]:
    """Files of the wrong size, or whose last block is zeros, as a block is that never reached the disk."""
    recent = max((each.changed_ns for each in noted), default=0) - durable.WRITTEN_AFTER_NS
    for each in (each for each in noted if each.changed_ns >= recent):
        with suppress(OSError):
            found = os.lstat(f"{root}/{each.path}")
            if found.st_ctime_ns != each.changed_ns or not stat.S_ISREG(found.st_mode):
                continue
            with open(f"{root}/{each.path}", "rb", buffering=0) as file:
                last = os.pread(file.fileno(), _BLOCK, max(0, found.st_size - 1) // _BLOCK * _BLOCK)
            if (found.st_size != each.size or not last.strip(b"\0")) and trees.exists(root, each.path):
                yield each


def _is_remnant(tree: Tree, noted: _Noted) -> bool:
    with open(f"{tree.path}/{noted.path}", "rb") as file:
        content = file.read()
    if not content:
        return True
    whole = tree.git.run("cat-file", "--filters", f"--path={noted.path}", noted.blob)
    return content != whole and whole.startswith(content.rstrip(b"\0"))
