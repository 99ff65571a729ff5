"""Runs a command under a seccomp filter: seccomp.py ERRNO CALL,CALL COMMAND..."""

import ctypes
import errno
import os
import struct
import sys

_EVERYWHERE = {"pidfd_send_signal": 424, "pidfd_open": 434}
NUMBERS = {
    "x86_64": {**_EVERYWHERE, "link": 86, "linkat": 265, "symlink": 88, "symlinkat": 266},
    "aarch64": {**_EVERYWHERE, "link": 37, "linkat": 37, "symlink": 36, "symlinkat": 36},
}
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_FAIL, _ALLOW = 0x50000, 0x7FFF0000
_SET_SECCOMP, _FILTER, _NO_NEW_PRIVILEGES = 22, 2, 38


def refuse(error, calls):
    steps = [(_LOAD, 0, 0, 0)]
    for call in calls:
        steps += [(_IF_EQUAL, 0, 1, NUMBERS[os.uname().machine][call]), (_RETURN, 0, 0, _FAIL | error)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
    assert prctl(_NO_NEW_PRIVILEGES, ctypes.c_ulong(1), zero, zero, zero) == 0
    assert prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER), program, zero, zero) == 0


if __name__ == "__main__":
    refuse(getattr(errno, sys.argv[1]), sys.argv[2].split(","))
    os.execvp(sys.argv[3], sys.argv[3:])
