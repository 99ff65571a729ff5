import pytest

from tests.reaper.support import Sleepers
from tests.support import require_linux


@pytest.fixture(params=["native", "portable"])
def backend(request, home, monkeypatch):
    """Run the test's commands on each back end."""
    monkeypatch.setenv("TREEWARD_PROCESS_BACKEND", request.param)
    return request.param


@pytest.fixture
def native(home, monkeypatch):
    """For what only Linux's own back end promises."""
    require_linux("its own back end")
    monkeypatch.setenv("TREEWARD_PROCESS_BACKEND", "native")


@pytest.fixture
def sleepers(home):
    made = Sleepers(home.parent / "sleepers")
    yield made
    made.kill_all()
