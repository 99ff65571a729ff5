"""Daemons that may be serving other work outlive a lease. A slot's own servers do not."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import require, run, script, treeward, wait_until
from treeward.process import spare, table, terminate

pytestmark = pytest.mark.slow

# Its traits come by a variable, since a path on its command line is itself a trait.
DAEMON = """
import json, os, socket, subprocess, sys, time
traits = json.loads(os.environ["TRAITS"])
ready, tell = os.pipe()
if os.fork():
    os.close(tell)
    os.read(ready, 1)
    sys.exit()
if traits.get("session", True):
    os.setsid()
if traits.get("forks_twice") and os.fork():
    os._exit(0)
for stream in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
held = traits.get("opens") and open(traits["opens"])
child = subprocess.Popen(["sleep", "170"], cwd="/")
with open(traits["pids"], "w") as file:
    file.write(f"{os.getpid()} {child.pid}")
if traits.get("late"):
    os.close(tell)
    time.sleep(0.3)
unix = traits.get("unix")
server = socket.socket(socket.AF_UNIX if unix else socket.AF_INET)
server.bind(unix or ("127.0.0.1", 0))
if traits.get("listens", True):
    server.listen()
os.chdir(os.path.expandvars(traits.get("stands", "/")))
if not traits.get("late"):
    os.close(tell)
time.sleep(170)
"""
SURVIVORS = """
import sys
from treeward.process import spare, table
selected = [table.read(int(pid)) for pid in sys.argv[2:]]
print(*(each.pid for each in spare.without_spared(selected, [], sys.argv[1])))
"""


class Daemon:
    def __init__(self, home):
        self.file, self._pids = home / "daemon.py", home / "pids"
        self.file.write_text(DAEMON)

    def command(self, launch=None, **traits):
        traits = shlex.quote(json.dumps({"pids": str(self._pids), **traits}))
        return ("sh", "-c", f"export TRAITS={traits}; {launch or f'{sys.executable} {self.file}'}")

    def pids(self):
        return self._pids.read_text().split() if self._pids.exists() else []

    def living(self):
        ours = (
            int(pid) for pid in self.pids() if str(self._pids) in (table.variable(int(pid), "TRAITS") or "")
        )
        return list(filter(None, map(table.read, ours)))


@pytest.fixture
def daemon(home):
    made = Daemon(home)
    yield made
    terminate.end_all(made.living, 0)


@pytest.fixture
def short_directory():
    """A socket's path has room for only a hundred bytes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        yield Path(path).resolve()


def lease():
    return Path(treeward("get", "--lease").stdout.strip())


def doomed(slot, *pids):
    """Those that the rule alone, with no list of names, does not spare."""
    return run(sys.executable, "-c", SURVIVORS, slot, *pids).stdout.split()


@pytest.mark.parametrize("traits", [{}, {"forks_twice": True}, {"forks_twice": True, "late": True}], ids=str)
def test_run_spares_a_service_with_its_child_and_names_them(backend, repo, daemon, traits):
    said = treeward("run", "--fail-on-leak", "--", *daemon.command(**traits)).stderr
    assert len(daemon.living()) == 2
    assert "spared 2 processes" in said and all(f"pid {pid}," in said for pid in daemon.pids())
    assert "available" in treeward("status").stdout


@pytest.mark.parametrize(
    "traits",
    [{"stands": "."}, {"stands": "$TMPDIR"}, {"opens": "README"}, {"listens": False}, {"session": False}],
    ids=str,
)
def test_run_ends_a_server_that_lacks_one_sign(backend, repo, daemon, traits):
    said = treeward("run", "--", *daemon.command(**traits)).stderr
    assert "ended 2 leaked processes" in said and daemon.living() == []


def test_plain_reap_ends_a_service(backend, daemon):
    assert "ended 2 leaked processes" in treeward("reap", "--", *daemon.command()).stderr
    assert daemon.living() == []


def test_return_spares_a_service_that_carries_the_leases_tag(backend, repo, daemon, spawn, home):
    stay = f'{sys.executable} {daemon.file}; echo "$PWD"; exec sleep 170'
    holder = spawn("treeward", "run", "--", *daemon.command(stay, forks_twice=True), stdout=subprocess.PIPE)
    treeward("return", "--force", holder.stdout.readline().decode().strip())
    holder.wait(60)
    assert len(daemon.living()) == 2


def test_a_session_that_lost_its_leader_before_the_lease_is_not_the_servers_own(backend, daemon, spawn, home):
    start = f"{sys.executable} {daemon.file}"
    argv = daemon.command(f"exec 3<&0; cat <&3 & {start}", session=False)
    leader = spawn(*argv, start_new_session=True, stdin=subprocess.PIPE)
    leader.wait(60)
    assert doomed(home / "slot", *daemon.pids()) == daemon.pids()


@pytest.mark.parametrize("in_slot", [False, True])
def test_a_unix_socket_counts_unless_it_is_in_the_slot(backend, daemon, short_directory, in_slot):
    slot = short_directory / "slot"
    slot.mkdir()
    run(*daemon.command(unix=str((slot if in_slot else short_directory) / "socket")))
    assert doomed(slot, *daemon.pids()) == (daemon.pids() if in_slot else [])


@pytest.mark.parametrize(
    "launch",
    [
        "{python} {slot}/web/server.py",
        "cd {slot}/web; {python} server.py",
        "cd {slot}/web; {python} -m server",
        "{python} {elsewhere} --root={slot}/web",
        "{slot}/bin/python {elsewhere}",
        "PATH={slot}/bin:$PATH; python {elsewhere}",
    ],
)
def test_a_server_that_runs_the_slots_code_is_the_slots(backend, daemon, home, launch):
    slot = home / "slot"
    for folder in ("web", "bin"):
        (slot / folder).mkdir(parents=True)
    shutil.copy(daemon.file, slot / "web/server.py")
    (slot / "bin/python").symlink_to(os.path.realpath(sys.executable))
    run(*daemon.command(launch.format(python=sys.executable, slot=slot, elsewhere=daemon.file)))
    assert doomed(slot, *daemon.pids()) == daemon.pids()
    assert doomed(home / "another-slot", *daemon.pids()) == []


def test_a_server_built_in_the_slot_is_the_slots_under_any_title(backend, home, spawn):
    (home / "slot").mkdir()
    program = shutil.copy("/bin/sh", home / "slot/server")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [listener.fileno()]}
        server = spawn(
            "title", "-c", "echo; read _", executable=program, cwd="/", start_new_session=True, **pipes
        )
    server.stdout.readline()
    assert (doomed(home / "slot", server.pid), doomed(home / "other", server.pid)) == ([str(server.pid)], [])


@pytest.mark.parametrize("name", ["lima", "limactl", "colima", "herdr", "no-mistakes", "sccache"])
def test_known_servers_are_spared_by_name_but_not_sccaches_clients(home, spawn, name):
    (home / name).symlink_to("/bin/sh")
    child = spawn(home / name, "-c", "echo; read _", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    process = table.read(child.pid)
    assert spare.without_spared([process], spare.SHARED) == ([process] if name == "sccache" else [])


def test_sccache_and_another_slots_compiler_outlive_the_run_that_started_it(
    backend, repo, home, spawn, short_directory, monkeypatch
):
    sccache, real = require("sccache"), require("cc")
    monkeypatch.setenv("SCCACHE_SERVER_UDS", str(short_directory / "socket"))
    monkeypatch.setenv("SCCACHE_IDLE_TIMEOUT", "170")
    gate, note = home / "gate", home / "compiler"
    os.mkfifo(gate)
    pause = (
        f'case " $* " in *" -c "*) echo $PPID $$ >{note}.new; mv {note}.new {note}; read _ <{gate} ;; esac'
    )
    compiler = script(home / "bin/gcc", f'{pause}\nexec {real} "$@"')
    start = 'sccache --start-server >/dev/null 2>&1; echo "$PWD"; read _'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    first = spawn("treeward", "run", "--", "sh", "-c", start, **pipes)
    slot, other = first.stdout.readline().strip(), lease()
    (other / "main.c").write_text("int main(void) { return 0; }\n")
    build = spawn(sccache, compiler, "-c", "main.c", "-o", "main.o", cwd=other)
    wait_until(note.exists)
    pids = note.read_text().split()
    server, compiling = (table.read(int(pid)) for pid in pids)
    try:
        assert server.name == "sccache" and server.pid != build.pid
        assert doomed(slot, *pids) == []
        assert spare.without_spared([server], spare.SHARED) == []
        said = first.communicate("\n", timeout=60)[1]
        assert "spared" in said and f"pid {server.pid}," in said
        assert terminate.may_live(server) and terminate.may_live(compiling)
        gate.write_text("\n")
        assert build.wait(60) == 0 and (other / "main.o").exists()
    finally:
        for process in (compiling, server):
            table.send(process, signal.SIGKILL)
