"""What is remembered to spare calls of jj and readings of files never hides a change."""

import os

from tests.support import write
from tests.tasks.support import start, tasks
from tests.vcs.jj.support import jj, log
from treeward.vcs.jj import bookmarks
from treeward.vcs.jj.store import Store


def test_a_bookmark_is_asked_for_again_only_after_an_operation(repo, monkeypatch):
    reader = Store(f"{repo}/.jj/repo").reader
    assert bookmarks.position(reader, "x", "") == ""
    jj(repo, "bookmark", "set", "x", "-r", "@-")
    (commit,) = log(repo, "@-")
    assert bookmarks.position(reader, "x", "") == commit
    monkeypatch.setenv("PATH", "")
    assert bookmarks.position(reader, "x", "") == commit


def test_a_listing_renews_an_index_that_git_would_not_trust_and_still_sees_edits(repo):
    path = start("x")
    index = path / ".jj/treeward-index"
    for each in (index, path / ".jj/working_copy/tree_state"):
        os.utime(each, (1e9, 1e9))
    assert tasks()["x"]["files"] == 0 and (renewed := index.stat()).st_mtime > 1e9
    write(path, {"README": (path / "README").read_text().swapcase()})
    assert tasks()["x"]["files"] == 1 and index.stat().st_ino == renewed.st_ino
