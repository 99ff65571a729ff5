"""Private PID and loopback-only network namespaces that several programs share."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import require, require_pid_namespace, run, wait_until

# Process 1. It hands a loopback listener out to the test, collects orphans, and ends when the test hangs up.
_INIT = """
import fcntl, signal, socket, struct
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
test, listener = socket.socket(fileno=0), socket.socket()
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listener.bind(("127.0.0.1", 0))
listener.listen(64)
socket.send_fds(test, [b"."], [listener.fileno()])
listener.close()
test.recv(1)
"""


def children(pid):
    """The children of a process. All ids in this module are those that the test itself sees."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def inner_pid(pid):
    """The id that a process has inside the sandbox, which is what treeward reports there."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("NSpid:")[2].partition("\n")[0].split()[-1])


class Sandbox:
    """Runs programs with nothing but `environment`. Closing it ends all of them, daemons included."""

    def __init__(self, scratch, environment):
        self.scratch, self.environment = scratch, environment
        self._nsenter, self._programs = require("nsenter"), []
        namespaces = [*require_pid_namespace(), "--net"]
        self._line, theirs = socket.socketpair()
        with theirs:
            self._unshare = subprocess.Popen([*namespaces, sys.executable, "-IS", "-c", _INIT], stdin=theirs)
        descriptors = socket.recv_fds(self._line, 1, 1)[1]
        if not descriptors:
            self.close()
            pytest.skip("network namespaces are not available")
        self.listener = socket.socket(fileno=descriptors[0])
        [self._init] = children(self._unshare.pid)

    def command(self, *argv, cwd=None, env=None):
        """A command line that runs `argv` inside, in `cwd` (default: the test's) with `env` added."""
        variables = [f"{name}={value}" for name, value in {**self.environment, **(env or {})}.items()]
        enter = [self._nsenter, "-t", self._init, "-U", "-n", "-p", "-m", "--preserve-credentials"]
        return list(map(str, [*enter, "env", "-i", "-C", cwd or os.getcwd(), *variables, *argv]))

    def run(self, *argv, cwd=None, env=None, **options):
        """Like `tests.support.run`, inside. A treeward command that judges an agent's life belongs here."""
        return run(*self.command(*argv, cwd=cwd, env=env), **options)

    def start(self, *argv, cwd=None, env=None, stdin=subprocess.DEVNULL):
        log = self.scratch / f"program-{len(self._programs)}"
        self._programs.append(Program(self.command(*argv, cwd=cwd, env=env), log, stdin))
        return self._programs[-1]

    def terminal(self, *argv, cwd=None, env=None):
        """Start `argv` under a tmux server of its own."""
        self._programs.append(Terminal(self, f"terminal-{len(self._programs)}", argv, cwd, env))
        return self._programs[-1]

    def processes(self):
        """The arguments of every live process inside, by id."""
        ours, found = os.readlink(f"/proc/{self._init}/ns/pid"), {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/pid") == ours and (line := (entry / "cmdline").read_bytes()):
                    found[int(entry.name)] = os.fsdecode(line).rstrip("\0").split("\0")
        del found[self._init]
        return found

    def kill(self, pid, signal_number=signal.SIGKILL):
        """Signal one process, which must be inside. After a KILL, wait until it is gone."""
        assert pid in self.processes(), f"process {pid} is not in the sandbox"
        os.kill(pid, signal_number)
        if signal_number == signal.SIGKILL:
            wait_until(lambda: pid not in self.processes())

    def close(self):
        for program in self._programs:
            with contextlib.suppress(AssertionError):
                print(program.describe())  # pytest shows this for a test that failed
        self._line.close()
        self._unshare.wait(60)
        for program in self._programs:
            program.close()


class Program:
    """A program without a terminal."""

    def __init__(self, command, log, stdin):
        self._out, self._err = log.with_suffix(".out"), log.with_suffix(".err")
        self._parsed = []
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err)

    @property
    def pid(self):
        return wait_until(lambda: children(self.process.pid))[0]

    @property
    def stdout(self):
        return self._out.read_text(errors="replace")

    @property
    def stderr(self):
        return self._err.read_text(errors="replace")

    def json_lines(self):
        """Each complete line of stdout so far, as JSON."""
        self._parsed += map(json.loads, self._out.read_bytes().split(b"\n")[len(self._parsed) : -1])
        return self._parsed

    def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def wait(self, status=0):
        """Close its stdin, wait for its end, and check the exit status unless `status` is None."""
        if self.process.stdin:
            self.process.stdin.close()
        assert status in (None, self.process.wait(90)), self.describe()
        self.process.wait(90)
        return self

    def describe(self):
        return f"--- {self._out.stem}\n{self.stdout[-3000:]}{self.stderr[-3000:]}"

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self.wait(None)


class Terminal:
    """A program in a terminal of 200 columns and 50 lines, which stays readable after it ends."""

    def __init__(self, sandbox, name, argv, cwd, env):
        self._sandbox, self._name = sandbox, name
        # A socket's path is limited to about 100 bytes, so it is named relative to the scratch directory.
        self._tmux = [require("tmux"), "-u", "-f", "/dev/null", "-S", name]
        variables = [f"{key}={value}" for key, value in (env or {}).items()]
        command = "exec " + shlex.join(map(str, ["env", *variables, *argv]))
        session = ["new-session", "-d", "-x", 200, "-y", 50, "-c", cwd or os.getcwd(), "-PF", "#{pane_pid}"]
        start = [*self._tmux, "set", "-g", "remain-on-exit", "on", ";", *session, command]
        self._inner_pid = int(sandbox.run(*start, cwd=sandbox.scratch).stdout)

    @property
    def pid(self):
        for pid in self._sandbox.processes():
            with contextlib.suppress(OSError):
                if inner_pid(pid) == self._inner_pid:
                    return pid
        return None

    def screen(self):
        time.sleep(0.03)  # each look starts a process, so waiting must not spin
        return self._control("capture-pane", "-p", "-J")

    def wait_for(self, words):
        """Wait until `words` are on the screen, and return the screen."""
        return wait_until(lambda: words in (screen := self.screen()) and screen)

    def press(self, *keys):
        """Keys by tmux's names, such as Enter, Escape, Down and C-c."""
        self._control("send-keys", *keys)

    def type(self, line):
        """Type a line, wait for its echo, and press Enter."""
        tail = line.strip()[-30:]
        before = self.screen()
        # As a paste, since Codex takes an Enter right after fast typing for a line break.
        self._control("set-buffer", "--", line, ";", "paste-buffer", "-p")
        wait_until(lambda: (screen := self.screen()) != before and tail in screen)
        self.press("Enter")

    def describe(self):
        return f"--- {self._name}\n{self.screen()}"

    def close(self):
        pass  # the tmux server ends with the sandbox

    def _control(self, *arguments):
        return run(*self._tmux, *arguments, cwd=self._sandbox.scratch).stdout
