"""What one PID namespace can prove of the processes in another, as when a container has restarted."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.guard.host import StandIn
from tests.support import require_pid_namespace, run, wait_until
from tests.support.pool import configure_user, get, record_file, status_of
from tests.support.sandbox import Sandbox
from tests.tasks.support import Running, start, tasks
from treeward.pool import lives
from treeward.process import proofs
from treeward.reaper import helper

pytestmark = pytest.mark.slow

HOLD = "treeward get --lease --lease-holder-pid $$ && exec cat"
# Stands in for an agent that has been given a prompt.
AGENT = """echo '{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "go",
"cwd": "'$PWD'"}' | TREEWARD_TURNS=1 CLAUDE_PID=$$ treeward hook claude-code >&2 && pwd && exec cat"""


class Container(Sandbox):
    def hold(self, *argv, **options):
        """Start a program that prints a slot's path and then waits. Returns that path."""
        self.holder = self.start(*argv, stdin=subprocess.PIPE, **options)
        return Path(wait_until(lambda: self.holder.stdout.endswith("\n") and self.holder.stdout.strip()))

    def witnesses(self):
        """The shell's id, and that of the witness under it."""

        def both():
            found = {each[0]: pid for pid, each in self.processes().items() if helper.is_witness(each)}
            watching = sys.executable in found and os.getsid(found[sys.executable]) == found[sys.executable]
            return watching and (found["/bin/sh"], found[sys.executable])

        return wait_until(both)

    def stop(self):
        """The kernel kills all inside. The namespace is kept, or the next one might get its number."""
        self.kept = os.open(f"/proc/{self._init}/ns/pid", os.O_RDONLY)
        self._line.close()
        self._unshare.wait(60)


@pytest.fixture
def container(repo, tmp_path):
    box = Container(tmp_path, dict(os.environ))
    box.kept = None
    yield box
    box.listener.close()
    box.close()
    if box.kept:
        os.close(box.kept)


def elsewhere(*arguments, **options):
    return run(*require_pid_namespace(), "treeward", *arguments, **options)


def state():
    return json.loads(elsewhere("list", "--json").stdout)[0]["state"]


def slot_status():
    return json.loads(elsewhere("status", "--json").stdout)[0]["status"]


@pytest.mark.parametrize("script", ["pwd; exec cat", AGENT], ids=["command", "agent"])
def test_a_task_goes_on_after_a_restart(container, script):
    container.hold("treeward", "run", "x", "--", "sh", "-c", f"echo edit > notes; {script}")
    assert state() == "working"
    assert "is being run" in elsewhere("run", "x", "--", "true", status=1).stderr
    assert "is being run" in elsewhere("park", "x", status=3).stderr
    container.stop()
    assert state() == "stopped"
    elsewhere("park", "x")
    assert elsewhere("run", "x", "--", "cat", "notes").stdout == "edit\n"
    assert state() == "stopped"


def test_an_agent_that_was_started_by_hand_stops_with_its_container(container):
    container.hold("sh", "-c", AGENT, cwd=start("x", "echo x > a; git add a; git commit -qm a"))
    assert state() == "working" and "at work" in elsewhere("land", "x", status=3).stderr
    container.stop()
    assert state() == "stopped"
    elsewhere("land", "x")


def test_a_run_that_was_killed_outside_is_known_to_be_dead_inside(repo, spawn):
    running = Running(spawn, "x")
    assert state() == "working"
    running.process.kill()
    wait_until(lambda: state() == "stopped")


def test_a_declared_holders_slot_is_freed_after_a_restart(container):
    container.hold("sh", "-c", HOLD)
    container.witnesses()
    assert slot_status() == "leased"
    container.stop()
    assert slot_status() == "available"


def test_a_holder_that_has_become_another_program_is_not_taken_for_dead(container):
    code = "import os, treeward; held = treeward.Pool().lease(); lease = held.__enter__()\n"
    code += "os.execvp('sh', ['sh', '-c', 'echo $0; exec cat', str(lease.path)])"
    container.hold(sys.executable, "-c", code)
    assert slot_status() == "leased"
    container.stop()
    assert slot_status() == "available"


@pytest.mark.parametrize(
    ("victims", "number"), [([0], signal.SIGKILL), ([1], signal.SIGKILL), ([0, 1], signal.SIGTERM)]
)
def test_the_end_of_a_witness_is_not_its_holders(container, victims, number):
    container.hold("sh", "-c", HOLD)
    pair = container.witnesses()
    for each in victims:
        container.kill(pair[each], number)
    wait_until(lambda: container.processes().keys().isdisjoint(pair))
    assert slot_status() == "leased"


def test_a_kill_of_all_that_names_treeward_is_not_the_holders_death(container):
    container.hold("sh", "-c", HOLD)
    pair = container.witnesses()
    # Only these two are asked about, since the container's own programs may be in a folder of that name.
    named = [pid for pid in pair if "treeward" in " ".join(container.processes()[pid])]
    for number in (signal.SIGSTOP, signal.SIGKILL):  # so that neither sees the other go
        for pid in named:
            container.kill(pid, number)
    wait_until(lambda: container.processes().keys().isdisjoint(pair))
    assert slot_status() == "leased"


def test_a_witness_leaves_with_its_holder_and_is_nobodys_leak(container):
    taking = "treeward reap --fail-on-leak --grace 0 -- treeward get --lease --lease-holder-pid $$"
    container.hold("sh", "-c", f"{taking} && exec cat")
    container.witnesses()
    assert slot_status() == "leased" and container.holder.stderr.count("leak") == 0
    container.holder.wait()
    wait_until(lambda: not container.processes())
    assert slot_status() == "available"


def test_a_lease_whose_holder_kept_no_lock_stays(container):
    path = container.hold("sh", "-c", HOLD)
    shutil.rmtree(lives.directory(str(path.parent)))
    assert slot_status() == "leased"
    # And as release 0.2.0 stored it.
    stored = json.loads(record_file(path).read_text())
    for field in ("proofs", "task", "agent"):
        del stored["lease"][field]
    record_file(path).write_text(json.dumps({**stored, "version": 2}))
    assert slot_status() == "leased"
    assert "cannot be seen from here" in elsewhere("return", path, status=3).stderr


def test_a_copy_of_a_lock_proves_nothing(container, home):
    place = Path(lives.directory(str(container.hold("treeward", "run", "x", "--", "sh", "-c", AGENT).parent)))
    shutil.copytree(place.rename(home / "lives"), place)
    assert state() == "working"


def test_a_lock_proves_nothing_of_another_machine(container):
    path = container.hold("sh", "-c", HOLD)
    container.stop()
    stored = json.loads(record_file(path).read_text())
    place, old = Path(lives.directory(str(path.parent))), stored["lease"]["process"]
    stored["lease"]["process"] = ["another", "", *old[2:]]
    record_file(path).write_text(json.dumps(stored))
    (place / proofs.name(old)).rename(place / proofs.name(stored["lease"]["process"]))
    assert slot_status() == "leased"


def test_old_proofs_are_dropped_unless_a_task_needs_them(container):
    path = container.hold("treeward", "run", "x", "--", "sh", "-c", AGENT)
    container.stop()
    elsewhere("park", "x")
    place = Path(lives.directory(str(path.parent)))
    for number in range(70):
        (place / str(number)).touch()
    start("y")
    assert len(list(place.iterdir())) == 2  # the parked agent's, and the last run's
    start("x")
    assert tasks()["x"]["state"] == "stopped"


def test_an_interrupted_command_is_reported_and_repaired_after_a_restart(container, home):
    configure_user(home, f'[hooks]\npost_create = ["touch {home}/began; exec sleep 170"]\n')
    container.start("treeward", "get", "--lease")
    wait_until((home / "began").exists)
    assert "was interrupted" not in elsewhere("doctor", status=None).stdout
    container.stop()
    assert "was interrupted" in elsewhere("doctor", status=None).stdout
    configure_user(home, "")
    assert get().parent.name == "1"


def test_a_writer_lets_go_with_its_container(container, spawn):
    path = start("x")
    agent = StandIn(lambda *argv, **options: spawn(*container.command(*argv, cwd="/"), **options), cwd=path)
    agent.hook("SessionStart", source="startup")
    assert not agent.write(f"{path}/notes")
    assert "its writer" in elsewhere("park", "x", status=3).stderr
    container.stop()
    elsewhere("park", "x")
    assert status_of(path)["status"] == "available"
