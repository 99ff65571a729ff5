"""Denies writes to a command and all that it starts, through macOS's sandbox-exec.

Apple documents neither the program nor its profiles, so each use begins with a trial.
"""

import os
import subprocess
import tempfile

from treeward import files, text
from treeward.errors import TreewardError

PROGRAM = "/usr/bin/sandbox-exec"
# The network and the system's services stay denied, since a daemon could write on the command's behalf. The
# one service allowed looks up users. The two fcntl commands change a file through a read-only descriptor.
_PROFILE = """\
(version 1)
(deny default)
(allow file-read* process-exec process-fork process-info* sysctl-read pseudo-tty ipc-posix-sem)
(allow signal (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write* (subpath (param "WRITABLE")))
(allow file-write-data file-ioctl
  (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx") (regex #"^/dev/(ttys|fd/)[0-9]+$"))
(deny system-fcntl (fcntl-command 80 110))
"""
# Its last words show that the shell lived through the attempts.
_TRIAL = '(echo >"$1/new"); (echo >>"$1/old"); echo >"$2/trial" && echo tried'
_PATIENCE = 30


def prefix(writable: str) -> list[str]:
    """The words that confine the command after them. Raises unless a write has just been denied by them."""
    words = [PROGRAM, "-p", _PROFILE, f"-DWRITABLE={files.real_path(writable)}", "--"]
    with tempfile.TemporaryDirectory(prefix="treeward-trial-") as outside:
        with open(f"{outside}/old", "xb"):
            pass
        trial = [*words, "/bin/sh", "-c", _TRIAL, "sh", outside, writable]
        try:
            done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE)
        except (OSError, subprocess.TimeoutExpired):
            raise _refusal(f"{PROGRAM} is missing or does not answer.") from None
        if os.listdir(outside) != ["old"] or os.path.getsize(f"{outside}/old"):
            raise _refusal("sandbox-exec let a trial write through.")
    if done.stdout != b"tried\n":
        said = (
            text.printable(os.fsdecode(done.stderr).strip().rpartition("\n")[2]) or f"exit {done.returncode}"
        )
        raise _refusal(
            f"sandbox-exec failed ({said}). It cannot run inside another sandbox, such as an agent's."
        )
    os.unlink(f"{writable}/trial")
    return words


def _refusal(cause: str) -> TreewardError:
    return TreewardError(f"This system cannot deny writes to a command, so it was not run. {cause}")
