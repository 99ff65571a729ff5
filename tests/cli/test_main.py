import pytest

from tests.support import run, treeward
from treeward import __version__


@pytest.mark.parametrize("command", ["status", "guard who"])
def test_a_deleted_working_directory_is_named_as_the_cause(command):
    script = f'mkdir gone && cd gone && rmdir "$PWD" && treeward {command}'
    assert "working directory no longer exists" in run("sh", "-c", script, status=1).stderr


def test_version_and_help():
    assert treeward("--version").stdout == f"{__version__}\n"
    assert "--if-lease-id" in treeward("help", "return").stdout
