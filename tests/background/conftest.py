import pytest

from tests.background import support
from tests.support import require


@pytest.fixture(autouse=True)
def servers(repo, home):
    """Each test's tasks have tmux servers of their own, which end with it."""
    require("tmux")
    yield
    support.end_servers(home)


@pytest.fixture
def agent(home, monkeypatch):
    monkeypatch.setenv("PATH", support.install_stand_in(home))
