"""What macOS knows and psutil does not tell. An agent's sandbox may deny either, which gives ""."""

import ctypes

_libc = ctypes.CDLL(None, use_errno=True)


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
