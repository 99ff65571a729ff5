"""The write lock of a worktree, or of one file or folder outside git. A folder's path ends in a slash.

The lock is on the directory itself, so there is no lock file to find, clean up or lose, and every user and
container meets the same lock. A directory accepts only shared byte-range locks, so a writer locks one byte
and then asks the kernel whether anybody else has locked it too. These are open-file-description locks, which
can be inspected without being taken, unlike flock.
"""

import errno
import fcntl
import os
import struct
import sys
import time
from enum import StrEnum
from zlib import crc32

from treeward import files, text
from treeward.errors import TreewardError
from treeward.interop import pi_session_mode
from treeward.vcs import layout

# Each lock has a band of offsets. A writer locks the band's first byte, then the byte at its pid.
_BAND = 1 << 32
_SPARE_BYTE = (1 + (1 << 30)) * _BAND  # past the last band
# Each kind of mark has a range of its own, further on. An offset there tells the owner's name and pid.
_PIDS = 1 << 22
_MARKS = _PIDS << 32
GRANTED, GRANT_BELOW, KEEPER = (_SPARE_BYTE + number * _MARKS for number in (1, 2, 3))
# How a kernel or filesystem says that it has no such locks. ENOLCK is left out because it can be temporary.
_NO_SUCH_LOCKS = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)

if sys.platform == "darwin":
    _SET, _GET, _LAYOUT, _FIELDS = 90, 92, "qqihh", ("start", "length", "pid", "kind", "whence")
else:
    _SET, _GET, _LAYOUT, _FIELDS = 37, 36, "hhqqi0q", ("kind", "whence", "start", "length", "pid")


class State(StrEnum):
    HELD = "held"
    FREE = "free"
    UNAVAILABLE = "unavailable"


HELD, FREE, UNAVAILABLE = State.HELD, State.FREE, State.UNAVAILABLE


class Observation:
    """Whether a worktree has a writer. `holder` describes it, or is ""; `pid` is its agent's, or 0.

    `label` is what the writer passed to `WriterLock`. `supported` is false where the lock cannot work at all.
    """

    def __init__(
        self, root: str, state: State, holder: str = "", pid: int = 0, label: str = "", supported: bool = True
    ) -> None:
        self.root, self.state, self.supported = root, state, supported
        self.holder, self.pid, self.label = holder, pid, label

    def __repr__(self) -> str:
        return f"Observation({self.root!r}, {self.state.value!r}, {self.holder!r})"


class Unsupported(OSError):
    """The kernel or the filesystem has no locks of this kind."""

    def __str__(self) -> str:
        return f"this kernel or filesystem has no open-file-description locks ({self.strerror})"


class Contended(TreewardError):
    """Somebody else holds a write lock."""

    def __init__(self, seen: Observation) -> None:
        self.path, self.label = seen.root, seen.label
        holder = text.printable(seen.holder or "another writer")
        super().__init__(f"{text.short_path(self.path)} is held by {holder}")


class WriterLock:
    """Held until `release`, or the death of this process. Programs that it starts do not inherit it."""

    def __init__(self, path: str, label: str, pid: int, *, file: bool = False) -> None:
        """Take the lock of the canonical `path` for the agent `pid`. Raises Contended or OSError."""
        self._directory, self._band = _place(path, file)
        self._descriptor = os.open(self._directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not _claim(self._descriptor, self._band):
                raise Contended(_inspect(path, self._descriptor, self._band))
            self._note = _note_path(self._descriptor, self._band)
            _write_note(self._note, f"{pid}\n{label}")
            _control(self._descriptor, _SET, fcntl.F_RDLCK, self._band + pid)
        except BaseException:
            os.close(self._descriptor)
            raise

    def intact(self) -> bool:
        """False once the path no longer leads to the directory that was locked."""
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self._directory))
        except OSError:
            return False

    def release(self) -> None:
        if self._descriptor < 0:
            return
        try:
            files.remove_file(self._note)
        finally:
            # A child between fork and exec shares the descriptor, so closing alone may not unlock.
            _control(self._descriptor, _SET, fcntl.F_UNLCK, self._band, _BAND)
            os.close(self._descriptor)
            self._descriptor = -1


class Mark:
    """A sign on a directory that lasts as a write lock does. Any number of owners can leave one."""

    def __init__(self, directory: str, kind: int, name: str, pid: int) -> None:
        self._offset = _first_offset(kind, name) + pid
        self._descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            _control(self._descriptor, _SET, fcntl.F_RDLCK, self._offset)
        except BaseException:
            os.close(self._descriptor)
            raise

    def other_owner(self, kind: int, name: str, pid: int) -> int:
        """The pid in a mark of that kind on the same directory, unless it has this name and pid. Else 0."""
        own = _first_offset(kind, name) + pid
        ranges = ((kind - 1, own - kind + 1), (own + 1, kind + _MARKS - own - 1))
        found = next(filter(None, (_marked(self._descriptor, *each) for each in ranges)), kind)
        return (found - kind) % _PIDS

    def release(self) -> None:
        _control(self._descriptor, _SET, fcntl.F_UNLCK, self._offset)
        os.close(self._descriptor)


def marked_by(directory: str, kind: int, name: str) -> int:
    """The pid in a mark of that kind and name, or 0."""
    first, descriptor = _first_offset(kind, name), os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return (_marked(descriptor, first, _PIDS) or first) - first
    finally:
        os.close(descriptor)


def _first_offset(kind: int, name: str) -> int:
    return kind + crc32(name.encode(errors="surrogatepass")) * _PIDS


def observe(root: str, *, file: bool = False) -> Observation:
    """The writer of the canonical worktree `root`. Takes no lock, creates nothing, starts no process."""
    directory, band = _place(root, file)
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            seen = _inspect(root, descriptor, band)
        except Unsupported:
            seen = Observation(root, UNAVAILABLE, supported=False)
        finally:
            os.close(descriptor)
        # pi-session-mode uses another kind of lock, which may work where ours does not.
        if seen.state != HELD and (holder := pi_session_mode.holder(root, file=file)):
            return Observation(root, HELD, holder)
    except (FileNotFoundError, NotADirectoryError):
        return Observation(root, FREE)
    except OSError:
        return Observation(root, UNAVAILABLE)
    return seen


def probe(directory: str) -> None:
    """Raise OSError unless the lock works there. It disturbs no writer, and creates nothing."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _marked(descriptor, _SPARE_BYTE, 1)
        _control(descriptor, _SET, fcntl.F_RDLCK, _SPARE_BYTE)
    finally:
        os.close(descriptor)


def who_writes(path: str | os.PathLike[str] = ".") -> Observation:
    """The writer of the worktree that contains `path`: `.state` is "held", "free" or "unavailable"."""
    root = layout.root_of(files.real_path(path))
    if root is None:
        raise TreewardError(f"{text.short_path(os.path.abspath(path))} is not inside a worktree")
    return observe(root)


def state_directory() -> str:
    """Where the guard keeps its notes. No variable but HOME moves it."""
    return os.path.expanduser("~/.treeward/guard")


def _place(path: str, file: bool) -> tuple[str, int]:
    """The directory to lock, and the band. A file is locked through its directory, as it may be replaced."""
    if not file:
        return path, 0
    directory, name = os.path.split(path)
    # The file may not exist yet, so its directory has to tell whether spelling counts here.
    loose = sys.platform == "darwin" or files.has_other_spellings(directory)
    checksum = crc32(os.fsencode(files.folded(name) if loose else name))
    return directory, (1 + (checksum >> 2)) * _BAND


def _claim(descriptor: int, band: int) -> bool:
    for _ in range(50):
        if _marked(descriptor, band + 1, _BAND - 1) is not None:
            return False
        _control(descriptor, _SET, fcntl.F_RDLCK, band)
        if _marked(descriptor, band, 1) is None:
            return True
        # Two claimants saw each other. Both step back, for different lengths of time.
        _control(descriptor, _SET, fcntl.F_UNLCK, band)
        time.sleep(os.urandom(1)[0] / 25_000)
    return False


def _inspect(path: str, descriptor: int, band: int) -> Observation:
    offset = _marked(descriptor, band + 1, _BAND - 1)
    if offset is None:
        return Observation(path, FREE)
    pid = offset - band
    try:
        note = os.fsdecode(files.read_bytes(_note_path(descriptor, band)) or b"")
    except OSError:
        note = ""
    noted, _, label = note.partition("\n")
    if noted != str(pid):
        label = "an agent"  # it runs with another home directory, and left its note there
    return Observation(path, HELD, f"{label} (pid {pid})", pid, label)


def _note_path(descriptor: int, band: int) -> str:
    status = os.fstat(descriptor)
    return f"{state_directory()}/holders/{status.st_dev}-{status.st_ino}-{band // _BAND}"


def _write_note(path: str, note: str) -> None:
    os.makedirs(state_directory(), 0o700, exist_ok=True)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(os.fsencode(note))


def _marked(descriptor: int, start: int, length: int) -> int | None:
    """An offset in the range that somebody else has locked, if there is one."""
    found = _control(descriptor, _GET, fcntl.F_WRLCK, start, length)
    return None if found["kind"] == fcntl.F_UNLCK else found["start"]


def _control(descriptor: int, command: int, kind: int, start: int, length: int = 1) -> dict[str, int]:
    values = {"kind": kind, "whence": os.SEEK_SET, "start": start, "length": length, "pid": 0}
    try:
        answer = fcntl.fcntl(descriptor, command, struct.pack(_LAYOUT, *(values[name] for name in _FIELDS)))
    except OSError as error:
        if error.errno in _NO_SUCH_LOCKS:
            raise Unsupported(error.errno, error.strerror) from None
        raise
    return dict(zip(_FIELDS, struct.unpack(_LAYOUT, answer), strict=True))
