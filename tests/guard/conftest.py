import os

import pytest

from tests.guard.host import StandIn
from tests.support import make_repo
from treeward.guard.session import Host, Session

HOST = Host("Test", implement="/implement", grant="/grant")


@pytest.fixture
def session():
    """Start sessions in this process. Their locks exclude one another as other processes' would."""
    started = []

    def start(cwd=".", mode="", saved=None, pid=None, host=HOST):
        started.append(Session(host, f"s{len(started)}", pid or os.getpid(), str(cwd)))
        started[-1].start(mode, saved)
        return started[-1]

    yield start
    for one in started:
        one.close()


@pytest.fixture
def agent(spawn):
    return lambda *arguments, **options: StandIn(spawn, *arguments, **options)


@pytest.fixture
def other(home):
    """An unrelated repository beside `repo`."""
    return make_repo(home.parent / "lib", origin=None)
