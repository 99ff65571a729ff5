"""The index's regular files, with what git last saw of each."""

import os
import re
import struct
import time
from typing import NamedTuple

from treeward import files
from treeward.vcs.git.state.tree import Tree

# Only `ls-files --debug` shows an entry's times and size, in every kind of index. git may change its format.
_LISTED = (
    rb"100(\d{3}) (\w+) 0\t([^\0]*)\0"  # mode, blob and path
    rb"  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n[^\n]*\n[^\n]*\n  size: (\d+)\t"
)
_STAT = struct.Struct(">IIII8xI8xI")  # ctime and mtime, each with its nanoseconds, then mode and size
_EXTENDED, _LENGTH = 0x4000, 0xFFF


class Entry(NamedTuple):
    executable: bool
    blob: str
    changed_ns: int
    modified_ns: int
    size: int

    def vouches_for(self, status: os.stat_result) -> bool:
        """Whether the file is as git saw it. Some builds of git keep no nanoseconds."""
        seen = status.st_mtime_ns if self.modified_ns % 10**9 else status.st_mtime_ns // 10**9 * 10**9
        # git blanks the size of a file that was written in the same second as the index, and now differs.
        return self.modified_ns == seen and self.size in (0, status.st_size % 2**32)


def changed_since(tree: Tree, second: int, id_length: int) -> dict[str, Entry]:
    """Those whose inodes changed in that second or later. `id_length` is that of a commit's id."""
    index = files.read_bytes(f"{tree.git_dir}/index") or b""
    split = any(name.startswith("sharedindex.") for name in files.names_in(tree.git_dir))
    # Having git list 50,000 entries would cost as much as the rest of a return.
    if index[:8] in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3") and not split and 0 < second <= time.time():
        return _search(index, second, id_length // 2)
    return listed(tree, second)


def listed(tree: Tree, second: int = 0) -> dict[str, Entry]:
    """As git lists them: all, or those whose inodes changed in that second or later."""
    listing, found = tree.git.run("ls-files", "-z", "--stage", "--debug", "--sparse"), {}
    for mode, blob, path, ctime, ctime_ns, mtime, mtime_ns, size in re.findall(_LISTED, listing):
        if int(ctime) >= second:
            changed, modified = int(ctime) * 10**9 + int(ctime_ns), int(mtime) * 10**9 + int(mtime_ns)
            found[os.fsdecode(path)] = Entry(mode == b"755", blob.decode(), changed, modified, int(size))
    return found


def _search(index: bytes, second: int, id_size: int) -> dict[str, Entry]:
    """An entry begins with its ctime, and has its mode 24 bytes further on."""
    first, found = second.to_bytes(4), {}
    later = [
        re.escape(first[:at]) + b"[\\x%02x-\\xff]" % (first[at] + (at < 3)) + b"." * (3 - at)
        for at in range(4)
        if first[at] < 255 or at == 3
    ]
    for match in re.finditer(b"\x81[\xa4\xed](?<=(?:%b).{20}\0\0..)" % b"|".join(later), index, re.DOTALL):
        start = match.end() - 28
        name = start + _STAT.size + id_size + 2
        flags = int.from_bytes(index[name - 2 : name])
        name += 2 if flags & _EXTENDED else 0
        path = index[name : index.find(b"\0", name)]
        if path and flags & ~_EXTENDED & 0x7FFF == min(len(path), _LENGTH):  # else it only looked like one
            ctime, ctime_ns, mtime, mtime_ns, mode, size = _STAT.unpack_from(index, start)
            blob = index[start + _STAT.size : start + _STAT.size + id_size].hex()
            changed, modified = ctime * 10**9 + ctime_ns, mtime * 10**9 + mtime_ns
            found[os.fsdecode(path)] = Entry(bool(mode & 0o100), blob, changed, modified, size)
    return found
