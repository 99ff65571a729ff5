import pytest

from tests.support import run, treeward
from treeward import __version__
from treeward.cli.commands import COMMANDS


@pytest.mark.parametrize("command", ["status", "guard who"])
def test_a_deleted_working_directory_is_named_as_the_cause(command):
    script = f'mkdir gone && cd gone && rmdir "$PWD" && treeward {command}'
    assert "working directory no longer exists" in run("sh", "-c", script, status=1).stderr


def test_version_and_help():
    assert treeward("--version").stdout == f"{__version__}\n"
    assert "--if-lease-id" in treeward("help", "return").stdout


def test_help_names_every_command_with_tasks_first_and_fits_a_terminal():
    lines = treeward("--help").stdout.splitlines()
    named = [line.split()[0].rstrip(",") for line in lines if line.startswith("  ")]
    assert named[:5] == ["run", "list", "diff", "resume", "land"] and set(COMMANDS) <= set(named)
    assert "tasks:" in lines and max(map(len, lines)) <= 80


@pytest.mark.parametrize(("typed", "meant"), [("lsit", "list"), ("resum", "resume"), ("merge", "land")])
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    assert f"did you mean {meant}?" in treeward(typed, status=1).stderr
