"""Driving background tasks through the installed command."""

import json
import os
import sys
from pathlib import Path

from tests.support import require, run, script, treeward
from treeward.pool import runs
from treeward.process import table, terminate


def install_stand_in(home):
    """Makes `claude` the stand-in, and returns the PATH that has it."""
    script(
        home / "bin" / "claude", f'exec {sys.executable} -IS {Path(__file__).with_name("stand_in.py")} "$@"'
    )
    treeward("setup", "claude-code")
    return f"{home}/bin:{os.environ['PATH']}"


def heard(kind, task=None):
    log = Path("~/heard").expanduser()
    notes = map(json.loads, log.read_text().split("\n")[:-1] if log.exists() else [])
    return [each[kind] for each in notes if kind in each and task in (None, each["task"])]


def shown(name):
    return json.loads(treeward("show", name, "--json").stdout)


def slots(home):
    return sorted(path.parent for path in home.glob(".treeward/*/*/treeward-slot.json"))


def run_of(name):
    return runs.read(str(Path(shown(name)["path"]).parent))


def tmux(socket, *arguments, **options):
    return run(require("tmux"), "-S", socket, *arguments, **options).stdout


def server_of(socket):
    return table.read(int(tmux(socket, "display", "-p", "#{pid}")))


def is_gone(process):
    return terminate.wait_for([process], 30)


def end_servers(home):
    for slot in slots(home):
        if (last := runs.read(str(slot))) and last.socket:
            runner = table.read(last.holder.pid) if runs.is_live(str(slot), last) else None
            tmux(last.socket, "kill-server", status=None)
            assert not runner or is_gone(runner)
            runs.remove_socket(last)
