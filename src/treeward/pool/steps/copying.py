"""Copying installed packages between checkouts: many small files, a few of which name their checkout."""

import json
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import quote

from treeward import files
from treeward.pool.steps import digests, walking
from treeward.vcs import trees

Entry = tuple[str, os.stat_result]
_TIED_TO_A_PLACE = ("pyvenv.cfg", "conda-meta", ".git")
_CHUNK = 1 << 20


class Unfit(Exception):
    """The files would not do in another checkout. Its argument is the first that shows it."""


def naming(root: str, entries: Sequence[Entry]) -> list[str]:
    """The links and text files that have the path of their checkout, `root`, in them. Raises Unfit."""
    plain = os.fsencode(root)
    escaped = {os.fsencode(each) for each in (quote(plain), json.dumps(root)[1:-1])} - {plain}
    links = Counter(status.st_ino for _, status in entries)

    def names_it(entry: Entry) -> bool | None:
        """None if it is unfit."""
        (path, status), place = entry, f"{root}/{entry[0]}"
        if path.rpartition("/")[2] in _TIED_TO_A_PLACE:
            return None
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(place)
            inside = files.within(os.path.normpath(os.path.join(os.path.dirname(place), target)), root)
            if os.path.isabs(target):
                return inside
            return False if inside else None  # another checkout has other neighbours
        if not stat.S_ISREG(status.st_mode):
            return False if stat.S_ISDIR(status.st_mode) else None
        # pnpm links to the files of a local package, so that an edit there shows at once.
        if status.st_nlink > links[status.st_ino] or any(_contains(place, each) for each in escaped):
            return None
        if not _contains(place, plain):
            return False
        return None if _contains(place, b"\0") else True  # a binary file's offsets would no longer hold

    verdicts = walking.spread(names_it, entries)
    if None in verdicts:
        raise Unfit(entries[verdicts.index(None)][0])
    return [path for (path, _), verdict in zip(entries, verdicts, strict=True) if verdict]


def _contains(path: str, needle: bytes) -> bool:
    with _opened(path, os.O_RDONLY) as file:
        tail = b""
        while chunk := os.read(file, _CHUNK):
            if needle in tail + chunk:
                return True
            tail = chunk[-len(needle) :]
    return False


def rename_checkout(place: str, old: str, new: str) -> None:
    """Have a link or a text file name the checkout `new` in place of `old`."""
    pattern, name = re.compile(re.escape(os.fsencode(old)) + rb"(?![\w-])"), os.fsencode(new)
    if os.path.islink(place):
        target = pattern.sub(lambda _: name, os.fsencode(os.readlink(place)))
        os.unlink(place)
        os.symlink(target, place)
        return
    mode, content = stat.S_IMODE(os.lstat(place).st_mode), files.read_bytes(place) or b""
    files.replace_file(place, pattern.sub(lambda _: name, content), synced=False)
    os.chmod(place, mode)


class Copied(NamedTuple):
    digest: str  # what `digests.of_copy` gives for the source
    listing: digests.Listing  # of the new files


def copy(source: str, destination: str, paths: Sequence[str]) -> Copied:
    """Each file is cloned or copied, and never linked. Bytecode names its checkout, and is left out."""
    copier, top = _Copier(source, destination), []
    for entry in trees.starts(source, paths):
        folder = entry[0].rpartition("/")[0]
        os.makedirs(f"{destination}/{folder}", exist_ok=True)
        top += copier.make(folder, [entry])

    def visit(folder: str) -> list[tuple[str, str, str, int]]:
        inner = trees.entries(source, folder)
        return copier.make(folder, [entry for entry in inner if not digests.is_bytecode(entry[0])])

    rows = walking.through(top, visit, is_slow=True)
    for path, _, _, mode in reversed(rows):
        if mode:
            os.chmod(f"{destination}/{path}", stat.S_IMODE(mode))
    return Copied(digests.of_text(row[2] for row in rows), {row[0]: row[1] for row in rows})


class _Copier:
    """Through a folder's descriptor, the kernel need not follow the whole path for each file."""

    def __init__(self, source: str, destination: str) -> None:
        self._source, self._destination = source, destination
        self._clones = True  # until one fails

    def make(self, folder: str, entries: Sequence[Entry]) -> list[tuple[str, str, str, int]]:
        """Gives each path, its copy's state, what it was copied from, and any mode that must come last."""
        rows = []
        with _opened(f"{self._source}/{folder}") as old, _opened(f"{self._destination}/{folder}") as new:
            for path, status in entries:
                name, mode = path.rpartition("/")[2], status.st_mode
                if stat.S_ISDIR(mode):
                    os.mkdir(name, mode & 0o777 | stat.S_IRWXU, dir_fd=new)
                elif stat.S_ISLNK(mode):
                    os.symlink(os.readlink(name, dir_fd=old), name, dir_fd=new)
                elif not stat.S_ISREG(mode):  # opening a pipe would block
                    raise OSError(f"{path} is not a file")
                elif not self._clone(path, status):
                    _copy_file(name, old, new, status)
                made = os.lstat(name, dir_fd=new)
                if stat.S_ISREG(mode) and made.st_mode != mode:
                    os.chmod(name, stat.S_IMODE(mode), dir_fd=new)
                    made = os.lstat(name, dir_fd=new)
                later = mode if stat.S_ISDIR(mode) and made.st_mode != mode else 0
                rows.append((path, digests.state(made), digests.as_copied(path, status), later))
        return rows

    def _clone(self, path: str, status: os.stat_result) -> bool:
        if self._clones and files.clone(f"{self._source}/{path}", f"{self._destination}/{path}"):
            os.utime(f"{self._destination}/{path}", ns=(status.st_atime_ns, status.st_mtime_ns))
            return True
        self._clones = False
        return False


@contextmanager
def _opened(path: str, flags: int = os.O_RDONLY | os.O_DIRECTORY) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _copy_file(name: str, old: int, new: int, status: os.stat_result) -> None:
    # With descriptors, since a file object costs as much as copying a small file does.
    reader = os.open(name, os.O_RDONLY, dir_fd=old)
    try:
        writer = os.open(name, os.O_WRONLY | os.O_CREAT, status.st_mode & 0o777, dir_fd=new)
        try:
            _pass_on(reader, writer, status.st_size)
            os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def _pass_on(reader: int, writer: int, size: int) -> None:
    done = 0
    while done < size:
        if not (chunk := os.pread(reader, min(size - done, _CHUNK), done)):
            raise OSError("a file has shrunk while it was being copied")
        done += os.write(writer, chunk)
