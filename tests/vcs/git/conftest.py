import os

import pytest

from tests.support import ROOT, git


@pytest.fixture
def newest_git(home, monkeypatch):
    """Put a git first on PATH that has reftable, relative worktrees and hooks in its config."""
    monkeypatch.setenv("PATH", f"{ROOT / '.tools' / 'newest-git'}{os.pathsep}{os.environ['PATH']}")
    if tuple(map(int, git(home, "version").split()[2].split(".")[:2])) < (2, 56):
        pytest.skip("git 2.56 or newer is not installed")
