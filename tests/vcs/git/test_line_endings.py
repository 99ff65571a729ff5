"""Among many changed files, those that differ only by their line endings are still told from edits."""

import os

from tests.support import git, write
from tests.support.pool import get, land
from treeward.vcs import markers
from treeward.vcs.git.state import status
from treeward.vcs.git.state.tree import Tree


def test_only_edits_count(repo):
    edited = {f"many/{number}": "old\n" for number in range(status.FEW_PATHS + 1)}
    land(repo, {**edited, "with-cr": "a\r\n", "respelt": "a\n", "loud": "a\n"})
    attributes = repo / ".git/info/attributes"
    attributes.write_text("respelt text eol=crlf\n")
    path = get()
    git(repo, "config", "filter.shout.smudge", "tr a-z A-Z")
    attributes.write_text("* text\nloud filter=shout\n")
    write(path, {**dict.fromkeys(edited, "new\n"), "respelt": "a\n", "loud": "A\n"})
    os.utime(path / "with-cr", (1e9, 1e9))
    seen = status.inspect(Tree(str(path), markers.git_dir_of(str(path))), exclusive=False)
    assert sorted(seen.changed) == sorted(edited)
    assert seen.detail.misreported == ["loud", "respelt", "with-cr"]
