"""Copying installed packages between checkouts: many small files, a few of which name their checkout."""

import json
import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from treeward import files, threads

Entry = tuple[str, os.stat_result]
_TIED_TO_A_PLACE = ("pyvenv.cfg", "conda-meta", ".git")
_CHUNK = 1 << 20


class Unfit(Exception):
    """The files would not do in another checkout. Its argument is the first that shows it."""


def naming(root: str, entries: Sequence[Entry]) -> list[str]:
    """The links and text files that have the path of their checkout, `root`, in them. Raises Unfit."""
    plain = os.fsencode(root)
    escaped = {os.fsencode(each) for each in (quote(plain), json.dumps(root)[1:-1])} - {plain}
    found, links = [], Counter(status.st_ino for _, status in entries)
    for path, status in entries:
        place = f"{root}/{path}"
        if path.rpartition("/")[2] in _TIED_TO_A_PLACE:
            raise Unfit(path)
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(place)
            inside = files.within(os.path.normpath(os.path.join(os.path.dirname(place), target)), root)
            if not (inside or os.path.isabs(target)):  # another checkout has other neighbours
                raise Unfit(path)
            found += [path] if inside and os.path.isabs(target) else []
        elif stat.S_ISREG(status.st_mode):
            # pnpm links to the files of a local package, so that an edit there shows at once.
            if status.st_nlink > links[status.st_ino] or any(_contains(place, each) for each in escaped):
                raise Unfit(path)
            if _contains(place, plain):
                if _contains(place, b"\0"):  # a binary file's offsets would no longer hold
                    raise Unfit(path)
                found.append(path)
        elif not stat.S_ISDIR(status.st_mode):
            raise Unfit(path)
    return found


def _contains(path: str, needle: bytes) -> bool:
    with open(path, "rb", buffering=0) as file:
        tail = b""
        while chunk := file.read(_CHUNK):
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


def copy(source: str, destination: str, entries: Sequence[Entry]) -> None:
    """Each file is cloned or copied, and never linked. A folder must come before what is in it."""
    folders: defaultdict[str, list[Entry]] = defaultdict(list)
    modes: dict[str, int] = {}
    for path, status in entries:
        parent = path.rpartition("/")[0]
        if parent not in modes:
            os.makedirs(f"{destination}/{parent}", exist_ok=True)
        if stat.S_ISDIR(status.st_mode):
            modes[path] = stat.S_IMODE(status.st_mode)
            os.mkdir(f"{destination}/{path}", 0o700)
        else:
            folders[parent].append((path, status))
    first = next((path for path, status in entries if stat.S_ISREG(status.st_mode)), None)
    clones = first is not None and files.clone(f"{source}/{first}", f"{destination}/{first}")
    if first is not None:
        files.remove_file(f"{destination}/{first}")

    def copy_folder(inner: list[Entry]) -> None:
        for path, status in inner:
            _copy_one(f"{source}/{path}", f"{destination}/{path}", status, clones=clones)

    # By folder, since the kernel makes one file at a time in each.
    threads.each(copy_folder, list(folders.values()), min(os.cpu_count() or 2, 4))
    for path in reversed(modes):
        os.chmod(f"{destination}/{path}", modes[path])


def _copy_one(old: str, new: str, status: os.stat_result, *, clones: bool) -> None:
    mode, times = stat.S_IMODE(status.st_mode), (status.st_atime_ns, status.st_mtime_ns)
    if stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(old), new)
        return
    if clones and files.clone(old, new):
        os.chmod(new, mode)
        os.utime(new, ns=times)
        return
    # With descriptors, since a file object costs as much as copying a small file does.
    reader = os.open(old, os.O_RDONLY)
    try:
        writer = os.open(new, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            _pass_on(reader, writer, status.st_size)
            os.fchmod(writer, mode)
            os.utime(writer, ns=times)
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
