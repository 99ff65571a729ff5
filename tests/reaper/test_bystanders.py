"""Nothing that cannot be proved ours is signalled."""

import signal
import sys
from pathlib import Path

import pytest

from tests.reaper.support import guardian_of
from tests.support import require_pid_namespace, run, wait_until
from treeward.process import table

# Notes any signal that it can catch, so that a stray TERM or CONT shows as well as a KILL.
WITNESS = """
for my $name (qw(TERM HUP INT CONT)) { $SIG{$name} = sub { open my $log, ">", "signalled" } }
open my $up, ">", "witness"; print $up $$; close $up;
sleep 1 for 1..170;
"""


@pytest.fixture
def witness(home):
    """Returns a check that the process running witness.pl is untouched."""
    Path("witness.pl").write_text(WITNESS)
    found = []

    def untouched():
        if not found:
            found.append(
                table.read(int(wait_until(lambda: Path("witness").exists() and Path("witness").read_text())))
            )
        return found[0] and table.read(found[0].pid) == found[0] and not Path("signalled").exists()

    yield untouched
    for process in filter(None, found):
        table.send(process, signal.SIGKILL)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_newer_process_in_the_same_group_and_directory(backend, ending, witness, sleepers, spawn):
    front = spawn("treeward", "reap", "--", sleepers.program, "a", process_group=0)
    assert sleepers.alive("a")
    guardian = guardian_of(front.pid)
    spawn("perl", "witness.pl", process_group=front.pid)
    assert witness()
    front.send_signal(ending)
    wait_until(lambda: table.read(guardian.pid) != guardian)
    assert not sleepers.alive("a") and witness()


def test_another_run_in_the_same_group(backend, sleepers, spawn):
    first = spawn("treeward", "reap", "--", sleepers.program, "a", process_group=0)
    assert sleepers.alive("a")
    second = spawn("treeward", "reap", "--", sleepers.program, "b", process_group=first.pid)
    assert sleepers.alive("b")
    first.terminate()
    assert first.wait() == 143 and not sleepers.alive("a") and sleepers.alive("b")
    second.terminate()
    assert second.wait() == 143


def test_children_that_the_supervisor_had_before_exec(backend, witness, sleepers, spawn):
    # The earlier child makes an orphan during the run. Neither is the run's, though the guardian dies.
    earlier = f"({sleepers.ready('a')}; (perl witness.pl &); exec {sleepers.program} earlier) &"
    front = spawn("sh", "-c", f"{earlier} exec treeward reap -- {sleepers.program} a")
    assert witness() and sleepers.alive("earlier")
    table.send(table.read(sleepers.find("a").parent), signal.SIGKILL)
    assert front.wait() == 137
    assert not sleepers.alive("a") and sleepers.alive("earlier") and witness()


REUSE = """
import os, subprocess, sys, time

def heir_of(victim):
    time.sleep(0.03)  # start stamps count in hundredths of a second
    victim.kill()
    victim.wait()
    with open("/proc/sys/kernel/ns_last_pid", "w") as last:
        last.write(str(victim.pid - 1))
    heir = subprocess.Popen(["sleep", "170"], process_group=0)
    assert heir.pid == victim.pid
    return heir

def fate(heir):
    heir.send_signal(10)
    return "untouched" if heir.wait(10) == -10 else "signalled"
"""


def in_namespace(code):
    return run(*require_pid_namespace(), sys.executable, "-c", REUSE + code).stdout


def test_a_pid_reused_between_selection_and_signal(backend):
    code = """
from treeward.process import table, terminate
victim = subprocess.Popen(["sleep", "170"])
selected = table.read(victim.pid)
heir = heir_of(victim)
outcome = terminate.end_all(lambda: [selected], 0.1)
print(fate(heir), outcome.survivors)
"""
    assert in_namespace(code) == "untouched []\n"


def test_a_registered_pid_reused_before_the_shell_ends(backend):
    code = """
script = 'eval "$(treeward reap --shell)"; read pid; treeward_reap $pid; echo; read _'
shell = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
victim = subprocess.Popen(["sleep", "170"])
shell.stdin.write(b"%d\\n" % victim.pid)
shell.stdout.readline()
heir = heir_of(victim)
shell.communicate(b"\\n")
print(fate(heir))
"""
    assert in_namespace(code) == "untouched\n"


def test_the_commands_number_cannot_pass_to_a_strangers_group(monkeypatch):
    monkeypatch.setenv("TREEWARD_PROCESS_BACKEND", "portable")
    code = """
leak = "setsid sh -c 'trap \\"\\" TERM; echo $PPID; exec sleep 170' & read _"
front = subprocess.Popen(["treeward", "reap", "--grace", "1", "sh", "-c", leak], stdin=-1, stdout=-1)
command = int(front.stdout.readline())
front.stdin.close()
while os.path.exists(f"/proc/{command}"):
    time.sleep(0.005)
with open("/proc/sys/kernel/ns_last_pid", "w") as last:
    last.write(str(command - 1))
stranger = subprocess.Popen(["sleep", "170"], process_group=0)
front.wait()
print(fate(stranger))
"""
    assert in_namespace(code) == "untouched\n"


def test_another_namespaces_proc_is_refused():
    # The inner namespace's first few numbers all name strangers in the /proc that it sees.
    script = "sleep 170 & sleep 170 & sleep 170 & unshare -pf treeward reap -- touch ran; exit $?"
    result = run(*require_pid_namespace(), "sh", "-c", script, status=1)
    assert "/proc is not mounted" in result.stderr and not Path("ran").exists()
