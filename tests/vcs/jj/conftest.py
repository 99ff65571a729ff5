import os

import pytest

from tests.support import ROOT, make_repo, require
from tests.vcs.jj.support import clone


@pytest.fixture(autouse=True)
def jujutsu(home, monkeypatch):
    require("jj")
    # jj fetches through git, and needs a newer one than treeward does.
    monkeypatch.setenv("PATH", f"{ROOT / '.tools' / 'newest-git'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JJ_USER", "Test")
    monkeypatch.setenv("JJ_EMAIL", "test@example.invalid")


@pytest.fixture
def upstream(home):
    """Somebody else's git clone of `origin.git`."""
    return make_repo(home.parent / "upstream")


@pytest.fixture
def repo(upstream, monkeypatch):
    """A jj clone with no `.git`. The test starts inside it."""
    monkeypatch.chdir(path := clone(upstream, "app", "--no-colocate"))
    return path


@pytest.fixture
def colocated(upstream, monkeypatch):
    monkeypatch.chdir(path := clone(upstream, "app", "--colocate"))
    monkeypatch.setenv("TREEWARD_VCS", "jj")
    return path
