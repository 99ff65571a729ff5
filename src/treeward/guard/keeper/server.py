"""The process that holds one session's locks for a host whose hooks come and go. It dies with the agent."""

import _socket
import _thread
import json
import os
import sys
from typing import Any, NoReturn

from treeward import files, locks, writers
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, PLAN, UNGUARDED
from treeward.guard.host import Host
from treeward.guard.keeper import client
from treeward.guard.keeper.service import Service
from treeward.guard.saved import SessionFile
from treeward.guard.session import Session
from treeward.process import identity, table
from treeward.process.watch import Watch


class Keeper:
    def __init__(
        self,
        name: str,
        host: dict[str, Any],
        session_id: str,
        pid: int,
        cwd: str,
        mode: str,
        unset: list[str],
        forked: bool,
    ) -> None:
        """`unset` names variables that did not come from this session's own launch."""
        for variable in unset:
            os.environ.pop(variable, None)
        self._name = name
        self._mode = mode
        self._forked = forked
        self._session = Session(Host(**host), session_id, pid, cwd)
        self._service = Service(self._session)
        self._saved = SessionFile(name.partition(".")[2])
        self._busy = _thread.allocate_lock()
        self._listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)

    def open(self) -> bool:
        """Start the session and listen. False if it has a keeper already."""
        os.makedirs(writers.state_directory(), 0o700, exist_ok=True)
        os.makedirs(client.live_directory(), 0o700, exist_ok=True)
        os.chdir(client.live_directory())
        agent = table.read(self._session.holder.pid)
        if agent is None:
            raise TreewardError(f"the agent, process {self._session.holder.pid}, is not running")
        marker = locks.try_lock(f"{self._name}.agent")
        if marker is None:
            return False
        stamp = json.dumps(identity.identify(agent.pid)).encode()
        self._start(after_crash=os.read(marker.descriptor, 4096) == stamp)
        os.ftruncate(marker.descriptor, 0)
        os.pwrite(marker.descriptor, stamp, 0)
        files.remove_file(f"{self._name}.sock")
        self._listener.bind(f"{self._name}.sock")
        self._listener.listen(128)
        # In a thread, so that the locks are freed even while a request is stuck.
        _thread.start_new_thread(self._end_with, (Watch(agent),))
        return True

    def _start(self, *, after_crash: bool) -> None:
        session = self._session
        try:
            saved = self._saved.read()
        except (TreewardError, OSError) as error:
            session.start(self._mode or PLAN)
            session.reason = session.reason or str(error)
            return  # what is there stays until the state changes: a newer treeward may need it
        if after_crash and saved and (saved.mode == IMPLEMENT or saved.files) and self._mode != UNGUARDED:
            session.start(PLAN, saved)
            session.lose("its keeper was killed, so another agent may have written since")
        elif self._forked and not (saved or self._mode) and self._saved.follows_plan(session.origin):
            # Hosts do not say what a fork came from, so it is given no authority by this guess.
            session.start(PLAN)
            session.reason = "it is a fork, and the session last used here was in plan mode"
        else:
            session.start(self._mode, saved)
        self._save()

    def _save(self) -> None:
        if self._mode != UNGUARDED:
            self._saved.write(self._session.selection())

    def serve(self) -> NoReturn:
        self._tidy()
        while True:
            connection = _socket.socket(fileno=self._listener._accept()[0])  # type: ignore[attr-defined]
            try:
                connection.settimeout(2)
                message = client.receive(connection)
                with self._busy:
                    reply = self._answer(message)
                    connection.sendall(json.dumps(reply).encode())
            except OSError:
                pass  # the caller gave up
            finally:
                connection.close()
            if self._listener.fileno() < 0:
                os._exit(0)

    def _answer(self, message: bytes) -> tuple[str, object]:
        try:
            protocol, request, arguments = json.loads(message)
            if protocol != client.PROTOCOL:
                return "failed", "treeward was updated under this session; restart the agent"
            if request in ("news", "end"):
                self._saved.note_use()
            if request == "end":
                self._close()
                self._listener.close()
                return "done", None
            before = self._session.selection()
            try:
                return "done", getattr(self._service, request)(*arguments)
            finally:
                if self._session.selection() != before:
                    self._save()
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
        self._session.close()
        _remove(self._name)

    def _tidy(self) -> None:
        """Clear what keepers left when they were killed along with their agents."""
        for name in client.addresses():
            try:
                agent = json.loads(files.read_bytes(f"{name}.agent") or b"")
                if identity.liveness(agent) == identity.GONE and (lock := locks.try_lock(f"{name}.agent")):
                    with lock:
                        _remove(name)
            except (OSError, ValueError, TypeError):
                continue
        try:  # noqa: SIM105
            self._saved.forget_old_sessions()
        except OSError:
            pass


def _remove(name: str) -> None:
    files.remove_file(f"{name}.sock")
    files.remove_file(f"{name}.agent")


def main() -> None:
    """Reads its opening from stdin, and closes stdout after "ready" or the reason why not."""
    try:
        keeper = Keeper(sys.argv[1], **json.load(sys.stdin))
        first = keeper.open()
    except Exception as error:
        os.write(1, str(error).encode(errors="replace"))
        return
    try:  # noqa: SIM105
        os.write(1, b"ready")
    except BrokenPipeError:
        pass  # the hook ran out of time, and the next one will find us
    os.dup2(2, 1)
    if first:
        keeper.serve()


if __name__ == "__main__":
    main()
