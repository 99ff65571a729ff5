"""Denies writes to this process and all that it starts, through Linux's Landlock."""

import ctypes
import os
import stat
import struct
import sys

from treeward.errors import TreewardError

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = 1
PATH_BENEATH = 1
PR_SET_PDEATHSIG, PR_SET_NO_NEW_PRIVS = 1, 38

WRITE_FILE = 1 << 1
CHANGE_DIRECTORY = 0b11_1111_1111 << 4  # remove, make each kind of entry, and move between directories
MAKE_DEVICE = 1 << 6 | 1 << 11
TRUNCATE = 1 << 14
IOCTL_DEVICE = 1 << 15
CONNECT_UNIX = 1 << 16
BIND_AND_CONNECT_TCP = 0b11
ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# The version of Landlock that brought each. Without the first, any file could still be emptied.
TRUNCATE_VERSION, TCP_VERSION, IOCTL_VERSION, SCOPE_VERSION, UNIX_VERSION = 3, 4, 5, 6, 9

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts")


def version() -> int:
    """The kernel's version of Landlock, or 0 if it is absent or turned off."""
    if sys.platform != "linux":
        return 0
    try:
        return _call("syscall", CREATE_RULESET, None, 0, ASK_VERSION)
    except OSError:
        return 0


def require() -> None:
    if version() < TRUNCATE_VERSION:
        raise TreewardError(
            "This system cannot deny writes to a command, so it was not run. "
            "That takes Linux 6.2 or later with Landlock enabled."
        )


def confine(writable: str) -> None:
    """From now on only the directory `writable`, terminals and the present outputs can be written."""
    require()
    known = version()
    for_files = WRITE_FILE | TRUNCATE | (IOCTL_DEVICE if known >= IOCTL_VERSION else 0)
    handled = for_files | CHANGE_DIRECTORY | (CONNECT_UNIX if known >= UNIX_VERSION else 0)
    network = BIND_AND_CONNECT_TCP if known >= TCP_VERSION else 0
    scopes = ABSTRACT_SOCKETS_AND_SIGNALS if known >= SCOPE_VERSION else 0
    attributes = struct.pack("=QQQ", handled, network, scopes)
    ruleset = _call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    try:
        _allow(ruleset, writable, handled & ~MAKE_DEVICE)
        for path in filter(os.path.exists, DEVICES):
            _allow(ruleset, path, for_files)
        for descriptor in filter(_is_output_file, (1, 2)):  # so that /dev/stdout and /dev/stderr open
            _allow(ruleset, f"/proc/self/fd/{descriptor}", for_files)
        _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def end_with_parent(signal_number: int) -> None:
    _call("prctl", PR_SET_PDEATHSIG, signal_number, 0, 0, 0)


def _is_output_file(descriptor: int) -> bool:
    try:
        # The link's own mode tells how the descriptor was opened.
        writable = os.lstat(f"/proc/self/fd/{descriptor}").st_mode & stat.S_IWUSR
        status = os.fstat(descriptor)
    except OSError:
        return False
    return bool(writable) and stat.S_ISREG(status.st_mode)


def _allow(ruleset: int, path: str, access: int) -> None:
    descriptor = os.open(path, getattr(os, "O_PATH", 0))
    try:
        _call("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", access, descriptor), 0)
    except OSError as error:
        # An output may be a memory file, which has no place in any tree and needs no rule.
        if not path.startswith("/proc/"):
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def _call(function: str, *arguments: int | bytes | None) -> int:
    converted = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
