"""Giving a slot the sparse patterns of the checkout that asked for it."""

import os

from treeward import files
from treeward.vcs.git.status import Tree

_PATTERNS = "info/sparse-checkout"
_KEYS = ("core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse")


def has_patterns(git_dir: str) -> bool:
    return os.path.exists(f"{git_dir}/{_PATTERNS}")


def follow(tree: Tree, caller: str) -> bool:
    """Copy the patterns and settings from the git directory `caller`. True if anything differed."""
    if not has_patterns(caller) and not has_patterns(tree.git_dir):
        return False
    # With no patterns of its own, a slot takes everything: only a pattern file makes git fill in the rest.
    wanted = files.read_bytes(f"{caller}/{_PATTERNS}")
    theirs, ours = (_settings(tree, git_dir) for git_dir in (caller, tree.git_dir))
    if wanted is None or theirs.get(_KEYS[0]) == "false":
        if not tree.is_sparse():
            return False
        wanted, theirs = b"/*\n", {**ours, _KEYS[1]: "false"} if ours else {}
    if wanted == files.read_bytes(f"{tree.git_dir}/{_PATTERNS}") and theirs == ours:
        return False
    os.makedirs(f"{tree.git_dir}/info", exist_ok=True)
    files.replace_file(f"{tree.git_dir}/{_PATTERNS}", wanted)
    for key in _KEYS:
        change = (key, theirs[key]) if key in theirs else ("--unset-all", key)
        tree.git.run("config", "--file", f"{tree.git_dir}/config.worktree", *change, ok=(0, 5))
    return True


def _settings(tree: Tree, git_dir: str) -> dict[str, str]:
    query = ("--type=bool", "--get-regexp", f"^({'|'.join(_KEYS)})$")
    lines = tree.git.lines("config", "--file", f"{git_dir}/config.worktree", *query, ok=(0, 1))
    return {key: value for key, _, value in (line.partition(" ") for line in lines)}
