"""What macOS does to the process table: new terminals, hidden facts, and a clock that can be set back."""

import os
import subprocess
import sys

import psutil
import pytest

from tests.support import require_linux, run
from tests.support.pool import start_ready
from treeward.pool.recovery import restart
from treeward.pool.slot import Slot
from treeward.process import identity, residents, spare, table, tags
from treeward.process.entry import Process
from treeward.process.identity import ALIVE, GONE, UNKNOWN
from treeward.process.platform import portable
from treeward.reaper import shell_suite
from treeward.reaper.job import Job
from treeward.reaper.pytest import scopes, watchdog


def test_a_terminal_that_was_opened_after_the_first_look_is_seen(spawn):
    portable.read(os.getpid())
    known = len(os.listdir("/dev/pts")) if os.path.isdir("/dev/pts") else 0
    terminals = [os.openpty() for _ in range(known + 8)]  # the last one's number cannot have been in use
    follower = terminals[-1][1]
    editor = spawn("sleep", "100", preexec_fn=lambda: os.login_tty(follower))
    script = spawn("sleep", "100", start_new_session=True)
    seen = [portable.read(each.pid).terminal for each in (editor, script)]
    assert seen == [os.fstat(follower).st_rdev, 0]
    for descriptor in sum(terminals, ()):
        os.close(descriptor)


def test_psutils_system_errors_cost_only_the_fact_that_was_asked_for(monkeypatch):
    def fail(*_):
        raise SystemError

    expected = portable.read(os.getpid())
    for method in ("cmdline", "environ", "name"):
        monkeypatch.setattr(psutil.Process, method, fail)
    assert (portable.arguments(os.getpid()), portable.variable(os.getpid(), "PATH")) == ([], None)
    assert portable.read(os.getpid()) == expected


@pytest.mark.parametrize(
    ("theirs", "ours", "if_running", "if_not"),
    [
        (("mac", "boot"), ("mac", ""), ALIVE, GONE),
        (("mac", ""), ("mac", "boot"), ALIVE, GONE),
        (("mac", ""), ("mac", ""), ALIVE, GONE),
        (("", "boot"), ("mac", "boot"), ALIVE, GONE),
        (("mac", "boot"), ("", ""), ALIVE, UNKNOWN),
        (("", ""), ("", ""), ALIVE, UNKNOWN),
        (("", "earlier"), ("", "boot"), UNKNOWN, UNKNOWN),
        (("other", "boot"), ("mac", ""), UNKNOWN, UNKNOWN),
        (("mac", "earlier"), ("mac", "boot"), GONE, GONE),
    ],
)
def test_a_denied_id_is_no_proof_of_death(monkeypatch, theirs, ours, if_running, if_not):
    monkeypatch.setattr(table, "place", lambda: (*ours, "psutil"))
    start = table.read(os.getpid()).start
    answers = [identity.liveness((*theirs, "psutil", os.getpid(), stamp)) for stamp in (start, start + 1)]
    assert answers == [if_running, if_not]


@pytest.fixture
def set_back(monkeypatch):
    """Makes it seem that the clock was set back just before the given processes started."""
    late, read = set(), table.read

    def shifted(pid):
        if (process := read(pid)) and pid in late:
            process.start = 1
        return process

    for module in (table, table._platform):  # the second checks the identity as it sends a signal
        monkeypatch.setattr(module, "read", shifted)
    monkeypatch.setattr(table, "STAMPS_ARE_ORDERED", False)
    return late.add


def gone_before():
    """A process that has ended. No pid is lower, even if they wrap round during the test."""
    return Process.named(0, table.read(os.getpid()).start)


def start_sleeper(spawn, environment):
    require_linux("the tags of system programs")
    return start_ready(spawn, "echo; read _", env=environment, stdin=subprocess.PIPE)


def test_a_family_holds_together_when_the_clock_is_set_back(spawn, set_back):
    child = spawn("sleep", "100")
    set_back(child.pid)
    assert [each.pid for each in table.lineage(child.pid)][:2] == [child.pid, os.getpid()]
    assert table.read(child.pid) in table.with_descendants([table.read(os.getpid())], table.snapshot())


def test_an_heir_to_a_parents_pid_still_gets_no_children(spawn, set_back):
    pids = [spawn("sleep", "100").pid for _ in range(2)]
    set_back(pids[0])
    child, heir = map(table.read, pids)
    stale = Process(child.pid, child.start, heir.pid, 0, 0, 0, "sleep")  # read before its parent died
    assert table.with_descendants([heir], [heir, stale]) == [heir]


def test_what_a_spared_server_started_is_spared_when_the_clock_is_set_back(spawn, set_back, monkeypatch):
    server = Process(100, 50, 1, 100, 100, 0, "tmux")
    monkeypatch.setattr(table, "variable", lambda _, name: "socket,100,0" if name == "TMUX" else None)
    assert spare._was_started_inside(Process(101, 40, 1, 101, 101, 0, "vim"), [server])
    assert not spare._was_started_inside(Process(99, 40, 1, 99, 99, 0, "vim"), [server])


def test_a_runs_orphan_is_ended_when_the_clock_is_set_back(spawn, set_back):
    job = Job(["sleep"], grace=0)
    command, bystander = gone_before(), spawn("sleep", "100")
    orphan = start_sleeper(spawn, tags.tagged(os.environ, job.tag))
    for each in (orphan, bystander):
        set_back(each.pid)
    assert [leak.pid for leak in job.clear(command, adopting=False)] == [orphan.pid]
    assert orphan.wait(20) < 0 and bystander.poll() is None


def test_a_dead_test_runs_orphan_is_found_when_the_clock_is_set_back(spawn, set_back):
    number, owner = scopes.new_run(), gone_before()
    orphan = start_sleeper(spawn, tags.tagged(os.environ, f"pytest-{number << 26}"))
    for each in (orphan, spawn("sleep", "100")):
        set_back(each.pid)
    assert [each.pid for each in watchdog._labelled(number, owner)] == [orphan.pid]


def test_a_shell_suites_child_is_ended_when_the_clock_is_set_back(spawn, set_back, home):
    registry = shell_suite.Registry(str(home / "registered"), shell_suite.new_mark(), table.read(os.getpid()))
    child = spawn("sleep", "100")
    set_back(child.pid)
    registry.add(child.pid)
    registry.end()
    assert child.wait(20) < 0


def test_a_daemon_is_still_detached_when_the_clock_is_set_back(set_back, monkeypatch):
    daemon, its_client = Process(101, 50, 1, 100, 100, 0, "adb"), Process(102, 40, 1, 100, 100, 0, "adb")
    monkeypatch.setattr(table, "snapshot", lambda: [daemon, its_client])
    monkeypatch.setattr(spare, "_is_gone", lambda _: True)
    assert spare._detached([daemon], None) == [daemon]
    its_client.pid = 99
    assert spare._detached([daemon], None) == []


def test_our_own_git_is_known_without_its_environment(home, spawn, monkeypatch):
    monkeypatch.setattr(table, "PORTABLE", True)
    monkeypatch.setattr(table, "variable", lambda *_: None)
    (setting,) = residents.worker_settings()
    wait = "alias.wait=!echo $$; exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": home}
    git = spawn("git", "-c", setting, "-c", wait, "wait", **pipes)
    inner = int(git.stdout.readline())
    stranger = start_ready(spawn, "echo; exec sleep 100", cwd=home)
    assert [each.pid for each in residents.Scan().inside(str(home))] == [stranger.pid]
    assert {git.pid, inner} <= {each.pid for each in residents.workers_of(setting.partition("=")[2])}


PIPELINE = """
import sys
from treeward.errors import ProcessUnknown
from treeward.process import residents, table
def unnamed(*_):
    raise ProcessUnknown("no names")
table.pipe = unnamed
sys.stdin.readline()
scan = residents.Scan()
print(*(each.name for each in scan.others(scan.inside(sys.argv[1]))))
"""


def test_where_pipes_have_no_names_the_callers_pipeline_is_guessed(home):
    script = 'sleep 100 >&- 2>&- & sleep 0.3; "$@" < go | { echo > go; exec cat; }; kill $!'
    os.mkfifo(home / "go")
    assert run("sh", "-c", script, "sh", sys.executable, "-c", PIPELINE, home, cwd=home).stdout == "sleep\n"


@pytest.mark.parametrize(("then", "now"), [("", ""), ("boot", ""), ("", "boot")])
def test_without_a_boot_id_a_restart_is_known_by_the_clock(home, monkeypatch, then, now):
    slot = Slot(str(home))
    monkeypatch.setattr(table, "place", lambda: ("mac", then, "psutil"))
    restart.vouch_for(slot)
    monkeypatch.setattr(table, "place", lambda: ("mac", now, "psutil"))
    assert restart._is_vouched_for(slot)
    os.utime(restart._stamp(slot), (0, table.booted() - 60))
    assert not restart._is_vouched_for(slot)
