"""Telling an edit from a file that git calls modified the moment it has written it.

That happens when attributes (line endings, a filter) disagree with what was committed. No reset cures it.
"""

import filecmp
import os
import tempfile

from treeward.vcs.git.command import Git, joined

_CONVERTING = ("text", "crlf", "eol", "ident", "filter", "working-tree-encoding")


def as_checked_out(git: Git, root: str, paths: list[str]) -> set[str]:
    """The paths whose files are, byte for byte, what a checkout of the index would write."""
    answers = git.fields("check-attr", "-z", "--stdin", *_CONVERTING, stdin=joined(paths))
    values = zip(answers[::3], answers[2::3], strict=True)
    converted = {path for path, value in values if value not in ("unspecified", "unset")}
    if not converted:
        return set()
    with tempfile.TemporaryDirectory() as scratch:
        write = ("checkout-index", f"--prefix={scratch}/", "-z", "--stdin")
        # A file that cannot be written is missing below, and so counts as edited.
        git.run(*write, stdin=joined(converted), variables={"GIT_LFS_SKIP_SMUDGE": "1"}, ok=range(256))
        written = [path for path in converted if os.path.isfile(f"{scratch}/{path}")]
        return set(filecmp.cmpfiles(root, scratch, written, shallow=False)[0])
