"""Calling a session's keeper. Every hook runs this, so it imports as little as it can."""

import _socket
import json
import os
import time

from treeward.errors import TreewardError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROTOCOL = 1
PATIENCE = 10.0
_REPORTS = ("describe", "leases", "grants")


class NoKeeper(TreewardError):
    pass


class Refused(TreewardError):
    """The keeper's own answer, as opposed to a failure to get one."""


def live_directory() -> str:
    """For each session a socket, and a marker that names the agent and that the keeper holds locked."""
    return os.path.expanduser("~/.treeward/guard/live")  # under writers.state_directory(), a slower import


def address(host: str, session_id: str, agent_pid: int) -> str:
    """A keeper's name. It has the pid, since one saved session can be resumed in two terminals at once."""
    if not (session_id.isascii() and session_id.replace("-", "").isalnum() and len(session_id) <= 64):
        from hashlib import sha256

        session_id = sha256(session_id.encode(errors="surrogatepass")).hexdigest()
    return f"{agent_pid}.{host}.{session_id}"


def addresses() -> list[str]:
    from treeward import files

    return sorted(name[:-5] for name in files.names_in(live_directory()) if name.endswith(".sock"))


def call(keeper: str, request: str, *arguments: object) -> "Any":
    """The keeper's answer. Leaves this process in `live_directory()`."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(PATIENCE)
        try:
            os.chdir(live_directory())  # a socket's whole path may be only about 100 bytes long
            if request not in _REPORTS:
                # `treeward readonly` cannot always stop a connection, but it does stop this.
                os.close(os.open(f"{keeper}.agent", os.O_WRONLY))
            connection.connect(f"{keeper}.sock")
        except (FileNotFoundError, ConnectionRefusedError):
            raise NoKeeper("the session has ended") from None
        connection.sendall(json.dumps([PROTOCOL, request, arguments]).encode())
        connection.shutdown(_socket.SHUT_WR)
        reply = receive(connection)
    except TimeoutError:
        raise TreewardError("the session's keeper does not answer") from None
    finally:
        connection.close()
    if not reply:
        raise TreewardError("the session's keeper has stopped")
    outcome, value = json.loads(reply)
    if outcome != "done":
        raise (Refused if outcome == "refused" else TreewardError)(value)
    return value


def receive(connection: _socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def start(keeper: str, opening: "dict[str, Any]") -> None:
    """Return once the keeper is serving. `opening` holds the arguments of `keeper.Keeper`."""
    import subprocess
    import sys

    deadline = time.monotonic() + PATIENCE
    # -P keeps the working directory, which is the user's repository, off the module path.
    command = [sys.executable, "-P", "-m", "treeward.guard.keeper.server", keeper]
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    # By this variable, a reaper that spares the agent spares its keeper too.
    environment = {**os.environ, "TREEWARD_AGENT_PID": str(opening["pid"])}
    child = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=null, cwd="/", env=environment, start_new_session=True
    )
    assert child.stdin and child.stdout
    with child.stdin:
        child.stdin.write(json.dumps(opening).encode())
    with child.stdout:
        answer = child.stdout.read().decode(errors="replace")
    child.returncode = 0  # it outlives us, by design
    if answer != "ready":
        raise TreewardError(f"the session's keeper did not start: {answer or 'it gave no reason'}")
    while True:  # a parallel hook may have won the race to start it, and not be listening yet
        try:
            call(keeper, "describe")
            return
        except NoKeeper:
            if time.monotonic() > deadline:
                raise TreewardError("the session's keeper did not start") from None
            time.sleep(0.01)
