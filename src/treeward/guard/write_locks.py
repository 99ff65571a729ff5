"""A session's write locks. Each pairs our lock on a path with pi-session-mode's."""

import os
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


class Grant(WriteLock):
    """The lock of a granted file or folder. It also keeps other sessions' grants from overlapping it.

    It marks each directory above, and a folder marks itself. Of two grants that overlap, the later one
    finds the other's mark.
    """

    def __init__(self, path: str, writer: Writer) -> None:
        super().__init__(path, writer, file=True)
        self._marks: list[writers.Mark] = []
        try:
            directory = os.path.dirname(path)
            if path.endswith("/"):
                self._mark(directory, writer, writers.GRANTED, unless=writers.GRANT_BELOW)
            while directory != "/":
                self._mark(directory, writer, writers.GRANT_BELOW, unless=writers.GRANTED)
                directory = os.path.dirname(directory)
        except BaseException:
            self.release()
            raise

    def _mark(self, directory: str, writer: Writer, kind: int, unless: int) -> None:
        try:
            self._marks.append(mark := writers.Mark(directory, kind, writer.label(), writer.pid))
        except (PermissionError, writers.Unsupported):
            return  # nobody can be granted this directory either
        if pid := mark.other_owner(unless, writer.label(), writer.pid):
            seen = writers.observe(f"{directory}/", file=True)
            if unless == writers.GRANT_BELOW:
                holder = f"an agent (pid {pid}) that was granted something in it"
                seen = writers.Observation(seen.root, writers.HELD, holder, pid)
            raise writers.Contended(seen)

    def release(self) -> None:
        while self._marks:
            self._marks.pop().release()
        super().release()


class WriteLocks:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._held: dict[str, WriteLock] = {}

    def paths(self, *, file: bool) -> list[str]:
        return sorted(path for path, lock in self._held.items() if lock.file == file)

    def add(self, roots: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        """Take all of these or none of them. What was held before stays held."""
        wanted = dict.fromkeys(roots, False) | dict.fromkeys(files, True)
        for file, noun in ((False, "worktrees"), (True, "files and folders")):
            asked = [path for path in wanted if wanted[path] == file]
            if len({*self.paths(file=file), *asked}) > MAX_WRITE_LOCKS:
                raise TreewardError(f"a session can hold at most {MAX_WRITE_LOCKS} {noun}")
        taken: dict[str, WriteLock] = {}
        try:
            for path in sorted(wanted.keys() - self._held.keys()):
                taken[path] = (Grant if wanted[path] else WriteLock)(path, self._writer)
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
