import re
import shutil

import pytest

from tests.support import run, treeward
from treeward import __version__
from treeward.cli.commands import COMMANDS
from treeward.guard.shell import READS, classify


@pytest.mark.parametrize("command", ["status", "guard who"])
def test_a_deleted_working_directory_is_named_as_the_cause(command):
    script = f'mkdir gone && cd gone && rmdir "$PWD" && treeward {command}'
    assert "working directory no longer exists" in run("sh", "-c", script, status=1).stderr


def test_version_and_help():
    assert treeward("--version").stdout == f"{__version__}\n"
    assert "--if-lease-id" in treeward("help", "return").stdout


def commands_in(overview):
    return re.findall(r"(?m)^  ([a-z][a-z-]*)", overview)


def test_help_shows_the_daily_commands_with_tasks_first():
    named = commands_in(treeward("--help").stdout)
    assert len(named) <= 20 and named[:3] == ["run", "list", "diff"]
    assert commands_in(treeward("help").stdout) == named


def test_help_says_how_to_list_every_command_and_the_guard_allows_that():
    short = treeward("--help").stdout
    advised = short.splitlines()[-1].partition(": ")[2]
    complete = run(*advised.split()).stdout
    assert commands_in(complete) == list(COMMANDS)
    assert treeward("--help", "--all").stdout == complete
    assert max(map(len, (short + complete).splitlines())) <= 80
    assert classify(advised, "/").effect == READS


def test_help_lists_every_command_under_the_name_treehouse(tmp_path):
    (tmp_path / "treehouse").symlink_to(shutil.which("treeward"))
    assert commands_in(run(tmp_path / "treehouse", "--help").stdout) == list(COMMANDS)


@pytest.mark.parametrize(
    ("typed", "meant"), [("lsit", "list"), ("resum", "resume"), ("merge", "land"), ("destory", "destroy")]
)
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    assert f"did you mean {meant}?" in treeward(typed, status=1).stderr
