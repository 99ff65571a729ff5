"""Asking git which paths are ignored."""

from collections.abc import Sequence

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
