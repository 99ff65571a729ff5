"""The keeper's process. It holds one session's write locks, and exits when the agent does."""

import contextlib
import json
import os
import signal
import socket
import sys
import threading
from typing import Any, NoReturn

from treeward import files, locks, writers
from treeward.errors import TreewardError
from treeward.guard import UNGUARDED
from treeward.guard.keeper import client, opening
from treeward.guard.keeper.service import Service
from treeward.guard.saved import SessionFile
from treeward.guard.session import Host, Session
from treeward.process import identity, table
from treeward.process.watch import Watch


class Server:
    def __init__(
        self,
        name: str,
        host: dict[str, Any],
        session_id: str,
        pid: int,
        cwd: str,
        mode: str,
        source: str,
        follows: str = "",
    ) -> None:
        self._name = name
        self._mode = mode
        self._source = source
        self._follows = follows
        self._session = Session(Host(**host), session_id, pid, cwd)
        self._service = Service(self._session)
        self._saved = SessionFile(name.partition(".")[2])
        self._busy = threading.Lock()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._mark: writers.Mark | None = None  # by which a hook finds this process if its socket is gone
        self._unsaved = False

    def open(self) -> bool:
        """Start the session and listen. False if it has a keeper already."""
        agent = table.read(self._session.writer.pid)
        if agent is None:
            raise TreewardError(f"the agent, process {self._session.writer.pid}, is not running")
        self._stamp = json.dumps(identity.identify(agent.pid)).encode()
        marker = self._claim()
        if marker is None:
            return False
        crashed = os.read(marker.descriptor, 4096) == self._stamp
        keeper, session = client.Keeper(self._name), self._session
        if opening.start(session, keeper, self._mode, self._source, self._follows, after_crash=crashed):
            self._save()
        self._selection = self._session.selection()  # only a change from this is worth saving
        self._listen(marker)
        signal.signal(signal.SIGUSR1, self._reopen)
        with contextlib.suppress(OSError):  # the home's filesystem may have no such locks
            self._mark = writers.Mark(os.path.expanduser("~"), writers.KEEPER, self._name, os.getpid())
        # In a thread, so that the locks are freed even while a request is stuck.
        threading.Thread(target=self._end_with, args=(Watch(agent),), daemon=True).start()
        return True

    def _claim(self) -> locks.Lock | None:
        os.makedirs(writers.state_directory(), 0o700, exist_ok=True)
        os.makedirs(client.live_directory(), 0o700, exist_ok=True)
        os.chdir(client.live_directory())
        return locks.try_lock(f"{self._name}.agent")

    def _listen(self, marker: locks.Lock | None) -> None:
        if marker:
            os.ftruncate(marker.descriptor, 0)
            os.pwrite(marker.descriptor, self._stamp, 0)
        files.remove_file(f"{self._name}.sock")
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as new:
            new.bind(f"{self._name}.sock")
            new.listen(128)
            # An `accept` that a signal has interrupted goes on with the same descriptor.
            os.dup2(new.fileno(), self._listener.fileno(), inheritable=False)

    def _reopen(self, *_: object) -> None:
        """Our files may have been deleted. The session's state is still here, so nothing need be lost."""
        with contextlib.suppress(OSError):
            if self._mark and ((marker := self._claim()) or not os.path.exists(f"{self._name}.sock")):
                self._listen(marker)
                self._saved, self._unsaved = SessionFile(self._name.partition(".")[2]), True

    def _save(self) -> None:
        self._selection = self._session.selection()
        if self._mode != UNGUARDED:
            self._saved.write(self._selection)
        self._unsaved = False

    def serve(self) -> NoReturn:
        self._tidy()
        while True:
            connection = self._listener.accept()[0]
            with connection, contextlib.suppress(OSError):  # the caller may have given up
                connection.settimeout(2)
                message = client.receive(connection)
                with self._busy:
                    reply = self._answer(message)
                    connection.sendall(json.dumps(reply).encode())
            if self._listener.fileno() < 0:
                os._exit(0)

    def _answer(self, message: bytes) -> tuple[str, object]:
        try:
            protocol, request, arguments = json.loads(message)
            if protocol != client.PROTOCOL:
                return "failed", "treeward was updated under this session; restart the agent"
            if self._unsaved:
                self._save()
            if request in ("news", "end"):
                self._saved.note_use()
            if request == "end":
                if arguments == [True] and self._mode != UNGUARDED:
                    opening.leave_word(self._session, self._name)
                self._close()
                self._listener.close()
                return "done", None
            try:
                return "done", getattr(self._service, request)(*arguments)
            finally:
                # A look finds a parked task's slot gone. Saving that would resume its session in plan.
                if request not in client.REPORTS and self._session.selection() != self._selection:
                    self._save()
        except writers.Contended as error:
            return "busy", str(error)
        except TreewardError as error:
            return "refused", str(error)
        except Exception as error:
            return "failed", f"{type(error).__name__}: {error}"

    def _end_with(self, watch: Watch) -> NoReturn:
        try:
            watch.interval = watch.interval and 0.02
            watch.wait()
            if self._busy.acquire(timeout=0.02):
                self._close()
        finally:
            os._exit(0)

    def _close(self) -> None:
        mark, self._mark = self._mark, None
        if mark:
            mark.release()
        self._session.close()
        _remove(self._name)

    def _tidy(self) -> None:
        """Clear what keepers left when they were killed along with their agents."""
        for name in (keeper.address for keeper in client.keepers()):
            with contextlib.suppress(OSError, ValueError, TypeError):
                agent = json.loads(files.read_bytes(f"{name}.agent") or b"")
                if identity.liveness(agent) == identity.GONE and (lock := locks.try_lock(f"{name}.agent")):
                    with lock:
                        _remove(name)
        with contextlib.suppress(OSError):
            self._saved.forget_old_sessions()


def _remove(name: str) -> None:
    files.remove_file(f"{name}.sock")
    files.remove_file(f"{name}.agent")


def main() -> None:
    """Read the server's arguments from stdin. Print "ready" or the failure, close stdout, and serve."""
    try:
        given = json.load(sys.stdin)
        for variable in given.pop("unset"):  # these came from another terminal, through a host's daemon
            os.environ.pop(variable, None)
        server = Server(sys.argv[1], **given)
        first = server.open()
    except Exception as error:
        os.write(1, str(error).encode(errors="replace"))
        return
    with contextlib.suppress(BrokenPipeError):  # the hook ran out of time; the next one will find us
        os.write(1, b"ready")
    os.dup2(2, 1)
    if first:
        server.serve()


if __name__ == "__main__":
    main()
