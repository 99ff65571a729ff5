"""`readonly` as on macOS, with stand-ins for sandbox-exec. The profile itself cannot be tried here."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import run, script
from treeward.process import confinement
from treeward.process.platform import landlock, seatbelt

AS_ON_MACOS = """
import sys
from treeward.cli.main import main
from treeward.process import confinement
from treeward.process.platform import seatbelt
confinement.SEATBELT, seatbelt.PROGRAM = True, sys.argv[1]
sys.exit(main(["readonly", "--", *sys.argv[2:]]))
"""
LANDLOCK = """
import os, sys
from treeward.process.platform import landlock
landlock.confine(sys.argv[3].removeprefix("-DWRITABLE="))
os.execvp(sys.argv[5], sys.argv[5:])
"""


@pytest.fixture
def readonly(home):
    """The command, over a stand-in that does confine."""
    if landlock.version() < landlock.TRUNCATE_VERSION:
        pytest.skip("needs Landlock")
    program = script(home / "sandbox-exec", f"exec {sys.executable} -c '{LANDLOCK}' \"$@\"")
    yield sys.executable, "-c", AS_ON_MACOS, program
    assert os.listdir(os.environ["TMPDIR"]) == []


def test_the_command_runs_confined_once_a_write_has_been_denied(readonly):
    result = run(
        *readonly, "sh", "-c", 'echo >new; ls "$TMPDIR"; echo >"$TMPDIR/x" && echo ran; exit 7', status=7
    )
    assert result.stdout == "ran\n" and not os.path.exists("new")


@pytest.mark.parametrize(("program", "status"), [("no-such-tool", 127), ("./home", 126)])
def test_a_program_that_cannot_start_gives_the_shells_status(readonly, program, status):
    run(*readonly, program, status=status)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_passed_on(readonly, spawn, number):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    process = spawn(*readonly, "sh", "-c", "trap 'exit 9' INT TERM; echo; read line", **pipes)
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(60) == 9


@pytest.mark.parametrize(
    ("stand_in", "words"),
    [
        ('shift 4; exec "$@"', "let a trial write through"),
        ('echo "sandbox_apply: Operation not permitted" >&2; exit 71', "Operation not permitted"),
        ("exit 0", "sandbox-exec failed"),
        (None, "is missing"),
    ],
)
def test_nothing_runs_without_proof(home, monkeypatch, stand_in, words):
    program = script(home / "sandbox-exec", stand_in) if stand_in else home / "absent"
    result = run(sys.executable, "-c", AS_ON_MACOS, program, "touch", "ran", status=1)
    assert "so it was not run" in result.stderr and words in result.stderr
    assert not os.path.exists("ran") and os.listdir(os.environ["TMPDIR"]) == []
    monkeypatch.setattr(confinement, "SEATBELT", True)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))
    assert words in confinement.obstacle.__wrapped__()
