"""A command on a real terminal of its own."""

import fcntl
import os
import select
import struct
import termios
import time


class Terminal:
    def __init__(self, spawn, *argv, columns=80, **options):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
        self.process = spawn(*argv, stdin=None, preexec_fn=lambda: os.login_tty(slave), **options)
        os.close(slave)
        self.seen = ""
        self._searched = 0

    def send(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while (at := self.seen.find(text, self._searched)) < 0:
            assert self._read(), f"never saw {text!r} in:\n{self.seen}"
        self._searched = at + len(text)

    def finish(self):
        """Read to the end, and return the exit status."""
        while self._read():
            pass
        os.close(self.master)
        return self.process.wait(60)

    def _read(self):
        deadline = time.monotonic() + 60
        while not select.select([self.master], [], [], 0.05)[0]:
            if self.process.poll() is not None or time.monotonic() > deadline:
                return False
        try:
            data = os.read(self.master, 65536)
        except OSError:
            return False
        self.seen += data.decode(errors="replace")
        return bool(data)
