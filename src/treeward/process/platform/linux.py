"""The process table, read from /proc. `table` states the contract."""

import _signal  # type: ignore[import-not-found]  # `signal` imports enum, which would slow a bare `reap`
import os
import stat
import sys
import time

from treeward import files
from treeward.errors import ProcessUnknown
from treeward.process.entry import Process

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_TCP_LISTEN, _UNIX_LISTEN = b"0A", b"00010000"


def place() -> tuple[str, str, str]:
    _require_own_proc()
    # Container images share a machine id, so the host name counts too.
    machine = f"{(files.read_bytes('/etc/machine-id') or b'').decode().strip()}@{os.uname().nodename}"
    try:
        boot = _read("/proc/sys/kernel/random/boot_id").decode().strip()
    except (PermissionError, FileNotFoundError):  # a sandbox, or a /proc that is mounted with subset=pid
        boot = ""
    # A time namespace shifts the start ticks that its members read.
    links = ("/proc/self/ns/pid", "/proc/self/ns/time")
    return machine, boot, " ".join(os.readlink(link) for link in links if os.path.lexists(link))


def pids() -> list[int]:
    _require_own_proc()
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def read(pid: int) -> Process | None:
    try:
        line = _read(f"/proc/{pid}/stat")
    except OSError as error:
        if _exists(pid):  # hidden by the hidepid mount option, or new since the read
            raise ProcessUnknown(f"cannot read process {pid}: {error.strerror}") from None
        return None
    head, _, tail = line.rpartition(b")")
    fields = tail.split()
    # A process whose first thread has exited shows as a zombie while its other threads run on.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    parent, group, session, terminal = map(int, fields[1:5])
    name = os.fsdecode(head.partition(b"(")[2])
    return Process(pid, int(fields[19]), parent, group, session, terminal, name)


def age(process: Process) -> float:
    if sys.platform == "linux":
        return max(0.0, time.clock_gettime(time.CLOCK_BOOTTIME) - process.start / TICKS_PER_SECOND)
    raise NotImplementedError


def is_stopped(pid: int) -> bool:
    try:
        return _read(f"/proc/{pid}/stat").rpartition(b")")[2].startswith(b" T")
    except OSError:
        return False


def directory(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/cwd").removesuffix(" (deleted)")
    except OSError:
        return None


def variable(pid: int, name: str) -> str | None:
    try:
        block = b"\0" + _read(f"/proc/{pid}/environ")
    except OSError:
        return None
    _, found, rest = block.partition(b"\0" + os.fsencode(name) + b"=")
    return os.fsdecode(rest.partition(b"\0")[0]) if found else None


def variables(pid: int) -> dict[str, str]:
    try:
        entries = os.fsdecode(_read(f"/proc/{pid}/environ")).split("\0")
    except OSError:
        return {}
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}


def arguments(pid: int) -> list[str]:
    try:
        line = _read(f"/proc/{pid}/cmdline").rstrip(b"\0")
    except OSError:
        return []
    return os.fsdecode(line).split("\0") if line else []


def executable(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")
    except OSError:
        return None


def listening(pid: int) -> list[str]:
    if not (inodes := _socket_inodes(pid)):
        return []
    found = ["" for _ in _tcp_ports(pid, inodes)]
    unix = (row for row in _sockets(pid, "unix", 8) if row[3] == _UNIX_LISTEN and row[6] in inodes)
    return found + [os.fsdecode(b"".join(row[7:])) for row in unix]


def ports(pid: int) -> set[int]:
    inodes = _socket_inodes(pid)
    return set(_tcp_ports(pid, inodes)) if inodes else set()


def _socket_inodes(pid: int) -> set[bytes]:
    return {os.fsencode(target[8:-1]) for target in _targets(pid) if target.startswith("socket:[")}


def _tcp_ports(pid: int, inodes: set[bytes]) -> list[int]:
    tcp = [*_sockets(pid, "tcp", 11), *_sockets(pid, "tcp6", 11)]
    return [int(row[1].rpartition(b":")[2], 16) for row in tcp if row[3] == _TCP_LISTEN and row[9] in inodes]


def _sockets(pid: int, family: str, columns: int) -> list[list[bytes]]:
    """The sockets of its own network namespace. The last column may be absent."""
    try:
        lines = _read(f"/proc/{pid}/net/{family}").split(b"\n")[1:]
    except OSError:
        return []
    return [row for line in lines if len(row := line.split(None, columns - 1)) >= columns - 1]


def open_files(pid: int) -> list[str]:
    return [target for target in _targets(pid) if _is_file(target)]


def written_files(pid: int) -> list[str]:
    return [target for target in _targets(pid, writable=True) if _is_file(target)]


def _is_file(target: str) -> bool:
    # The kernel appends this to a deleted file's name, but a real name may end in it too.
    return target.startswith("/") and (not target.endswith(" (deleted)") or os.path.lexists(target))


def _targets(pid: int, *, writable: bool = False) -> list[str]:
    """What its descriptors lead to. Only the links are read, so a hung mount cannot stall this."""
    try:
        folder = os.open(f"/proc/{pid}/fd", os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return []
    found = []
    try:
        for name in os.listdir(folder):
            try:
                # A link's own mode bits are its descriptor's access mode.
                if not writable or os.lstat(name, dir_fd=folder).st_mode & stat.S_IWUSR:
                    found.append(os.readlink(name, dir_fd=folder))
            except PermissionError:
                break  # the kernel hides all of a process's links or none
            except OSError:
                continue  # closed since the listing
    except OSError:
        pass  # it has exited
    finally:
        os.close(folder)
    return found


def pipe(pid: int, descriptor: int) -> str | None:
    try:
        target = os.readlink(f"/proc/{pid}/fd/{descriptor}")
    except OSError:
        return None
    return target if target.startswith(("pipe:", "socket:")) else None


def send(process: Process, signal: int) -> bool:
    try:
        # An open /proc/PID serves as a pidfd: it names one process for good, whoever gets the number next.
        descriptor = os.open(f"/proc/{process.pid}", os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return False
    try:
        if read(process.pid) != process:
            return False
        try:
            _signal.pidfd_send_signal(descriptor, signal)
        except ProcessLookupError:
            return False
        except (OSError, AttributeError):
            # An old kernel or Python build lacks the call, gVisor takes no such descriptor, and a seccomp
            # filter may answer EPERM. If the refusal was about the process, kill is refused too.
            if read(process.pid) != process:
                return False
            os.kill(process.pid, signal)
    except (ProcessLookupError, PermissionError, ProcessUnknown):
        return False
    finally:
        os.close(descriptor)
    return True


def _require_own_proc() -> None:
    try:
        ours = os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        ours = False
    if not ours:
        raise ProcessUnknown("the process table is unreadable: /proc is not mounted for this PID namespace")


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
