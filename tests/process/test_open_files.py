"""Who has a file of a directory open, wherever they stand."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.support import require_linux, run
from treeward.process import residents
from treeward.process.platform import portable

ASK = """
import sys
from treeward.process import residents
print([each.pid for each in {}(sys.argv[1])])
"""


def ask(question, path):
    return json.loads(run(sys.executable, "-c", ASK.format(question), path).stdout)


@pytest.fixture
def slot(home):
    (home / "slot/deep").mkdir(parents=True)
    (home / "slot-2").mkdir()
    (home / "slot/old").touch()
    return home / "slot"


@pytest.fixture
def hold(spawn, slot):
    """Run shell code in the slot, then wait outside it. Gives the pid."""

    def held(code, **options):
        argv = ("sh", "-ec", f"{code}; cd /; echo; read _")
        child = spawn(*argv, cwd=slot, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        assert child.stdout.readline()
        return child.pid

    return held


def test_only_those_that_write_in_the_directory_are_found(backend, slot, hold):
    writers = [
        hold(code) for code in ("exec 3>new", "exec 3>>deep/log", "exec 3<>old", "exec 3>'a (deleted)'")
    ]
    hold("exec 3>gone; rm gone")
    hold("exec 3>../slot-2/file")
    reader = hold("exec 3<old 4>../elsewhere")
    expected = writers if sys.platform == "linux" else [*writers, reader]
    assert sorted(ask("residents.Scan().writing", slot)) == sorted(expected)


def test_a_reader_has_a_file_open_too(backend, slot, hold):
    both = [hold("exec 3<old"), hold("exec 3>>old")]
    hold("exec 3>other")
    assert sorted(ask("residents.have_open", slot / "old")) == sorted(both)


def test_a_worker_of_ours_is_no_writer(slot, hold):
    require_linux("the environment of sh")
    hold("exec 3>index", env={**os.environ, **residents.worker_mark()})
    assert residents.Scan().writing(str(slot)) == []


def test_a_file_closed_after_the_pass_no_longer_counts(slot):
    scan = residents.Scan()
    with open(slot / "new", "w"):
        assert [each.pid for each in scan.writing(str(slot))] == [os.getpid()]
    assert scan.writing(str(slot)) == []


def test_a_file_of_unknown_mode_counts_as_written(monkeypatch):
    monkeypatch.setattr(psutil.Process, "open_files", lambda _: [SimpleNamespace(path="/slot/file", fd=3)])
    assert portable.written_files(os.getpid()) == ["/slot/file"]
