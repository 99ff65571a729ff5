"""Registering a worktree in one step, once all of its files are on disk.

`git worktree add` writes them in place and syncs none. After a power cut, one empty `commondir` fails most
git commands in every checkout of the clone.
"""

import os
from contextlib import suppress

from treeward import files
from treeward.vcs import durable, markers, trees
from treeward.vcs.git import crypt, queries, remotes
from treeward.vcs.git.command import Git

COMMON_DIR = b"../..\n"
_NURSERY = "treeward-new"  # beside `worktrees`, so that `commondir` is right in both


def register(
    git: Git, store: str, settings: remotes.Settings, path: str, worktree_id: str, slot: str, commit: str
) -> None:
    git_dir, draft, checkout = (
        f"{store}/worktrees/{worktree_id}",
        _draft(store, worktree_id),
        _beside(path, worktree_id),
    )
    contents = {
        "commondir": COMMON_DIR,
        "gitdir": os.fsencode(f"{path}/.git\n"),
        markers.SLOT_MARKER: os.fsencode(f"{slot}\n"),
        "HEAD": b"0" * len(commit) + b"\n",
        **_inherited(git, store, settings),
    }
    if os.path.isdir(f"{store}/reftable"):
        contents |= {"HEAD": b"ref: refs/heads/.invalid\n", "refs/heads": b"", "reftable/tables.list": b""}
    if keys := crypt.stamp(draft):
        contents[crypt.STAMP] = keys
    for name, content in contents.items():
        _write(f"{draft}/{name}", content)
    crypt.link_keys(draft)
    _write(f"{checkout}/.git", os.fsencode(f"gitdir: {git_dir}\n"))
    if "config.worktree" in contents:
        own = ("config", "--file", f"{draft}/config.worktree")
        git.run(*own, "--unset-all", "core.worktree", ok=(0, 5))
        git.run(*own, "--unset-all", "core.bare", ok=(0, 5))
        if remotes.shares_bareness(settings):
            git.run(*own, "core.bare", "false")
    # git keeps writing HEAD's log once it exists, whatever the settings. That log is the only trace of
    # commits that a holder left behind.
    Git(checkout, draft, work_tree=True).run("update-ref", "--no-deref", "--create-reflog", "HEAD", commit)
    durable.sync_all([*durable.unwritten(draft), *durable.unwritten(checkout)])
    os.rename(checkout, path)
    files.sync(os.path.dirname(path))
    while os.path.isdir(draft):
        os.makedirs(os.path.dirname(git_dir), exist_ok=True)
        with suppress(FileNotFoundError):  # git removes `worktrees` whenever it finds it empty
            os.rename(draft, git_dir)
    durable.sync_all([os.path.dirname(git_dir), store])


def discard_drafts(store: str, path: str, worktree_id: str) -> None:
    """Remove what a `register` that was cut short has left outside the registration."""
    trees.remove(_beside(path, worktree_id))
    git_dir = files.real_path(f"{store}/worktrees/{worktree_id}")
    if markers.git_dir_of(path) == git_dir and files.names_in(path) == [".git"]:
        os.rename(path, _beside(path, worktree_id))
        trees.remove(_beside(path, worktree_id))
    trees.remove(_draft(store, worktree_id))


def _inherited(git: Git, store: str, settings: remotes.Settings) -> dict[str, bytes]:
    """What git copies from the main checkout to a new worktree."""
    found = {}
    if remotes.is_on(settings, "extensions.worktreeconfig"):
        config = files.read_bytes(f"{store}/config.worktree")
        if config is not None or remotes.shares_bareness(settings):
            found["config.worktree"] = config or b""
    patterns = files.read_bytes(f"{store}/info/sparse-checkout")
    if patterns is not None and queries.is_sparse(git):
        found["info/sparse-checkout"] = patterns
    return found


def _write(path: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "xb") as file:
        file.write(content)


def _draft(store: str, worktree_id: str) -> str:
    return f"{store}/{_NURSERY}/{worktree_id}"


def _beside(path: str, worktree_id: str) -> str:
    return f"{os.path.dirname(path)}/{worktree_id}"
