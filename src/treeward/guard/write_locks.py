"""A session's write locks. Each pairs our lock on a path with pi-session-mode's."""

from collections.abc import Iterable
from typing import NamedTuple

from treeward import text, writers
from treeward.errors import TreewardError
from treeward.interop import pi_session_mode

MAX_WRITE_LOCKS = 32


class Writer(NamedTuple):
    """The agent on whose behalf a write lock is taken."""

    host: str
    session_id: str
    pid: int

    def label(self) -> str:
        return f"{self.host} session {self.session_id}" if self.session_id else self.host

    @staticmethod
    def session_in(label: str) -> str:
        """The session id that `label` stored with a lock, or ""."""
        return label.partition(" session ")[2]


class WriteLock:
    """The right to write one canonical worktree or file. Making one raises Contended if it is held."""

    def __init__(self, path: str, writer: Writer, *, file: bool = False) -> None:
        self.file = file
        try:
            self._ours = writers.WriterLock(path, writer.label(), writer.pid, file=file)
        except OSError as error:
            raise TreewardError(f"cannot lock {text.short_path(path)}: {error}") from None
        self._theirs = None
        try:
            self._theirs = pi_session_mode.take(path, writer.session_id, writer.pid, file=file)
        except OSError:
            return  # if that lock cannot be made, pi-session-mode cannot be holding it either
        if self._theirs is None:
            self._ours.release()
            raise writers.Contended(writers.observe(path, file=file))

    def intact(self) -> bool:
        return self._ours.intact()

    def release(self) -> None:
        # Ours goes last, so that whoever wins ours finds theirs free.
        if self._theirs:
            self._theirs.release()
        self._ours.release()

    def __enter__(self) -> "WriteLock":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


class WriteLocks:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._held: dict[str, WriteLock] = {}

    def paths(self, *, file: bool) -> list[str]:
        return sorted(path for path, lock in self._held.items() if lock.file == file)

    def add(self, roots: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        """Take all of these or none of them. What was held before stays held."""
        wanted = dict.fromkeys(roots, False) | dict.fromkeys(files, True)
        for file, noun in ((False, "worktrees"), (True, "files")):
            asked = [path for path in wanted if wanted[path] == file]
            if len({*self.paths(file=file), *asked}) > MAX_WRITE_LOCKS:
                raise TreewardError(f"a session can hold at most {MAX_WRITE_LOCKS} {noun}")
        taken: dict[str, WriteLock] = {}
        try:
            for path in sorted(wanted.keys() - self._held.keys()):
                taken[path] = WriteLock(path, self._writer, file=wanted[path])
        except BaseException:
            for lock in taken.values():
                lock.release()
            raise
        self._held |= taken

    def broken(self) -> list[str]:
        return [path for path, lock in self._held.items() if not lock.intact()]

    def release(self, paths: Iterable[str] | None = None) -> None:
        for path in list(self._held if paths is None else paths):
            if lock := self._held.pop(path, None):
                lock.release()
