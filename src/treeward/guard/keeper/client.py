"""Calls a session's keeper. Every hook loads this, so imports that a check does not need are deferred."""

import _socket  # `socket` would add 2 ms to every hook
import json
import os
import time
from types import SimpleNamespace

from treeward.errors import TreewardError
from treeward.guard import UNGUARDED, State
from treeward.guard.question import Caller, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Raise it only if a request's meaning changes, since a keeper that was started before cannot then be ended.
PROTOCOL = 2
PATIENCE = 10.0
REPORTS = ("describe", "leases", "grants")  # the requests that only look


class NoKeeper(TreewardError):
    pass


class Refused(TreewardError):
    """The guard said no. Other errors mean that it gave no answer."""


class Busy(Refused):
    """Another writer has a lock that was asked for."""


def live_directory() -> str:
    """Holds each keeper's socket, and a file that identifies its agent. The keeper locks that file."""
    return os.path.expanduser("~/.treeward/guard/live")  # under writers.state_directory(), a slower import


def address(host: str, session_id: str, agent_pid: int) -> str:
    """A keeper's name. It has the pid, since one saved session can be resumed in two terminals at once."""
    return f"{agent_pid}.{host}.{plain_id(session_id)}"


def plain_id(session_id: str) -> str:
    """The id, or its hash if a file's name could not hold it."""
    if not (
        session_id.isascii()
        and session_id.replace("-", "").replace("_", "").isalnum()
        and len(session_id) <= 64
    ):
        from hashlib import sha256

        session_id = sha256(session_id.encode(errors="surrogatepass")).hexdigest()
    return session_id


class Description(SimpleNamespace):
    """What a keeper says about its session."""

    keeper: "Keeper"
    segment: str
    situation: str
    state: State
    host: str
    session: str
    pid: int
    origin: str
    roots: list[str]


class Keeper:
    """The requests that `service.Service` answers. Each raises NoKeeper if the session has ended."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.agent_pid, _, rest = address.partition(".")
        self.host, _, self.session_id = rest.partition(".")

    def _call(self, request: str, *arguments: object) -> "Any":
        return call(self.address, request, *arguments)

    def check(self, caller: Caller, use: Use) -> list[str]:
        """Return to allow a call, with the place where each of its edits will land. Raise to refuse it."""
        commands = [each.fields() for each in use.commands]
        return list(self._call("check", vars(caller), {**vars(use), "commands": commands}))

    def check_command(self, caller: Caller, command: str) -> None:
        """The caller classifies, so that no command can crash or stall the process that holds the locks."""
        from treeward.guard import shell

        try:
            found = shell.classify_in(command, caller.cwd)
        except TreewardError as error:
            if self.describe().state == UNGUARDED and not (caller.host_plan or caller.planning):
                return
            raise Refused(f"{error}. Use smaller commands, and the edit tool for long files.") from None
        # A reader is allowed in every state, so it runs even when the keeper is broken.
        if found.effect != shell.READS or found.controls:
            self.check(caller, Use(commands=[found]))
        else:
            self.try_follow(caller.host_plan)  # so that entering plan mode frees the worktree at once

    def check_tool(
        self,
        caller: Caller,
        name: str,
        arguments: object,
        *,
        annotations: object = None,
        base: str = "",
        built_in: bool = False,
    ) -> None:
        """Check an MCP or unknown tool, whose relative paths start at `base` if that is not the caller's.

        A `built_in` tool is the host's own. It runs where its caller does, and without a path it changes
        only the host's affairs.
        """
        from treeward.guard.tools import judge

        try:
            setting = self._call("tool_setting", name, caller.host_plan)
        except (TreewardError, OSError):
            setting = ""  # a tool that writes nothing runs even when the keeper is broken
        use = judge.judge(name, arguments, base or caller.cwd, annotations, setting)
        if built_in:
            use.elsewhere = use.unplaced = False
        if use.edits or use.commands or use.elsewhere or (use.unplaced and caller.subagent):
            self.check(caller, use)

    def try_follow(self, host_plan: bool | None) -> None:
        """Tell the keeper the host's mode if it is running. Never fails, since the call needs no check."""
        if host_plan is not None:
            try:  # noqa: SIM105 - contextlib would add 0.5 ms to every hook
                call(self.address, "follow", host_plan)
            except (TreewardError, OSError):
                pass

    def follow(self, host_plan: bool | None) -> None:
        self._call("follow", host_plan)

    def news(self, host_plan: bool | None, *, again: bool) -> str:
        return str(self._call("news", host_plan, again))

    def describe(self) -> Description:
        said = self._call("describe")
        return Description(**{**said, "keeper": self, "state": State(said["state"])})

    def report(self, name: str, path: str, cwd: str) -> object:
        """The "leases" or the "grants" report, to be printed as JSON."""
        return self._call(name, path, cwd)

    def plan(self) -> list[str]:
        return list(self._call("plan"))

    def lazy(self) -> None:
        self._call("lazy")

    def implement(self, paths: list[str], cwd: str) -> None:
        self._call("implement", paths, cwd)

    def grantable(self, paths: list[str], cwd: str) -> list[str]:
        return list(self._call("grantable", paths, cwd))

    def grant(self, files: list[str]) -> None:
        self._call("grant", files)

    def revoke(self, paths: list[str], cwd: str) -> list[str]:
        return list(self._call("revoke", paths, cwd))

    def leave(self, root: str, cwd: str) -> None:
        self._call("leave", root, cwd)

    def siblings(self) -> "list[Keeper]":
        """The keepers of the other sessions in this agent's process."""
        ours = (each for each in keepers() if (each.agent_pid, each.host) == (self.agent_pid, self.host))
        return [each for each in ours if each.address != self.address]

    def end(self, *, replaced: bool = False) -> None:
        """End the session if it is running. `replaced` says that its agent goes on with another."""
        try:
            call(self.address, "end", replaced)
        except NoKeeper:
            if _revive(self.address):
                _await(self.address)
                call(self.address, "end", replaced)


def keepers() -> list[Keeper]:
    """Every keeper that has a socket. One that was killed leaves its socket for a while."""
    from treeward import files

    names = sorted(name[:-5] for name in files.names_in(live_directory()) if name.endswith(".sock"))
    return list(map(Keeper, names))


def call(keeper: str, request: str, *arguments: object) -> "Any":
    """Send one request and return the answer. Changes this process's directory to `live_directory()`."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(PATIENCE)
        try:
            os.chdir(live_directory())  # a socket's whole path may be only about 100 bytes long
            if request not in REPORTS:
                # `treeward readonly` cannot always block a connection, but it does block this open.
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
        raise {"refused": Refused, "busy": Busy}.get(outcome, TreewardError)(value)
    return value


def receive(connection: _socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def start(keeper: str, opening: "dict[str, Any]") -> None:
    """Return once the keeper is serving. `server.main` reads `opening`."""
    import sys
    from subprocess import PIPE

    from treeward.process import detached

    if opening["source"] != "startup" and _revive(keeper):
        _await(keeper)
        return
    # -P keeps the working directory, which is the user's repository, off the module path.
    command = [sys.executable, "-P", "-m", "treeward.guard.keeper.server", keeper]
    # By this variable, a reaper that spares the agent spares its keeper too.
    environment = {**os.environ, "TREEWARD_AGENT_PID": str(opening["pid"])}
    child = detached.start(command, environment=environment, stdin=PIPE, stdout=PIPE)
    assert child.stdin and child.stdout
    with child.stdin:
        child.stdin.write(json.dumps(opening).encode())
    with child.stdout:
        answer = child.stdout.read().decode(errors="replace")
    if answer != "ready":
        raise TreewardError(f"the session's keeper did not start: {answer or 'it gave no reason'}")
    _await(keeper)  # a parallel hook may have won the race to start it, and not be listening yet


def _revive(keeper: str) -> bool:
    """If the keeper is running, have it make its socket again. Somebody may have deleted our directory."""
    import signal

    from treeward import writers
    from treeward.process import table

    try:
        pid = writers.marked_by(os.path.expanduser("~"), writers.KEEPER, keeper)
    except OSError:
        return False
    process = table.read(pid) if pid else None
    return bool(process and keeper in table.arguments(pid) and table.send(process, signal.SIGUSR1))


def _await(keeper: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            call(keeper, "describe")
            return
        except NoKeeper:
            if time.monotonic() > deadline:
                raise TreewardError("the session's keeper did not start") from None
            time.sleep(0.01)
