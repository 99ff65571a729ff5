"""Starting a helper that outlives the command which starts it.

It has a session of its own, so no signal to our group or terminal reaches it. It works in `/`, so it makes no
slot look in use. It has none of our streams, so whoever reads those does not wait for it.
"""

import subprocess
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL


def start(
    command: Sequence[str],
    *,
    environment: Mapping[str, str] | None = None,
    stdin: int = DEVNULL,
    stdout: int = DEVNULL,
) -> subprocess.Popen[bytes]:
    """The helper stays our child, and nobody waits for it. The result is only good for its pid and pipes."""
    child = _spawn(command, environment, stdin, stdout)
    child.returncode = 0  # or Python would warn that it still runs
    return child


def start_by_shell(
    script: str, *arguments: str, environment: Mapping[str, str], stdout: int = DEVNULL
) -> None:
    """The script starts the helper with `&` and exits, so the helper is no child of ours. Raises OSError."""
    if _spawn(["/bin/sh", "-c", script, *arguments], environment, DEVNULL, stdout).wait():
        raise ChildProcessError("the helper did not start")


def _spawn(
    command: Sequence[str], environment: Mapping[str, str] | None, stdin: int, stdout: int
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command, stdin=stdin, stdout=stdout, stderr=DEVNULL, cwd="/", env=environment, start_new_session=True
    )
