import os
import shutil
import sys

import pytest

from tests.support import run, treeward


def test_the_command_is_added_once_and_removed(bin_directory, repo):
    assert "But" not in treeward("setup", "treehouse").stderr
    assert shutil.which("treehouse") == str(bin_directory / "treehouse")
    assert run("treehouse", "status", "--json").stdout == "[]\n"
    assert "already" in run("treehouse", "setup", "treehouse").stderr
    treeward("setup", "treehouse", "--remove")
    assert os.listdir(bin_directory) == ["treeward"]
    treeward("setup", "treehouse", "--remove")


def test_in_a_venv_that_is_not_on_path(home):
    scripts = home / "a venv" / "bin"
    scripts.mkdir(parents=True)
    shutil.copy(shutil.which("treeward"), scripts)
    assert "is not on PATH" in run(scripts / "treeward", "setup", "treehouse").stderr
    assert treeward("--version").stdout.strip() in run(scripts / "treehouse", "--version").stdout


def test_run_as_a_module_it_finds_the_command_on_path(bin_directory):
    run(sys.executable, "-m", "treeward", "setup", "treehouse")
    assert (bin_directory / "treehouse").samefile(bin_directory / "treeward")


@pytest.mark.parametrize("kind", ["file", "link", "dangling link"])
def test_somebody_elses_treehouse_is_neither_replaced_nor_removed(bin_directory, home, kind):
    theirs = bin_directory / "treehouse"
    (home / "real").write_text("theirs")
    if kind == "file":
        theirs.write_text("theirs")
    else:
        theirs.symlink_to(home / ("real" if kind == "link" else "gone"))
    before = theirs.lstat()
    assert f"mv -i {theirs} {theirs}.old" in treeward("setup", "treehouse", status=1).stderr
    treeward("setup", "treehouse", "--remove")
    assert (theirs.lstat().st_ino, theirs.lstat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)


def test_a_treehouse_that_comes_first_on_path_is_named(bin_directory, home, monkeypatch):
    other = home / "go" / "treehouse"
    other.parent.mkdir()
    other.touch(0o755)
    monkeypatch.setenv("PATH", f"{other.parent}{os.pathsep}{os.environ['PATH']}")
    assert "comes first on PATH: ~/go/treehouse" in treeward("setup", "treehouse").stderr
    assert "comes first on PATH: ~/go/treehouse" in treeward("doctor").stdout
