"""Git LFS content. A commit holds only a pointer to it, and `git lfs prune` deletes what no branch needs."""

import os
import re

from treeward.vcs import durable, trees
from treeward.vcs.git.command import Git, joined

_OBJECTS = "lfs/objects"
_MAX_POINTER = 1024


def save(git: Git, revisions: list[str], store: str, directory: str) -> None:
    """Put into `directory` the content of each pointer that only `revisions` have."""
    if not os.path.isdir(f"{store}/{_OBJECTS}"):
        return
    listing = ("rev-list", "--objects", "--no-object-names", f"--filter=blob:limit={_MAX_POINTER}")
    small = git.lines(*listing, "--missing=allow-any", *revisions)
    contents = git.run("cat-file", "--batch", stdin=joined(small, "\n"))
    for name in map(bytes.decode, set(re.findall(rb"^oid sha256:([0-9a-f]{64})$", contents, re.MULTILINE))):
        path = f"{_OBJECTS}/{name[:2]}/{name[2:4]}/{name}"
        if os.path.exists(f"{store}/{path}"):
            trees.duplicate(f"{store}/{path}", f"{directory}/{path}", link=True)


def restore(directory: str, store: str) -> None:
    paths = list(trees.leaves(directory, _OBJECTS)) if os.path.isdir(f"{directory}/{_OBJECTS}") else []
    for path in paths:
        trees.duplicate(f"{directory}/{path}", f"{store}/{path}", link=True)
    durable.sync_all(durable.directories_to(store, paths) if paths else [])
