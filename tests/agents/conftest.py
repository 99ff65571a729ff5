import contextlib

import pytest

from tests.support.agents import Agents


@pytest.fixture
def agents(home, repo):
    """Real agents on a scripted model; tests/support/agents.py shows how to use them."""
    with contextlib.closing(Agents(home)) as started:
        yield started
