"""Flushing as on macOS, where fsync leaves data in the drive's cache. Only the system call is a stand-in."""

import errno
import fcntl
import os
import sys

import pytest

from treeward import files
from treeward.vcs import durable


@pytest.fixture
def calls(monkeypatch):
    made = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: made.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: made.append("fsync"))
    return made


def test_a_replaced_file_and_its_name_reach_the_disk(calls):
    files.replace_file("record", b"new")
    assert calls == ["full", "full"]


def test_many_files_share_one_flush_of_the_drive(calls, home):
    durable.sync_all([str(home / "absent"), str(home / ".gitconfig"), str(home)])
    assert calls == ["fsync", "fsync", "full"]


def test_only_a_volume_without_the_command_gets_a_plain_fsync(calls, monkeypatch):
    failures = [errno.EIO, errno.ENOTSUP]

    def fail(*_):
        raise OSError(failures.pop(), "failed")

    monkeypatch.setattr(fcntl, "fcntl", fail)
    files.sync(".")
    with pytest.raises(OSError, match="failed"):
        files.sync(".")
    assert calls == ["fsync"]


def test_a_file_that_need_not_outlast_a_power_cut_is_not_flushed(calls):
    files.replace_file("report", b"new", synced=False)
    assert files.read_bytes("report") == b"new"
    assert calls == []


def test_a_draft_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "index").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.Draft(f"{tmp_path}/index") as draft:
        files.replace_file(draft, b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.glob("index*")} == {"index": "old"}
