"""What macOS knows and psutil does not tell. An id that an agent's sandbox denies is ""."""

import ctypes
import os
import struct
from functools import cache

from treeward.errors import ProcessUnknown

_libc = ctypes.CDLL(None, use_errno=True)
_PIPE_INFO = 6
_PIPE_HANDLES = struct.Struct("160xQQ8x")  # in a pipe_fdinfo: this end's, and the other's


def machine() -> str:
    """The hardware's UUID. The host name would not do, since it follows the network."""
    uuid = ctypes.create_string_buffer(16)
    five_seconds = (ctypes.c_long * 2)(5, 0)
    if _libc.gethostuuid(uuid, five_seconds):
        return ""
    return uuid.raw.hex()


def boot() -> str:
    value = ctypes.create_string_buffer(64)
    length = ctypes.c_size_t(len(value))
    if _libc.sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(length), None, ctypes.c_size_t(0)):
        return ""
    return value.value.decode()


def pipe(pid: int, descriptor: int) -> str | None:
    if not _names_pipes():
        raise ProcessUnknown("this system does not name pipes")
    return _pipe_name(pid, descriptor)


@cache
def _names_pipes() -> bool:
    """A wrong name would cost the caller its pipeline, so the call is first tried on pipes of our own."""
    ends = [*os.pipe(), *os.pipe()]
    names = [_pipe_name(os.getpid(), end) for end in ends]
    for end in ends:
        os.close(end)
    return None not in names and names[0] == names[1] != names[2] == names[3]


def _pipe_name(pid: int, descriptor: int) -> str | None:
    answer = ctypes.create_string_buffer(_PIPE_HANDLES.size)
    if _libc.proc_pidfdinfo(pid, descriptor, _PIPE_INFO, answer, len(answer)) != len(answer):
        return None
    return f"pipe:{sorted(_PIPE_HANDLES.unpack(answer.raw))}"
