import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reaper.support import guardian_of
from tests.support import require, require_pid_namespace, run, treeward, wait_until
from treeward.process import table


def reap(script, *flags, **options):
    return treeward("reap", *flags, "--", "sh", "-c", script, **options)


def report():
    return json.loads(Path("report.json").read_text())


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139)])
def test_the_status_is_the_commands(script, status):
    assert reap(script, status=status).stderr == ""


@pytest.mark.parametrize(
    ("program", "status", "reason"),
    [
        ("no-such-program", 127, "command not found"),
        ("", 127, "command not found"),
        ("./data", 126, "Permission denied"),
        ("/", 126, "Permission denied"),
    ],
)
def test_a_command_that_cannot_start(program, status, reason):
    Path("data").touch()
    assert reason in treeward("reap", "--report", "report.json", "--", program, status=status).stderr
    assert report()["ending"] == "not-started"


def test_a_script_with_no_interpreter_line_runs_as_in_a_shell():
    Path("script").write_text('echo "$1"')
    Path("script").chmod(0o755)
    assert treeward("reap", "./script", "a b").stdout == "a b\n"


def test_streams_arguments_and_descriptors_pass_through(backend):
    data = bytes(range(256)) * 1000
    script = (
        """treeward reap -- sh -c 'cat; printf "%s|" "$@" >&2; echo extra >&7' sh -- --timeout '' 7>seven"""
    )
    result = subprocess.run(["sh", "-c", script], input=data, capture_output=True)
    assert (result.stdout, result.stderr, Path("seven").read_text()) == (data, b"--|--timeout||", "extra\n")


def test_closed_streams_do_no_harm(sleepers):
    run("sh", "-c", 'treeward reap -- sh -c "$0" <&- >&- 2>&-', sleepers.start("a") + "; exit 5", status=5)
    assert not sleepers.alive("a")


def test_the_command_inherits_only_a_tag(native, monkeypatch):
    monkeypatch.delenv("LANG")  # so that Python gives itself LC_CTYPE
    show = "env | grep -v '^TREEWARD_TAGS='; grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd"
    outer = 'trap "" HUP QUIT; "$@"'
    bare, wrapped = (
        run("sh", "-c", outer, "sh", *prefix, "sh", "-c", show).stdout
        for prefix in ([], ["treeward", "reap", "--"])
    )
    assert sorted(wrapped.splitlines()) == sorted(bare.splitlines())


def test_leaks_are_named_without_their_environment(backend, sleepers):
    result = reap(sleepers.start("a", "SECRET=hunter2"), "--report", "report.json")
    pid = sleepers.pid("a")
    assert re.fullmatch(
        rf"treeward: ended 1 leaked process:\n  pid {pid}, age \d+s: /bin/sleep 170\n", result.stderr
    )
    written = report()
    assert 0 <= written["leaks"][0].pop("age") < 60
    del written["command"]
    assert written == {
        "version": 1,
        "ending": "exit",
        "status": 0,
        "leaks": [{"pid": pid, "name": "sleep", "command": ["/bin/sleep", "170"]}],
        "survivors": [],
        "spared": [],
    }


def test_a_leaks_arguments_stay_text():
    leak = (
        "sh -c ': >up; sleep 170; :' \"$(printf '\\033[2J\\n\\377')\" & until [ -e up ]; do sleep 0.01; done"
    )
    assert "\\033[2J\\012\\377" in reap(leak, "--report", "report.json").stderr
    assert report()["leaks"]


def test_a_child_that_keeps_stdout_cannot_hang_it(backend):
    assert reap("sleep 170 & echo done", timeout=60).stdout == "done\n"


@pytest.mark.parametrize(("ending", "status"), [("exit 0", 1), ("exit 9", 9)])
def test_fail_on_leak_fails_only_a_passing_command(sleepers, ending, status):
    reap(f"{sleepers.start('a')}; {ending}", "--fail-on-leak", "--report", "report.json", status=status)
    assert report()["status"] == status


def test_a_child_that_was_told_to_stop_is_no_leak(backend, sleepers):
    assert reap(f"{sleepers.start('a')}; kill $!", "--fail-on-leak").stderr == ""


def test_the_grace_reaches_deep_and_stopped_processes_and_is_cut_short(backend):
    require("ps")
    require("perl")
    Path("deep").write_text('trap "sleep 0.1 && echo tidy >tidied; exit" TERM; echo $$ >pid; kill -STOP $$')
    stopped = "until [ -s pid ] && ps -o stat= -p $(cat pid) | grep -q T; do sleep 0.01; done"
    leave = "perl -MPOSIX -e 'setsid; exec @ARGV'"  # or the kernel would send its group a HUP
    reap(f"""{leave} sh -c 'trap : TERM; sh deep; :' & {stopped}""", "--grace", "1000", timeout=60)
    assert Path("tidied").read_text() == "tidy\n"


def test_a_chain_of_short_lived_forks_is_caught(native):
    require("perl")
    Path("hop.pl").write_text('$SIG{TERM} = "IGNORE"; open F, ">up"; while (1) { exit if fork }')
    script = "treeward reap --grace 0.1 sh -c 'perl hop.pl & until [ -e up ]; do sleep 0.01; done' | cat"
    # Every link holds the pipe, so `cat` ends only when the chain does.
    assert "could not end" not in run(*require_pid_namespace(), "sh", "-c", script, timeout=30).stderr


def test_time_out(backend):
    result = treeward("reap", "--timeout", "0.1", "--report", "report.json", "sleep", "170", status=124)
    assert result.stderr == "treeward: timed out after 0.1 s\n"
    assert (report()["ending"], report()["leaks"]) == ("timeout", [])


def test_a_huge_time_out_is_no_error():
    reap("exit 3", "--timeout", "1e300", "--grace", "1e300", status=3)


def test_the_supervisor_clears_up_if_the_guardian_is_killed(backend, sleepers, spawn):
    script = f"{sleepers.orphan('a', 'env -i' if backend == 'native' else '')}; exec {sleepers.program} b"
    front = spawn("treeward", "reap", "--report", "report.json", "--", "sh", "-c", script)
    assert sleepers.alive("b") and sleepers.alive("a")
    table.send(guardian_of(front.pid), signal.SIGKILL)
    assert front.wait() == 137
    assert not sleepers.alive("a") and not sleepers.alive("b")
    assert report()["ending"] == "killed"


def test_the_guardian_reports_if_the_supervisor_is_killed(sleepers, spawn):
    script = f"{sleepers.start('a')}; exec {sleepers.program} b"
    front = spawn("treeward", "reap", "--report", "report.json", "sh", "-c", script, stderr=subprocess.PIPE)
    assert sleepers.alive("b")
    front.kill()
    assert f"pid {sleepers.pid('a')}," in front.stderr.read().decode()
    assert (report()["ending"], report()["status"]) == ("killed", 137)


def test_nohup_is_honoured_and_user_signals_are_passed_on(spawn):
    script = 'trap "exit 8" USR1; : >up; while :; do sleep 0.02; done'
    front = spawn("nohup", "treeward", "reap", "--", "sh", "-c", script, stdout=subprocess.DEVNULL)
    wait_until(Path("up").exists)
    front.send_signal(signal.SIGHUP)
    front.send_signal(signal.SIGUSR1)
    assert front.wait() == 8


def test_runs_nest(backend, sleepers):
    Path("inner").write_text(f"{sleepers.orphan('inner')}; echo $TREEWARD_TAGS")
    outer_lives = f"kill -0 $(cat {sleepers.folder}/outer) && echo alive"
    result = reap(f"{sleepers.orphan('outer')}; echo $TREEWARD_TAGS; treeward reap sh inner; {outer_lives}")
    outer, inner, alive = result.stdout.split()
    assert inner.startswith(outer + ":") and alive == "alive"
    assert re.findall(r"pid (\d+)", result.stderr) == [str(sleepers.pid("inner")), str(sleepers.pid("outer"))]


def test_spared_programs_live_on_with_their_descendants(backend, sleepers):
    shutil.copy("/bin/sh", "shared-daemon-with-a-long-name")
    Path("serve").write_text(f"{sleepers.program} child; :")
    daemon = f"./shared-daemon-with-a-long-name serve >/dev/null 2>&1 & {sleepers.ready('child')}"
    flags = ("--spare", "shared-daemon-with-a-long-name", "--report", "report.json")
    result = reap(f"{daemon}; {sleepers.start('other')}", *flags)
    assert sleepers.alive("child") and not sleepers.alive("other")
    assert "spared 2 processes" in result.stderr
    assert (len(report()["spared"]), len(report()["leaks"])) == (2, 1)


def test_the_command_itself_is_never_spared(sleepers, spawn):
    front = spawn("treeward", "reap", "--spare", "sleep", "--spare", "sleeper", sleepers.program, "a")
    assert sleepers.alive("a")
    front.terminate()
    assert front.wait() == 143 and not sleepers.alive("a")


def test_what_cannot_be_killed_is_reported(native, sleepers):
    if os.geteuid():
        pytest.skip("needs root, to start a process as another user")
    for program in ("ps", "setpriv", "unshare"):
        require(program)
    # The reaper gives up the power to kill; the leak changes user. This is how a leak under sudo looks.
    leak = (
        "setpriv --reuid 65534 sleep 170 >/dev/null 2>&1 & until ps -o uid= -p $! | grep -q 65534; do :; done"
    )
    reaper = ("treeward", "reap", "--grace", "0.1", "--report", "report.json", "--", "sh", "-c", leak)
    result = run(
        *("unshare", "-pf", "--mount-proc", "--kill-child"), "setpriv", "--bounding-set", "-kill", *reaper
    )
    assert "could not end 1 process" in result.stderr and "ended" not in result.stderr
    assert [survivor["name"] for survivor in report()["survivors"]] == ["sleep"]


def test_the_report_can_follow_the_output():
    run("sh", "-c", "{ treeward reap --report /dev/stdout echo first; echo last; } >out")
    first, *middle, last = Path("out").read_text().splitlines()
    assert (first, json.loads("".join(middle))["status"], last) == ("first", 0, "last")


def test_a_report_that_cannot_be_written_fails_the_run():
    os.mkdir("gone")
    assert "cannot write the report" in reap("rmdir gone", "--report", "gone/report.json", status=1).stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--timeout=0",
        "--timeout=soon",
        "--grace=-1",
        "--grace=nan",
        "--spare=",
        "--report=.",
        "--report=missing/report.json",
        "--shell",
    ],
)
def test_bad_flags_are_refused_before_the_command_runs(flags):
    assert flags.partition("=")[0] in reap(": >ran", flags, status=1).stderr
    assert not Path("ran").exists()


def test_a_command_is_required():
    assert "needs a command" in treeward("reap", "--", status=1).stderr


CALLER = """
import os, signal, subprocess, sys
from treeward.cli.commands.reap import supervise
from treeward.reaper.job import Job
def state():
    handlers = [signal.getsignal(number) for number in sorted(signal.valid_signals())]
    return handlers, signal.pthread_sigmask(signal.SIG_BLOCK, []), os.getcwd(), os.listdir("/dev/fd")
before = state()
environment = {**os.environ, "FRONT": str(os.getpid())}
status = supervise(Job(["sh", "-c", sys.argv[1]], environment, "home"))
orphan = subprocess.check_output(["sh", "-c", "sleep 1 >/dev/null 2>&1 & echo $!"])
parent = subprocess.check_output(["ps", "-o", "ppid=", "-p", orphan.strip()])
os.kill(int(orphan), signal.SIGKILL)
print(status, state() == before, int(parent) != os.getpid())
"""


def test_supervise_returns_and_leaves_its_caller_as_it_was(backend, home):
    require("ps")
    result = run(sys.executable, "-c", CALLER, "pwd; kill -TERM $FRONT; exec sleep 170")
    assert result.stdout == f"{home}\n143 True True\n"
