"""Asking git which paths are ignored."""

import os
from collections.abc import Sequence

from treeward import files
from treeward.vcs import trees
from treeward.vcs.git.command import Git, joined


def ignored_among(git: Git, paths: Sequence[str], *flags: str) -> list[str]:
    if not paths:
        return []
    # The prefix keeps a leading colon from being read as pathspec magic.
    asked = joined(f"./{path}" for path in paths)
    return [path[2:] for path in git.fields("check-ignore", "-z", "--stdin", *flags, stdin=asked, ok=(0, 1))]


def ignored_and_listed(git: Git, manifest: bytes) -> list[str]:
    """The ignored files that the patterns in `manifest` select, other than those of nested repositories."""
    import tempfile

    with tempfile.NamedTemporaryFile() as patterns:
        patterns.write(manifest)
        patterns.flush()
        chosen = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns.name}")
    return ignored_among(git, [path for path in chosen if {"", ".jj"}.isdisjoint(path.split("/"))])


def ignored_by_commit(git_dir: str, checkout: str, commit: str, paths: Sequence[str]) -> list[str]:
    """Of the checkout's ignored `paths`, those that `commit` would ignore too, or that ignore themselves."""
    import tempfile

    with tempfile.TemporaryDirectory() as stage:
        git = Git(stage, git_dir, work_tree=True)
        for directory in {"", *(f"{parent}/" for path in paths for parent in trees.parents(path))}:
            os.makedirs(f"{stage}/{directory}", exist_ok=True)
            if blob := git.resolve(f"{commit}:{directory}.gitignore"):
                rules = git.run("cat-file", "blob", blob)
            else:
                rules = b"*" if directory and _has_rules_of_its_own(f"{checkout}/{directory}") else b""
            with open(f"{stage}/{directory}.gitignore", "wb") as file:
                file.write(rules)
        for path in paths:
            if files.is_directory(f"{checkout}/{path}"):  # a pattern may match only directories
                os.makedirs(f"{stage}/{path}", exist_ok=True)
        return ignored_among(git, paths, "--no-index")


def _has_rules_of_its_own(directory: str) -> bool:
    """A submodule, or a directory that ignores all of itself as a virtual environment does."""
    rules = files.read_bytes(f"{directory}.gitignore") if os.path.isfile(f"{directory}.gitignore") else None
    return os.path.lexists(f"{directory}.git") or b"*" in (rules or b"").splitlines()
