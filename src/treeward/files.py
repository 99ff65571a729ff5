"""Path comparison and durable writes.

A filesystem may ignore case and Unicode form, as a Mac's does, and then one place has many spellings.
`as_stored` alone decides which those are. Use `real_path` for a path that is kept or used as a key, and
`same` or `within` for one that comes from a record or another process.
"""

import os
import stat
import sys

_REMEMBERED = 4096
_only_spellings: set[str] = set()  # paths that can be spelt in no other way, which on Linux is nearly all
_stored_names: dict[tuple[str, int, int], str] = {}  # by path, inode and ctime, which a rename changes


def real_path(path: str | os.PathLike[str]) -> str:
    """The absolute path with no symlink in it, in its one stored spelling."""
    return as_stored(os.path.realpath(path))


def has_symlink(path: str) -> bool:
    """Whether the absolute `path` leads to another place than it names."""
    return os.path.realpath(path) != path


def same(one: str, other: str) -> bool:
    """Whether two resolved paths are the same place. Relative paths are compared as text."""
    return one == other or (folded(one) == folded(other) and as_stored(one) == as_stored(other))


def within(path: str, directory: str) -> bool:
    """Whether `path` is `directory` or lies below it. Both must be resolved already."""
    return rest(path, directory) is not None


def rest(path: str, directory: str) -> str | None:
    """What `path` has after `directory`: "" or "/a/b". None unless it is within that directory."""
    top = directory.rstrip("/")
    if path == directory or path.startswith(top + "/"):
        return path[len(top) :]
    if top.startswith("/") and folded(path).startswith(folded(top)):
        start = "/".join(path.split("/")[: top.count("/") + 1])
        if same(start, top):
            return path[len(start) :]
    return None


def folded(name: str) -> str:
    """Equal for any two names that some filesystem takes for the same."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFD", normalize("NFD", name).casefold())


def has_other_spellings(path: str) -> bool:
    """Whether the last name of `path` also leads somewhere in another case or Unicode form."""
    directory, _, name = path.rpartition("/")
    others = {name.swapcase()}
    if not name.isascii():
        from unicodedata import normalize

        others |= {normalize("NFC", name), normalize("NFD", name), os.fsdecode(os.fsencode(name).swapcase())}
    return any(os.path.lexists(f"{directory}/{other}") for other in others if other != name)


def as_stored(path: str) -> str:
    """`path` with each name that exists spelt as its directory lists it. Symlinks stay."""
    if path in _only_spellings or not path.startswith("/"):
        return path
    if len(_only_spellings) + len(_stored_names) > _REMEMBERED:
        _only_spellings.clear()
        _stored_names.clear()
    known, names = path, []
    while known and known not in _only_spellings:
        known, _, name = known.rpartition("/")
        names.append(name)
    for name in reversed(names):
        directory, known = known, f"{known}/{name}"
        # In this order, a name that is made meanwhile cannot pass for one with a single spelling.
        if not os.path.lexists(known):
            continue
        if has_other_spellings(known):
            known = f"{directory}/{_stored_name(directory, name)}"
        elif not directory or directory in _only_spellings:
            _only_spellings.add(known)
    return known


def _stored_name(directory: str, name: str) -> str:
    try:
        status = os.lstat(path := f"{directory}/{name}")
        if (key := (path, status.st_ino, status.st_ctime_ns)) in _stored_names:
            return _stored_names[key]
        listed, wanted = os.listdir(directory or "/"), folded(name)
    except OSError:
        return name
    stored = name if name in listed else next((each for each in listed if folded(each) == wanted), name)
    _stored_names[key] = stored
    return stored


def working_directory() -> str:
    """It is "" if it has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def read_bytes(path: str) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_if_plain(path: str) -> bytes:
    """Empty unless it is a regular file that we may read. A secret manager's pipe, say, would block."""
    return (read_bytes(path) or b"") if os.path.isfile(path) and os.access(path, os.R_OK) else b""


class Draft:
    """A name beside `path` for the `with` block to write to. It replaces `path` unless the block fails."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._draft = f"{path}.tmp-{os.urandom(6).hex()}"

    def __enter__(self) -> str:
        return self._draft

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            remove_file(self._draft)
            return
        try:
            os.replace(self._draft, self._path)
        except BaseException:
            remove_file(self._draft)
            raise


def replace_file(path: str, content: bytes, mode: int = 0o644, *, synced: bool = True) -> None:
    """A reader sees the old content or the new, and nothing between. If `synced`, so does a power cut."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with Draft(path) as draft, open(os.open(draft, flags, mode), "wb") as file:
        file.write(content)
        if synced:
            file.flush()
            _flush(file.fileno())
    if synced:
        sync(os.path.dirname(path) or ".")


def link_or_copy(source: str, destination: str) -> None:
    """Raises FileExistsError if the name is taken. Where there are hard links, the file appears whole."""
    try:
        os.link(source, destination)
    except FileExistsError:
        raise
    except OSError:  # vboxsf and exFAT have none, and say so in different ways
        with open(source, "rb") as reader, open(destination, "xb", buffering=0) as writer:
            try:
                writer.write(reader.read())
                _flush(writer.fileno())
            except BaseException:
                remove_file(destination)
                raise


def sync(path: str, *, drive: bool = True) -> None:
    """Without `drive`, macOS leaves the data in the drive's cache, until a later call empties that."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _flush(descriptor) if drive else os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":
        import errno
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # as on a network volume
                raise
    os.fsync(descriptor)


def remove_file(path: str) -> None:
    try:  # noqa: SIM105 - contextlib would slow a bare `reap`
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass


def is_directory(path: str) -> bool:
    """True for a real directory, and false for a symlink to one."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def is_empty(path: str) -> bool:
    """Whether it is a regular file with nothing in it, as a power cut leaves one that was being written."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return stat.S_ISREG(found.st_mode) and not found.st_size


def names_in(directory: str) -> list[str]:
    """The directory's entries, or none if it does not exist."""
    try:
        return os.listdir(directory)
    except (FileNotFoundError, NotADirectoryError):
        return []


def clone(source: str, destination: str) -> bool:
    """Make a new file that shares the source's blocks. If the filesystem cannot, the caller must copy."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(destination), 0) == 0)
    else:  # noqa: RET505 - mypy skips other platforms' branches only in this form
        import fcntl

        ficlone = 0x40049409
        # Private from the start, since the source may be a secret and its mode is copied last.
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(source, "rb") as reader, open(os.open(destination, flags, 0o600), "wb") as writer:
            try:
                fcntl.ioctl(writer, ficlone, reader.fileno())
            except OSError:
                return False
        return True
