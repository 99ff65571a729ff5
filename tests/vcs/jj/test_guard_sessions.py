"""The guard's rules about slots and settings, in jj."""

import contextlib
import os

import pytest

from tests.guard.asking import check_shell
from tests.guard.conftest import HOST
from tests.guard.test_session import refused, writes
from tests.support import treeward, write
from treeward.guard.keeper.service import InProcess
from treeward.guard.question import Caller, Use
from treeward.guard.session import Session


@contextlib.contextmanager
def started(cwd):
    with contextlib.closing(Session(HOST, str(cwd), os.getpid(), str(cwd))) as session:
        session.start()
        yield session


@pytest.mark.parametrize("kind", ["repo", "colocated"])
def test_slots_belong_to_their_main_checkout(request, kind):
    main = request.getfixturevalue(kind)
    slot = treeward("get", "--lease", "--no-fetch").stdout.strip()
    with started(slot) as writer, started(main) as other:
        writes(writer, "file")
        with refused("is held by"):
            check_shell(other, f"rm -rf {os.path.dirname(slot)}", str(main))
        with refused(f"use {slot}/file instead"):
            writes(writer, main / "file")
        with refused("This subagent works in"):
            InProcess(other).check(Caller(cwd=slot, subagent=True), Use(edits=[f"{main}/file"]))
    write(main, {"treeward.toml": 'guard.start = "plan"\n'})
    with started(slot) as planner:
        assert planner.state == "plan"
