import contextlib

import pytest

from tests.guard.asking import check_shell
from tests.guard.shared.machine import Machine
from treeward.errors import TreewardError


@pytest.fixture
def machine(home, repo, spawn):
    with contextlib.closing(Machine(home, spawn)) as started:
        yield started


@pytest.fixture
def guard(session, spawn):
    """Start a session in a worktree. Gives a function from a command to its refusal, or to ""."""

    def start(cwd):
        one = session(cwd, pid=spawn("sleep", "170").pid)

        def refusal(command):
            try:
                return check_shell(one, command, str(cwd)) or ""
            except TreewardError as error:
                return str(error)

        refusal.session = one
        return refusal

    return start
