import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reaper.support import guardian_of
from tests.support import run, wait_until
from treeward.process import table
from treeward.reaper.api import reaped


def leaky(sleepers):
    return ["sh", "-c", f"{sleepers.orphan('orphan')}; exec {sleepers.program} command"]


def test_the_tree_is_gone_after_an_exception(sleepers):
    with pytest.raises(KeyError), reaped(leaky(sleepers)) as running:
        assert sleepers.alive("command") and running.command_pid == sleepers.pid("command")
        # Until then, the program that announced it may still run, and would be a leak too.
        wait_until(lambda: "170" in table.arguments(running.command_pid))
        raise KeyError
    assert not sleepers.alive("command") and not sleepers.alive("orphan")
    assert [leak.pid for leak in running.leaks] == [sleepers.pid("orphan")]


def test_it_takes_popens_options(home):
    pipe = subprocess.PIPE
    script = 'cat; pwd; echo "$A ${LC_CTYPE-unset}"; sleep 170 & exit 3'
    with reaped(
        ["sh", "-c", script], stdin=pipe, stdout=pipe, text=True, cwd=home, env={"A": "b"}
    ) as running:
        assert running.communicate("in\n")[0] == f"in\n{home}\nb unset\n"
    assert running.returncode == 3 and len(running.leaks) == 1


def test_time_out():
    with reaped(["sleep", "170"], timeout=0.05) as running:
        assert running.wait() == 124


def test_a_missing_command_raises():
    with pytest.raises(FileNotFoundError, match="no-such-program"), reaped(["no-such-program"]):
        pass


@pytest.mark.parametrize(
    ("command", "options"),
    [("ls -l", {}), ([], {}), (["ls"], {"shell": True}), (["ls"], {"grace": -1}), (["a\0"], {})],
)
def test_bad_arguments(command, options):
    with pytest.raises(ValueError), reaped(command, **options):
        pass


@pytest.mark.parametrize("victims", ["front", "front and guardian"])
def test_the_guarantee_holds_when_the_reaper_is_killed(sleepers, victims):
    with reaped(leaky(sleepers)) as running:
        assert sleepers.alive("command")
        if "guardian" in victims:
            running.send_signal(signal.SIGSTOP)
            table.send(guardian_of(running.pid), signal.SIGKILL)
        running.kill()
    assert not sleepers.alive("command") and not sleepers.alive("orphan")


def test_the_host_adopts_nothing_and_keeps_its_own_children(sleepers, spawn):
    with reaped(["sleep", "170"]):
        own = spawn("sleep", "170")
        run("sh", "-c", sleepers.orphan("orphan"))
        assert sleepers.find("orphan").parent != os.getpid()
    assert own.poll() is None and sleepers.alive("orphan")


HOST = """
import os, sys, time
from treeward.reaper.api import reaped
with reaped(sys.argv[2:]):
    if not os.fork():  # it holds every descriptor of the host's
        open(sys.argv[1]).read()
        os._exit(0)
    print(flush=True)
    time.sleep(170)
"""


def test_the_tree_goes_with_a_killed_host(backend, sleepers, spawn):
    os.mkfifo("release")
    host = spawn(sys.executable, "-c", HOST, "release", *leaky(sleepers), stdout=subprocess.PIPE)
    host.stdout.readline()
    assert sleepers.alive("command") and sleepers.alive("orphan")
    host.kill()
    try:
        wait_until(lambda: not sleepers.alive("command") and not sleepers.alive("orphan"))
    finally:
        Path("release").write_text("")
