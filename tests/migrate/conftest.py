import os
import shutil

import pytest

from tests.migrate.pools import TreehousePool


@pytest.fixture
def bin_directory(home, monkeypatch):
    """A directory first on PATH with a link to treeward, as uv and pipx make. Setup writes only there."""
    directory = home / ".local" / "bin"
    directory.mkdir(parents=True)
    (directory / "treeward").symlink_to(shutil.which("treeward"))
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
    return directory


@pytest.fixture
def pool(repo, home):
    return TreehousePool(repo, home)
