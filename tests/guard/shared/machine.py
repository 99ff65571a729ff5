"""A private machine with two tasks, on which a session's kills can be judged and carried out."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import require, write
from tests.support.sandbox import Sandbox

# Listens on the port that it is given, prints its pid, and stays behind as an orphan.
SERVER = """
import os, signal, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
ready, started = os.pipe()
if pid := os.fork():
    os.close(started)
    os.read(ready, 1)
    print(pid)
    sys.exit()
os.setsid()
if "--terminal" in sys.argv:
    os.open(os.ttyname(os.openpty()[1]), os.O_RDWR)
for descriptor in (0, 1, 2, started):
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
signal.pause()
"""
# An agent with its session in the same process. It marks its commands as Claude Code does.
_AGENT = """
import json, os, subprocess, sys
from treeward.errors import TreewardError
from treeward.guard.keeper.service import InProcess
from treeward.guard.question import Caller
from treeward.guard.session import Host, Session
session = Session(Host("Test", "/implement", "/grant"), "own", os.getpid(), os.getcwd())
session.start()
for line in sys.stdin:
    request, command = json.loads(line)
    if request == "run":
        marked = os.environ | {"CLAUDE_PID": str(os.getpid())}
        done = subprocess.run(["bash", "-c", command], env=marked, input="", capture_output=True, text=True)
        answer = done.returncode, done.stdout + done.stderr
    elif request == "set":
        answer = os.environ.update(command)
    else:
        try:
            keeper, caller = InProcess(session), Caller(cwd=os.getcwd())
            if request == "tool":
                keeper.check_tool(caller, *command)
            else:
                keeper.check_command(caller, command)
            answer = ""
        except TreewardError as error:
            answer = str(error)
    print(json.dumps(answer), flush=True)
"""


def install_servers(directory):
    """Programs that look like `node api-server.js PORT` in the process table."""
    write(directory, dict.fromkeys(("api-server.js", "vite.js"), SERVER))
    (directory / "node").symlink_to(os.path.realpath(sys.executable))
    return lambda name, *words: " ".join(map(str, [directory / "node", directory / f"{name}.js", *words]))


class Machine(Sandbox):
    """`own` and `theirs` are the tasks fix-login and add-search. The agent is in the first."""

    def __init__(self, home, spawn):
        for program in (
            "bash",
            "ps",
            "pgrep",
            "pidof",
            "lsof",
            "fuser",
            "killall",
            "ss",
            "tmux",
            "mount",
            "setsid",
        ):
            require(program)
        super().__init__(home.parent, {**os.environ, "TMUX_TMPDIR": "/mnt"})
        self.run("mount", "-t", "tmpfs", "tmpfs", "/mnt")  # a short path for sockets, which only we see
        self.server = install_servers(home / "bin")
        self.own, self.theirs = (
            Path(self.run("treeward", "run", name, "--no-fetch", "--", "pwd").stdout.strip())
            for name in ("fix-login", "add-search")
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._agent = spawn(*self.command(sys.executable, "-c", _AGENT, cwd=self.own), **pipes)

    def _ask(self, *request):
        print(json.dumps(request), file=self._agent.stdin, flush=True)
        return json.loads(self._agent.stdout.readline())

    def check(self, command):
        """The guard's refusal, or ""."""
        return self._ask("check", command)

    def check_tool(self, name, arguments):
        return self._ask("tool", [name, arguments])

    def as_agent(self, command):
        """Run it unchecked. Gives its status and all that it printed."""
        return self._ask("run", command)

    def export(self, **variables):
        self._ask("set", {name: str(value) for name, value in variables.items()})

    def serve(self, *words, **options):
        """Start a server that the agent did not, and give its pid."""
        return int(self.run(*self.server(*words).split(), **options).stdout)

    def serve_own(self, *words):
        return int(self.as_agent(self.server(*words))[1])

    def lives(self, pid):
        return self.run("ps", "-o", "stat=", "-p", pid, status=None).stdout.strip()[:1] not in ("", "Z")
