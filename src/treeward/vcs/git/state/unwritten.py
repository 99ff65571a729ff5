"""Finding and writing again the tracked files whose content a power cut kept from the disk."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from treeward.vcs import durable, trees
from treeward.vcs.git.command import joined
from treeward.vcs.git.state import entries, status
from treeward.vcs.git.state.entries import Entry
from treeward.vcs.git.state.tree import Tree

_BLOCK = 4096


def rewrite(tree: Tree) -> int:
    """Rewrite and count the files that lost content. A file that anyone edited since is left alone."""
    nothing = tree.git.line("hash-object", "--stdin", stdin=b"")
    noted = {path: entry for path, entry in entries.listed(tree).items() if entry.blob != nothing}
    suspects = list(_suspects(tree.path, noted))
    blobs = joined((noted[path].blob for path in suspects), "\n")
    answers = tree.git.lines("cat-file", "--batch-check", stdin=blobs)
    known = (path for path, answer in zip(suspects, answers, strict=True) if " blob " in answer)
    lost = [path for path in known if _is_remnant(tree, path, noted[path].blob)]
    for path in lost:
        os.utime(f"{tree.path}/{path}")  # or git would take it for up to date
    if lost:
        tree.git.run("checkout-index", "--force", "-z", "--stdin", stdin=joined(lost))
    paths = tree.gitlinks() if os.path.lexists(f"{tree.path}/.gitmodules") else []
    return len(lost) + sum(rewrite(inner) for path in paths if (inner := status.submodule(tree, path)))


def _suspects(root: str, noted: dict[str, Entry]) -> Iterator[str]:
    """Files of the wrong size, or whose last block is zeros, as a block is that never reached the disk."""
    recent = max((entry.changed_ns for entry in noted.values()), default=0) - durable.WRITTEN_AFTER_NS
    for path, entry in noted.items():
        if entry.changed_ns < recent:
            continue
        with suppress(OSError):
            found = os.lstat(f"{root}/{path}")
            if found.st_ctime_ns != entry.changed_ns or not stat.S_ISREG(found.st_mode):
                continue
            with open(f"{root}/{path}", "rb", buffering=0) as file:
                last = os.pread(file.fileno(), _BLOCK, max(0, found.st_size - 1) // _BLOCK * _BLOCK)
            if (found.st_size != entry.size or not last.strip(b"\0")) and trees.exists(root, path):
                yield path


def _is_remnant(tree: Tree, path: str, blob: str) -> bool:
    with open(f"{tree.path}/{path}", "rb") as file:
        content = file.read()
    if not content:
        return True
    whole = tree.git.run("cat-file", "--filters", f"--path={path}", blob)
    return content != whole and whole.startswith(content.rstrip(b"\0"))
