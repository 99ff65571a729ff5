"""Durable writes and path comparison."""

import os
import stat
import sys


def within(path: str, directory: str) -> bool:
    """Whether `path` is `directory` or lies below it. Both must be resolved already."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def read_bytes(path: str) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def replace_file(path: str, content: bytes, mode: int = 0o644) -> None:
    """Write so that a reader, or a crash, sees the old content or the new and nothing between."""
    temporary = f"{path}.tmp-{os.urandom(6).hex()}"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        remove_file(temporary)
        raise
    sync(os.path.dirname(path) or ".")


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
