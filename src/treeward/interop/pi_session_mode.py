"""pi-session-mode's locks. A writer takes these as well as its own, so that the two exclude each other."""

import contextlib
import fcntl
import json
import os
import struct
import sys
import time

from treeward import files, locks


def take(path: str, session_id: str, agent_pid: int, *, file: bool = False) -> locks.Lock | None:
    """Lock the canonical `path`, or return None if it is held. Raises OSError if it cannot be made."""
    directory = _directory()
    os.makedirs(directory, 0o700, exist_ok=True)
    if not files.is_directory(directory) or os.lstat(directory).st_uid != os.getuid():
        raise PermissionError(f"{directory} is not a directory of this user's")
    os.chmod(directory, 0o700)
    stem = _stem(path, file)
    lock = locks.try_lock(f"{stem}.lock")
    if lock:
        metadata = {
            "file" if file else "root": path,
            "pid": os.getpid(),
            "parentPid": agent_pid,
            "sessionId": session_id,
            "startedAt": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime()),
        }
        with contextlib.suppress(OSError):  # the lock holds without its description
            files.replace_file(f"{stem}.json", json.dumps(metadata).encode(), 0o600)
    return lock


def holder(path: str, *, file: bool = False) -> str:
    """Who holds the lock for `path`, or "". Takes no lock. Raises OSError if that cannot be told."""
    directory = _directory()
    if not os.access(directory, os.X_OK):
        return ""
    stem = _stem(path, file)
    if not os.path.exists(f"{stem}.lock") or not _locked(f"{stem}.lock"):
        return ""
    try:
        metadata = json.loads(files.read_bytes(f"{stem}.json") or b"")
        return f"Pi session {str(metadata['sessionId'])[:64]} (pid {int(metadata['parentPid'])})"
    except (ValueError, LookupError, TypeError):
        return "pi-session-mode"


def recorded() -> list[tuple[str, bool]]:
    """Each path that has been locked, held or not, and whether it is a file's."""
    directory, found = _directory(), []
    for name in files.names_in(directory):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            file = name.startswith("file-")
            path = json.loads(files.read_bytes(f"{directory}/{name}") or b"")["file" if file else "root"]
            if f"{_stem(path, file)}.json" == f"{directory}/{name}":
                found.append((path, file))
    return sorted(found)


def _directory() -> str:
    names = ("XDG_RUNTIME_DIR", "TMPDIR", "TMP", "TEMP")  # the last three are Node's order
    base = next(filter(None, map(os.environ.get, names)), "/tmp")
    return os.path.join(base, f"pi-session-guard-{os.getuid()}")


def _stem(path: str, file: bool) -> str:
    # hashlib loads OpenSSL, which would add a third to a keeper's memory.
    try:
        sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
    except ImportError:
        sha256 = __import__("hashlib").sha256
    kind = "" if not file else "dir-" if path.endswith("/") else "file-"
    return f"{_directory()}/{kind}{sha256(os.fsencode(os.path.normpath(path))).hexdigest()}"


if sys.platform == "linux":

    def _locked(lock_path: str) -> bool:
        if not os.path.exists("/proc/locks"):  # /proc is mounted with subset=pid
            return locks.is_held(lock_path)
        # Match the inode alone: on btrfs and overlayfs, stat and /proc/locks disagree about the device.
        inode = b":%d" % os.stat(lock_path).st_ino
        with open("/proc/locks", "rb") as table:
            rows = [row for row in map(bytes.split, table) if row[1] == b"FLOCK" and row[5].endswith(inode)]
        return any(_has_open(int(row[4]), lock_path) for row in rows)

    def _has_open(pid: int, path: str) -> bool:
        try:
            links = [f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")]
        except FileNotFoundError:
            return True  # the locker has exited, and a child of it keeps the lock
        except PermissionError:
            return False  # another user's lock, on another device
        return files.real_path(path) in map(files.real_path, links)

else:

    def _locked(lock_path: str) -> bool:
        # BSD kernels keep flock and fcntl locks in one table.
        with open(lock_path, "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack("qqihh", 0, 0, 0, fcntl.F_WRLCK, 0))
        return bool(struct.unpack("qqihh", answer)[3] != fcntl.F_UNLCK)
