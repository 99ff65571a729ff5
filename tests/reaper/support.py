"""Named processes for tests to leak, and a real terminal to type at."""

import fcntl
import os
import re
import select
import shutil
import signal
import struct
import sys
import termios
import time

from tests.support import require, wait_until
from treeward.process import table, terminate

# It records its identity while it lives, so that a later check cannot mistake an heir to its pid for it.
_SLEEPER = """\
#!/bin/sh
echo $$ >"{folder}/$1.new" && /bin/mv "{folder}/$1.new" "{folder}/$1"
exec {sleep} 170
"""


def _sleep_that_shows_its_tags(folder):
    """macOS's own hides its environment."""
    (folder / "programs.d").mkdir()
    return shutil.copy(require("gsleep"), folder / "programs.d/sleep")


class Sleepers:
    """`program NAME` becomes a long sleep that a test can find by NAME."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.program = folder / "sleeper"
        self._sleep = "/bin/sleep" if sys.platform == "linux" else _sleep_that_shows_its_tags(folder)
        self.program.write_text(_SLEEPER.format(folder=folder, sleep=self._sleep))
        self.program.chmod(0o755)
        self._found = {}

    def start(self, name, prefix=""):
        """Shell code that starts one in the background, and waits until it is asleep."""
        return f"{prefix} {self.program} {name} >/dev/null 2>&1 </dev/null & {self.ready(name)}"

    def ready(self, name):
        asleep = f'{require("ps")} -o args= -p "$(cat {self.folder}/{name})" | grep -q "^{self._sleep}"'
        return f"until [ -s {self.folder}/{name} ] && {asleep}; do sleep 0.01; done"

    def orphan(self, name, prefix=""):
        """As `start`, but it leaves the session and loses its parent."""
        leave = f"{require('perl')} -MPOSIX -e 'setsid; exec @ARGV'"
        return f"({prefix} {leave} {self.program} {name} >/dev/null 2>&1 </dev/null &); {self.ready(name)}"

    def pid(self, name):
        wait_until((self.folder / name).exists)
        return int((self.folder / name).read_text())

    def find(self, name):
        """The process, or None if it had gone before we first looked."""
        if name not in self._found:
            process = table.read(self.pid(name))
            ours = process and re.search(
                "sleep(er| 170)", " ".join(table.arguments(process.pid)) or "sleeper"
            )
            self._found[name] = process if ours else None
        return self._found[name]

    def alive(self, name):
        process = self.find(name)
        return bool(process) and terminate.may_live(process)

    def kill_all(self):
        for path in self.folder.iterdir():
            if path != self.program and not path.suffix and (process := self.find(path.name)):
                table.send(process, signal.SIGKILL)


class Console:
    """A program that leads a new session on a pty."""

    def __init__(self, spawn, *argv):
        self.master, slave = os.openpty()
        self.process = spawn(
            *argv,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self._unread = ""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Read up to the pattern, and return the match."""
        deadline = time.monotonic() + 30
        while not (found := re.search(pattern, self._unread)):
            ready = select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]
            try:
                more = os.read(self.master, 4096) if ready else b""
            except OSError:
                more = b""
            assert more, f"never saw {pattern!r} in {self._unread!r}"
            self._unread += more.decode(errors="replace")
        self._unread = self._unread[found.end() :]
        return found

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None


def guardian_of(front):
    (guardian,) = [process for process in table.snapshot() if process.parent == front]
    return guardian
