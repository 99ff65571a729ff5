import os
import pty
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.guard.shell.snapshot import snapshot
from tests.support import require_linux, run, treeward
from treeward.process.platform import landlock


def require_landlock(version):
    require_linux("Landlock")
    if landlock.version() < version:
        pytest.skip(f"needs version {version} of Landlock")


@pytest.fixture
def confinement():
    require_landlock(landlock.TRUNCATE_VERSION)


confined = pytest.mark.usefixtures("confinement")


def readonly(*argv, **options):
    return treeward("readonly", "--", *argv, **options)


def python(code, *arguments, **options):
    return readonly(sys.executable, "-c", textwrap.dedent(code), *arguments, **options)


def leftovers():
    return os.listdir(os.environ["TMPDIR"])


@pytest.fixture
def waiting(spawn):
    """Start a confined shell that has announced its pid and waits for input."""

    def start(setup=""):
        script = f"{setup}\necho $$; read line"
        process = spawn(
            "treeward", "readonly", "--", "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        return process, int(process.stdout.readline())

    return start


WRITES = [
    "echo x > new",
    "echo x >> README",
    "rm README",
    "mv README other",
    'mv README "$TMPDIR"',
    "mkdir made",
    "rmdir empty",
    "ln -s README link",
    'ln README "$TMPDIR/hard" && echo x >> "$TMPDIR/hard"',
    'ln -s "$PWD/README" "$TMPDIR/soft" && echo x >> "$TMPDIR/soft"',
    "mkfifo pipe",
    "sed -i s/one/two/ README",
    "python -c \"import os; os.truncate('README', 0)\"",
    "python -c \"import os; os.open('README', os.O_RDONLY | os.O_TRUNC)\"",
    "git commit --allow-empty -m x",
    "git branch other",
    "echo x > ~/note",
    'echo x > "$TMPDIR/../shared"',
    "echo x > /dev/stdin",
]


@confined
def test_every_kind_of_write_fails(repo):
    (repo / "empty").mkdir()
    before = snapshot(repo.parent)
    script = 'for command do sh -c "$command" <README 2>/dev/null && echo "allowed: $command"; done; echo end'
    assert readonly("sh", "-c", script, "sh", *WRITES).stdout == "end\n"
    assert snapshot(repo.parent) == before


@confined
def test_reading_works(repo):
    (repo / "README").write_text("two\n")
    script = "git status --short 2>/dev/null && git log --format=%s && git diff --stat >/dev/null && cat"
    assert readonly("sh", "-c", script, input="fed\n").stdout == " M README\nchange\nfed\n"


@confined
def test_checkers_that_keep_a_cache_work(repo):
    (repo / "fine.py").write_text("x = 1\n")
    assert "All checks passed" in readonly("ruff", "check", "fine.py").stdout


@confined
def test_the_temp_directory_is_private_writable_and_removed():
    result = python("""
        import os, tempfile
        path = tempfile.mkdtemp()
        open(path + "/a", "w").write("x")
        os.mkdir(path + "/d")
        os.rename(path + "/a", path + "/d/a")
        os.chmod(path + "/d", 0)
        print(tempfile.gettempdir(), oct(os.stat(tempfile.gettempdir()).st_mode))
    """)
    path, mode = result.stdout.split()
    assert (os.path.dirname(path), mode) == (os.environ["TMPDIR"], "0o40700")
    assert leftovers() == []


@confined
@pytest.mark.parametrize(
    ("argv", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no-such-tool"], 127),
        (["./home"], 126),
    ],
)
def test_exit_status(argv, status):
    readonly(*argv, status=status)
    assert leftovers() == []


@confined
def test_arguments_arrive_as_they_were_given():
    words = ["--", "--help", "a b", "", "$(x)", "--root"]
    assert readonly("printf", "%s|", *words).stdout == "|".join(words) + "|"
    assert treeward("readonly", "echo", "-n", "bare").stdout == "bare"


def test_a_command_is_required():
    assert "Name a command" in treeward("readonly", "--", status=1).stderr


@confined
def test_outputs_that_are_files_can_be_reopened(tmp_path):
    with open(tmp_path / "log", "a") as log:
        script = "echo a >> /dev/stdout; echo b >> /dev/stderr"
        subprocess.run(["treeward", "readonly", "--", "sh", "-c", script], stdout=log, stderr=log, check=True)
    assert (tmp_path / "log").read_text() == "a\nb\n"


@confined
def test_terminals_work_and_ctrl_c_arrives_once(spawn):
    code = """
        import os, signal, termios
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        os.openpty()
        with open("/dev/tty", "w") as terminal:
            termios.tcgetattr(terminal)
            print("ready", file=terminal, flush=True)
            sender = signal.sigwaitinfo({signal.SIGINT}).si_pid
            print("interrupted", file=terminal, flush=True)
            signal.sigwait({signal.SIGTERM})
        raise SystemExit(5 if not sender and signal.SIGINT not in signal.sigpending() else 6)
    """
    leader, follower = pty.openpty()
    argv = ["setsid", "--ctty", "treeward", "readonly", "--", sys.executable, "-c", textwrap.dedent(code)]
    process = spawn(*argv, stdin=follower, stdout=follower, stderr=follower)
    os.close(follower)
    with open(leader, "r+b", buffering=0) as terminal:
        assert b"ready" in terminal.readline()
        terminal.write(b"\x03")
        assert b"interrupted" in terminal.readline()
        process.terminate()
        assert process.wait() == 5


@confined
@pytest.mark.parametrize("name", ["TERM", "HUP"])
def test_a_signal_is_passed_on_and_the_directory_still_goes(waiting, name):
    process, _ = waiting(f"trap 'exit 9' {name}")
    process.send_signal(signal.Signals["SIG" + name])
    assert process.wait() == 9
    assert leftovers() == []


@confined
def test_after_a_kill_the_command_ends_and_a_later_run_clears_up(waiting):
    killed, _ = waiting()
    (abandoned,) = leftovers()
    waiting()
    killed.kill()
    assert killed.stdout.read() == b""  # its input is still open, so the command was ended
    killed.wait()
    (in_use,) = set(leftovers()) - {abandoned}
    Path(os.environ["TMPDIR"], "unrelated").mkdir(mode=0o700)
    for name in leftovers():
        os.utime(Path(os.environ["TMPDIR"], name), (0, 0))
    readonly("true")
    assert set(leftovers()) == {in_use, "unrelated"}


def test_it_signals_only_its_own_processes(spawn):
    require_landlock(landlock.SCOPE_VERSION)
    outsider = spawn("sleep", "600")
    result = readonly("sh", "-c", f"sleep 600 & kill $! && echo own; kill {outsider.pid}", status=1)
    assert result.stdout == "own\n"
    assert outsider.poll() is None


def test_tcp_is_denied():
    require_landlock(landlock.TCP_VERSION)
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; print(socket.socket().connect_ex({server.getsockname()}))"
        assert run(sys.executable, "-c", code).stdout == "0\n"
        assert python(code).stdout == "13\n"
    code = """
        import socket
        try: socket.create_server(("127.0.0.1", 0))
        except PermissionError: print("denied")
    """
    assert python(code).stdout == "denied\n"


def test_a_daemons_socket_is_out_of_reach():
    require_landlock(landlock.UNIX_VERSION)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("daemon.sock")
        server.listen()
        code = "import socket; print(socket.socket(socket.AF_UNIX).connect_ex('daemon.sock'))"
        assert run(sys.executable, "-c", code).stdout == "0\n"
        assert python(code).stdout == "13\n"


@confined
def test_modes_and_times_can_still_change_as_documented(repo):
    python("import os; os.chmod('README', 0o600); os.utime('README', (1, 1))")
    status = (repo / "README").stat()
    assert (status.st_mode & 0o777, status.st_mtime) == (0o600, 1)


# Makes the kernel answer one system call with ENOSYS, as one without Landlock does.
WITHOUT_CALL = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


@confined
@pytest.mark.parametrize("call", [landlock.CREATE_RULESET, landlock.ADD_RULE, landlock.RESTRICT_SELF])
def test_without_confinement_nothing_runs(call):
    result = run(
        sys.executable, "-c", WITHOUT_CALL, call, "treeward", "readonly", "--", "echo", "ran", status=1
    )
    assert result.stdout == ""
    assert "so it was not run" in result.stderr
    assert leftovers() == []
