"""Eleven kinds of leak by eight endings, on each back end and with no reaper."""

import json
import sys

import pytest

from tests.reaper import matrix
from tests.support import require_pid_namespace, run

STATUS = {
    "pass": 0,
    "fail": 7,
    "term": 143,
    "int": 130,
    "hup": 129,
    "timeout": 124,
    "kill": -9,
    "kill-group": -9,
}


def column(mode, ending):
    """The exit statuses and the kinds that survived."""
    # A stopped member makes the kernel send HUP to its whole group, which would hide the others' survival.
    batches = (["stopped"], [kind for kind in matrix.KINDS if kind != "stopped"])
    driver = (*require_pid_namespace(), sys.executable, "-S", matrix.__file__, mode, ending)
    results = [json.loads(run(*driver, *kinds).stdout) for kinds in batches]
    return {result["status"] for result in results}, {
        kind for result in results for kind in result["survivors"]
    }


def test_the_matrix_has_88_cells():
    assert len(matrix.KINDS) * len(matrix.ENDINGS) == 88


@pytest.mark.parametrize("ending", matrix.ENDINGS)
def test_nothing_survives_but_the_portable_back_ends_ghost(backend, ending):
    assert column("reaped", ending) == ({STATUS[ending]}, {"ghost"} if backend == "portable" else set())


@pytest.mark.parametrize("ending", matrix.ENDINGS)
def test_every_kind_leaks_without_the_reaper(ending):
    outside_the_group = {"setsid", "daemon", "ghost"}
    assert column("bare", ending)[1] == (outside_the_group if ending == "kill-group" else set(matrix.KINDS))
