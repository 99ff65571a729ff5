"""The one place that starts tmux. Users' text reaches it only on stdin, never on its command line."""

import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from treeward import text
from treeward.errors import TreewardError

# What tmux tells a program about its terminal.
VARIABLES = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")
_PANE = "%0"
_LONGEST_SOCKET = 100  # bytes; macOS allows 103
_SIZE = ("-x", "160", "-y", "48")  # until somebody attaches
_ERASE_LINE_ABOVE = b"\x1b[A\x1b[2K"
_PATIENCE = 30
_TYPING = 3  # seconds since the last key


def program() -> str:
    if found := shutil.which("tmux"):
        return os.path.abspath(found)
    install = "brew install tmux" if sys.platform == "darwin" else "sudo apt install tmux"
    raise TreewardError(
        f"a task in the background needs tmux, which is not on PATH. Install it, as by: {install}"
    )


def new_socket() -> str:
    """In the home directory if it fits, since a logout or a cleaner may empty the temporary ones."""
    name = f"{os.urandom(6).hex()}.sock"
    directory = os.path.expanduser("~/.treeward/tmux")
    if (
        len(os.fsencode(f"{directory}/{name}")) > _LONGEST_SOCKET or "," in directory
    ):  # $TMUX splits at commas
        directory = f"/tmp/treeward-{os.getuid()}"
    os.makedirs(directory, 0o700, exist_ok=True)
    found = os.lstat(directory)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise TreewardError(f"{text.short_path(directory)} must be a directory that only you can write to")
    return f"{directory}/{name}"


class Server:
    """One task's server, with its one pane."""

    def __init__(self, socket: str) -> None:
        self.socket = socket
        self._command = [program(), "-u", "-S", socket]

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Returns the pid of the pane's process."""
        settings = os.path.join(os.path.dirname(__file__), "tmux.conf")
        session = ("new-session", "-d", "-s", "task", *_SIZE, "-c", "/", "-PF", "#{pane_pid}")
        return int(self._call("-f", settings, *session, *command, environment=environment))

    def screen(self, styled: bool = False) -> str:
        """What is visible. It is "" while keys would not reach the program, or would
        be mixed with a person's."""
        ask = ["display", "-p", "-t", _PANE, "#{pane_dead}#{pane_in_mode}", ";"]
        ask += ["list-clients", "-F", "#{client_activity}", ";", "display", "-p", "end", ";"]
        facts, _, shown = self._call(*ask, "capture-pane", "-pe" if styled else "-p", "-t", _PANE).partition(
            "end\n"
        )
        modes, *keys = facts.split()
        is_typing = any(time.time() - int(each) < _TYPING for each in keys)
        return "" if modes != "00" or is_typing else shown

    def text(self) -> str:
        """The screen and what has scrolled off it, for people."""
        shown = self._call("capture-pane", "-p", "-J", "-S", "-", "-t", _PANE)
        return "\n".join(line.rstrip() for line in shown.split("\n")).strip("\n")

    def paste(self, text: str) -> None:
        # Pasting into a dead pane crashes the server, and in copy mode a paste loses its brackets.
        paste = f"copy-mode -q -t {_PANE} ; paste-buffer -p -d -b message -t {_PANE}"
        load = ("load-buffer", "-b", "message", "-", ";")
        self._call(*load, "if", "-F", "-t", _PANE, "#{pane_dead}", "", paste, given=os.fsencode(text))

    def press(self, *keys: str) -> None:
        self._call("copy-mode", "-q", "-t", _PANE, ";", "send-keys", "-t", _PANE, *keys)

    def attach(self, title: str) -> None:
        """Returns when the user leaves, or the server ends."""
        # Without $TMUX, it also works inside the user's own tmux.
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"}
        colours = ("-T", "RGB") if environment.get("COLORTERM") in ("truecolor", "24bit") else ()
        # The space keeps tmux from taking a last semicolon for the end of the command.
        label = ("set", "-g", "@task", f" {text.printable(title)} ".replace("#", "##"), ";")
        command = [*self._command, *colours, *label, "attach", "-t", "=task"]
        done = subprocess.run(command, env=environment, cwd="/", stderr=subprocess.PIPE)
        if done.returncode and done.stderr:
            raise TreewardError(f"tmux: {os.fsdecode(done.stderr).strip()}")
        with suppress(OSError):
            os.write(1, _ERASE_LINE_ABOVE)  # tmux's parting words, which name its own session

    def end(self) -> None:
        with suppress(TreewardError):
            self._call("kill-server")

    def _call(self, *arguments: str, given: bytes = b"", environment: Mapping[str, str] | None = None) -> str:
        try:
            # In a session of its own, it gets no Ctrl-C that is meant for the agent.
            done = subprocess.run(
                [*self._command, *arguments],
                input=given,
                capture_output=True,
                cwd="/",
                env=environment,
                timeout=_PATIENCE,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise TreewardError("the task's tmux server does not answer") from None
        if done.returncode or (done.stderr and not done.stdout):
            raise TreewardError(f"tmux: {os.fsdecode(done.stderr).strip() or 'it failed'}")
        return done.stdout.decode(errors="replace")
