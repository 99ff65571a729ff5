"""`eval "$(treeward reap --shell)"`."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import require, run, wait_until
from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.reaper import shell_suite

EVAL = 'eval "$(treeward reap --shell)"'


@pytest.fixture(params=["bash", "dash"])
def shell(request):
    return require(request.param)


def family(sleepers):
    """Registers a parent that has a child in another session, and then execs."""
    child = f"perl -MPOSIX -e 'setsid; exec @ARGV' {sleepers.program} child"
    Path("parent").write_text(
        f"{child} & until [ -e go ]; do sleep 0.01; done; exec {sleepers.program} parent"
    )
    registered = f"sh parent >/dev/null 2>&1 & {sleepers.ready('child')}; treeward_reap $!"
    return f"{registered}; : >go; {sleepers.ready('parent')}"


@pytest.mark.parametrize("ending", ["0", "7", "HUP", "INT", "TERM", "KILL", "KILL-group"])
def test_every_ending(backend, shell, ending, sleepers, spawn):
    script = f"set -eu; {EVAL}; {family(sleepers)}; echo; read status; exit $status"
    suite = spawn(shell, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    suite.stdout.readline()
    assert sleepers.alive("parent") and sleepers.alive("child")
    if ending.isdigit():
        os.write(suite.stdin.fileno(), f"{ending}\n".encode())
        assert suite.wait() == int(ending)
    else:
        number = signal.Signals[f"SIG{ending.removesuffix('-group')}"]
        (os.killpg if ending.endswith("group") else os.kill)(suite.pid, number)
        assert suite.wait() == -number
        suite.stdout.read()
    assert not sleepers.alive("parent")
    # Without marks, a child whose parent died with the shell is traced only if the watcher saw it in time.
    assert not sleepers.alive("child") or (backend, ending) == ("portable", "KILL-group")
    wait_until(lambda: not os.listdir(os.environ["TMPDIR"]))


@pytest.mark.parametrize("order", ["{trap}; {eval}", "{eval}; {trap}"], ids=["before", "after"])
def test_the_suites_own_trap_and_status_survive(shell, order, sleepers):
    trap = """trap 'echo "trap saw $?"; kill -0 $!  && echo alive\nrm -rf "$TMPDIR"' EXIT"""
    result = run(shell, "-c", f"{order.format(trap=trap, eval=EVAL)}; {family(sleepers)}; exit 3", status=3)
    assert (result.stdout, result.stderr) == ("trap saw 3\nalive\n", "")
    assert not sleepers.alive("parent") and not sleepers.alive("child")


def test_only_what_was_registered_goes_and_nothing_respawns(backend, shell, sleepers):
    Path("stubborn").write_text(f"trap ': >respawned' TERM HUP INT; {sleepers.program} child; :")
    registered = f"sh stubborn 2>/dev/null & treeward_reap $!; {sleepers.ready('child')}"
    result = run(shell, "-c", f"{EVAL}; {sleepers.start('other')}; {registered}")
    assert sleepers.alive("other") and not sleepers.alive("child")
    assert not Path("respawned").exists() and result.stderr == ""


def test_a_deep_tree_goes(backend, sleepers):
    Path("deep").write_text(f"if [ $1 = 0 ]; then exec {sleepers.program} leaf; fi; sh deep $(($1 - 1)); :")
    run("sh", "-c", f"{EVAL}; sh deep 20 & treeward_reap $!; {sleepers.ready('leaf')}; kill -9 $$", status=-9)
    assert not sleepers.alive("leaf")


def test_a_descendant_orphaned_long_before_the_end_goes(native, sleepers):
    Path("starter").write_text(f"until [ -e go ]; do sleep 0.01; done; {sleepers.orphan('ghost', 'env -i')}")
    run("sh", "-c", f"{EVAL}; sh starter & treeward_reap $!; : >go; wait")
    assert not sleepers.alive("ghost")


def test_reap_now_ends_them_at_once_and_may_run_twice(shell, sleepers):
    script = f"{EVAL}; {sleepers.start('a')}; treeward_reap $!; treeward_reap_now; wait $!; echo $?"
    assert run(shell, "-c", f"{script}; treeward_reap_now").stdout == "137\n"


def test_a_subshell_has_a_teardown_of_its_own(shell, sleepers):
    inner = f"({EVAL}; {sleepers.start('inner')}; treeward_reap $!; :) | cat"
    outer = f"{EVAL}; {sleepers.start('outer')}; treeward_reap $!"
    states = f"for name in inner outer; do ps -o stat= -p $(cat {sleepers.folder}/$name) | grep -c S; done; :"
    assert run(shell, "-c", f"{outer}; {inner}; {states}").stdout == "0\n1\n"


def test_what_the_shell_did_not_start_is_refused(spawn):
    older = spawn("sleep", "170")
    wait_until(lambda: table.age(table.read(older.pid)) > 0.03)
    words = [older.pid, "$$", 0, -1, "%1", "''", ""]
    result = run("sh", "-c", "; ".join([EVAL, *(f"treeward_reap {word}; echo $?" for word in words)]))
    assert result.stdout.split() == ["1"] * len(words) and older.poll() is None
    assert result.stderr.count("left alone") == 2 and result.stderr.count("expected pids") == 5


def test_the_watcher_is_no_leak_to_an_outer_reaper(backend, sleepers):
    suite = f"trap : EXIT; {EVAL}; {sleepers.start('a')}; treeward_reap $!"
    assert run("treeward", "reap", "--fail-on-leak", "--", "sh", "-c", suite).stderr == ""


def test_an_odd_temporary_directory(sleepers, monkeypatch, home):
    odd = home / "it's $(odd)\n{x}"
    odd.mkdir()
    monkeypatch.setenv("TMPDIR", str(odd))
    run("sh", "-c", f"{EVAL}; cd /; {sleepers.start('a')}; treeward_reap $!")
    assert not sleepers.alive("a")


def test_proved_roots_go_when_the_table_cannot_be_listed(spawn, monkeypatch):
    def unreadable():
        raise ProcessUnknown("unreadable")

    registered = shell_suite.Registry("registered", shell_suite.new_mark(), table.read(os.getpid()))
    root = spawn("sleep", "170")
    monkeypatch.setattr(table, "pids", unreadable)
    registered.add(root.pid)
    assert registered.end().survivors == [] and root.poll() == -9
