"""Saving what git holds of a rescue: commits, staged content, LFS content and submodules' repositories."""

import os
import re

from treeward.vcs import durable, trees
from treeward.vcs.git import submodules
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.rescue import history
from treeward.vcs.git.rescue.saved_state import BUNDLE, LFS_OBJECTS, RESCUE_PINS, Part
from treeward.vcs.git.state.tree import GITLINK

_MAX_POINTER = 1024  # bytes in an LFS pointer file


def preserve(parts: list[Part], store: str, rescue_id: str, directory: str) -> None:
    slot, *inner = parts
    git = submodules.bare(slot.git_dir)
    refs = _pin(git, slot, rescue_id)
    if history.unreached(git, list(refs.values()), history.KEEPERS):
        # The pins are lost if the repository is deleted, so the rescue gets a bundle too.
        git.run("bundle", "create", "--quiet", f"{directory}/{BUNDLE}", *refs, "--not", *history.KEEPERS)
        _save_lfs(git, [*refs, "--not", *history.KEEPERS], store, directory)
    for part in inner:
        if part.copy:
            # Copy the whole repository, because the task may have added it, or its remote may be gone.
            copy = f"{directory}/{part.copy}"
            submodules.copy(part.git_dir, copy)
            for name in filter(lambda name: os.path.exists(f"{copy}/{name}"), ("config", "config.worktree")):
                submodules.bare(copy).run("config", "--file", name, "--unset-all", "core.worktree", ok=(0, 5))
            _pin(submodules.bare(copy), part, rescue_id)
    durable.sync_all(durable.unwritten(directory))


def _pin(git: Git, part: Part, rescue_id: str) -> dict[str, str]:
    pins = {f"commit-{number}": commit for number, commit in enumerate(part.commits)}
    if part.head:
        pins["head"] = part.head
    entries = (entry.split() for each in part.staged.values() for entry in each)
    if staged := {blob for mode, blob, _stage in entries if mode != GITLINK}:
        # A flat tree keeps every staged blob, conflict stages too, which no ordinary tree could hold.
        tree = git.flat_tree(staged)
        pins["staged"] = git.commit_tree(tree, f"treeward: staged content of rescue {rescue_id}")
    refs = {f"{RESCUE_PINS}/{rescue_id}/{name}": commit for name, commit in pins.items()}
    git.update_refs(f"update {ref} {commit}" for ref, commit in refs.items())
    return refs


def _save_lfs(git: Git, revisions: list[str], store: str, directory: str) -> None:
    """Put into `directory` the content of each pointer that only `revisions` have."""
    if not os.path.isdir(f"{store}/{LFS_OBJECTS}"):
        return
    listing = ("rev-list", "--objects", "--no-object-names", f"--filter=blob:limit={_MAX_POINTER}")
    small = git.lines(*listing, "--missing=allow-any", *revisions)
    contents = git.run("cat-file", "--batch", stdin=joined(small, "\n"))
    for name in map(bytes.decode, set(re.findall(rb"^oid sha256:([0-9a-f]{64})$", contents, re.MULTILINE))):
        path = f"{LFS_OBJECTS}/{name[:2]}/{name[2:4]}/{name}"
        if os.path.exists(f"{store}/{path}"):
            trees.duplicate(f"{store}/{path}", f"{directory}/{path}", link=True)
