"""Giving a slot the sparse patterns of the checkout that asked for it."""

import os

from treeward import files
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git
from treeward.vcs.git.state.tree import SPARSE_PENDING, Tree

_PATTERNS = "info/sparse-checkout"
_SAVED = "sparse-checkout"  # in a rescue: a line with the settings that are on, then the patterns
_ENABLED = "core.sparsecheckout"
_KEYS = (_ENABLED, "core.sparsecheckoutcone", "index.sparse")
_EVERYTHING = b"# treeward: filling in\n/*\n"


def has_patterns(git_dir: str) -> bool:
    return os.path.exists(f"{git_dir}/{_PATTERNS}")


def is_pending(git_dir: str) -> bool:
    return os.path.exists(f"{git_dir}/{SPARSE_PENDING}")


def follow(tree: Tree, caller: str) -> bool:
    """Copy the patterns and settings from the git directory `caller`. True if the files must now follow."""
    if not has_patterns(caller) and not has_patterns(tree.git_dir):
        return False
    return _take(tree, *_shape(caller))


def save(tree: Tree, directory: str) -> None:
    if has_patterns(tree.git_dir):
        patterns, settings = _shape(tree.git_dir)
        files.replace_file(
            f"{directory}/{_SAVED}", " ".join(sorted(settings)).encode() + b"\n" + (patterns or b"")
        )


def restore(tree: Tree, directory: str) -> bool:
    """True if the files must now follow."""
    if (saved := files.read_bytes(f"{directory}/{_SAVED}")) is None:
        return False
    settings, _, patterns = saved.partition(b"\n")
    return _take(tree, patterns if settings else None, set(settings.decode().split()))


def _take(tree: Tree, patterns: bytes | None, settings: set[str]) -> bool:
    if (patterns, settings) == _shape(tree.git_dir):
        return is_pending(tree.git_dir)
    if patterns is None:  # only a pattern makes git fill in what was left out
        patterns, settings = _EVERYTHING, {_ENABLED}
    files.replace_file(f"{tree.git_dir}/{SPARSE_PENDING}", b"")
    os.makedirs(f"{tree.git_dir}/info", exist_ok=True)
    files.replace_file(f"{tree.git_dir}/{_PATTERNS}", patterns)
    _configure(tree, settings)
    return True


def settle(tree: Tree) -> None:
    """Record that the files now match the patterns."""
    if not is_pending(tree.git_dir):
        return
    if files.read_bytes(f"{tree.git_dir}/{_PATTERNS}") == _EVERYTHING:
        _configure(tree, set())
        files.remove_file(f"{tree.git_dir}/{_PATTERNS}")
    files.remove_file(f"{tree.git_dir}/{SPARSE_PENDING}")


def _shape(git_dir: str) -> tuple[bytes | None, set[str]]:
    """The patterns in force, and the settings that are on. No patterns for a full checkout."""
    if not has_patterns(git_dir):
        return None, set()
    query = ("--type=bool", "--get-regexp", f"^({'|'.join(_KEYS)})$")
    in_force = dict(queries.settings(Git(git_dir, git_dir, work_tree=True), *query, ok=(0, 1)))
    on = {key for key, value in in_force.items() if value == "true"}
    return (files.read_bytes(f"{git_dir}/{_PATTERNS}"), on) if _ENABLED in on else (None, set())


def _configure(tree: Tree, on: set[str]) -> None:
    # git reads this file only if the repository has settings for each worktree. If not, the shared
    # settings apply to the caller and the slot alike.
    for key in _KEYS:
        tree.git.run("config", "--file", f"{tree.git_dir}/config.worktree", key, str(key in on).lower())
