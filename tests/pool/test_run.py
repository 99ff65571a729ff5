"""`run`, the subshell and the Python API: holders that give their own slot back."""

import os
import signal
import subprocess
import sys

import pytest

import treeward as library
from tests.support import SETSID, commit, git, require, require_linux, run, treeward, wait_until, write
from tests.support.pool import (
    Holder,
    configure,
    configure_user,
    get,
    is_running,
    read_pid,
    rescued_files,
    start_ready,
    status_of,
    statuses,
)
from tests.support.terminal import Terminal

DAEMON = f'(cd /; exec {SETSID} sleep 100) >/dev/null 2>&1 & echo $! > "$HOME/daemon"'


def words():
    return [each["status"] for each in statuses()]


def test_run_leases_runs_reaps_and_returns(repo, home):
    require_linux("the tags of system programs")
    script = f'{DAEMON}; pwd; echo "$TREEWARD_SLOT $TREEWARD_NEW"; cat; exit 7'
    result = treeward("run", "--", "sh", "-c", script, input="from stdin\n", status=7)
    assert result.stdout == f"{statuses()[0]['path']}\n1 1\nfrom stdin\n"
    assert words() == ["available"] and not is_running(read_pid(home / "daemon"))


@pytest.mark.parametrize(
    ("script", "status"),
    [("echo x > README", 3), ("echo x > README; exit 5", 5), ("git commit -q --allow-empty -m x", 3)],
)
def test_unfinished_work_keeps_the_lease(repo, script, status):
    errors = treeward("run", "--", "sh", "-c", script, status=status).stderr
    (listed,) = statuses()
    assert listed["status"] == "leased" and f"cd {listed['path']}" in errors


def test_new_files_keep_the_lease_until_they_are_discarded(repo):
    flags = ("--resume", "--lease-holder", "A")
    assert "feature.py" in treeward("run", *flags, "--", "sh", "-c", "echo 1 > feature.py", status=3).stderr
    assert words() == ["leased"] and rescued_files() == {}
    treeward("run", *flags, "--discard", "--", "sh", "-c", "echo 2 > README")
    assert words() == ["available"] and rescued_files() == {"feature.py": "1\n", "README": "2\n"}


def test_a_kept_slot_can_be_resumed(repo):
    flags = ("--resume", "--lease-holder", "A", "--")
    treeward("run", *flags, "sh", "-c", "echo x > README", status=3)
    treeward("run", *flags, "sh", "-c", "grep -q x README && git checkout -q README")
    assert words() == ["available"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--timeout", "0.2", "--", "sleep", "100"], 124), (["--", "no-such-program"], 127)],
)
def test_the_slot_goes_back_however_the_command_ends(repo, arguments, status):
    treeward("run", *arguments, status=status)
    assert words() == ["available"]


def test_bad_flags_are_refused_before_a_slot_is_taken(repo):
    treeward("run", status=1)
    treeward("run", "--timeout", "soon", "--", "true", status=1)
    assert words() == []


def running(spawn, home):
    script = f'{DAEMON}; echo $PPID > "$HOME/guardian"; echo $$ > "$HOME/command"; exec sleep 100'
    front = spawn("treeward", "run", "--", "sh", "-c", script)
    return front, *(read_pid(home / name) for name in ("guardian", "command", "daemon"))


def test_term_ends_the_run_and_returns_the_slot(repo, home, spawn):
    front, *others = running(spawn, home)
    assert words() == ["leased"]
    front.terminate()
    assert front.wait(60) == 143
    assert not any(map(is_running, others)) and words() == ["available"]


def test_the_next_command_ends_a_run_whose_reaper_was_killed(repo, home, spawn):
    require_linux("the tags of system programs")
    front, guardian, command, daemon = running(spawn, home)
    bystander = spawn("sleep", "100", env={**os.environ, "TREEWARD_TAGS": "another"})
    for number in (signal.SIGSTOP, signal.SIGKILL):
        os.kill(front.pid, number)
        os.kill(guardian, number)
    front.wait()
    assert is_running(command) and is_running(daemon)
    assert words() == ["available"]
    assert not is_running(command) and not is_running(daemon) and bystander.poll() is None


def test_a_tmux_server_started_in_a_run_is_spared(repo, home):
    require_linux("the tags of system programs")
    tmux = [require("tmux"), "-S", home / "socket"]
    try:
        treeward("run", "--", *tmux, "new-session", "-d", "-c", "/", "sleep 100")
        pane = run(*tmux, "display", "-p", "#{pane_pid}").stdout.strip()
        assert statuses()[0]["lease_id"] == ""
        treeward("return", "--force", "1")
        assert is_running(pane)
    finally:
        run(*tmux, "kill-server", status=None)


@pytest.mark.parametrize(("shared", "launches"), [("code", True), ("zellij", True), ("ssh-agent", False)])
@pytest.mark.parametrize("ending", ["run", "return"])
def test_what_a_spared_program_may_have_launched_elsewhere_is_spared(repo, home, shared, launches, ending):
    require_linux("the tags of system programs")
    require("ps")
    (home / shared).symlink_to(require("sleep"))
    script = f"""
        orphan() {{ (cd $2; $3 100 >/dev/null 2>&1 & echo $! > {home}/$1.pid; await $! $3); sleep 0.02; }}
        await() {{ until ps -o comm= -p $1 | grep -q "$(basename $2)$"; do :; done; }}
        orphan earlier / sleep; orphan shared / {home}/{shared}; orphan inside . sleep; orphan outside / sleep
    """
    if ending == "run":
        treeward("run", "--", "sh", "-c", script)
    else:
        lease = library.Pool(repo).lease()
        run("sh", "-c", script, cwd=lease.path, env=lease.environment)
        treeward("return", lease.path)
    pids = {name: read_pid(home / f"{name}.pid") for name in ("earlier", "shared", "inside", "outside")}
    living = [name for name, pid in pids.items() if is_running(pid)]
    for name in living:
        os.kill(pids[name], signal.SIGKILL)
    assert living == (["shared", "outside"] if launches else ["shared"])


def test_the_commands_own_child_is_not_taken_for_an_editors(repo, home, spawn):
    require("ps")
    (home / "code").symlink_to(require("sleep"))
    script = f"{home}/code 100 & echo $! > {home}/editor; cd /; sleep 100 & echo $! > {home}/child; wait"
    process = spawn("treeward", "run", "--", "sh", "-c", script)
    editor, child = read_pid(home / "editor"), read_pid(home / "child")
    wait_until(lambda: run("ps", "-o", "comm=", "-p", editor).stdout.endswith("code\n"))
    process.terminate()
    process.wait(60)
    assert is_running(editor)
    os.kill(editor, signal.SIGKILL)
    assert not is_running(child)


def test_bare_treeward_opens_a_subshell_and_reaps_it(repo, home):
    require_linux("the tags of system programs")
    script = f'{DAEMON}; echo "$TREEHOUSE_DIR"; cd /; treeward status --all --json; exit 9\n'
    result = treeward(input=script)
    assert result.stdout.startswith(statuses()[0]["path"] + "\n") and '"status":"in-use"' in result.stdout
    assert "Entered worktree at" in result.stderr and result.stderr.endswith("Worktree returned to pool.\n")
    assert words() == ["available"] and not is_running(read_pid(home / "daemon"))


def test_a_dirty_subshell_with_no_terminal_keeps_its_work(repo):
    assert "worktree not returned" in treeward("get", input="echo x > stray\n", status=3).stderr
    assert words() == ["dirty"]


def test_a_dirty_subshell_asks_on_its_terminal(repo, spawn):
    terminal = Terminal(spawn, "treeward", "get", env={**os.environ, "SHELL": require("bash")})
    terminal.expect("Entered worktree")
    terminal.send("echo x > stray; exit\n")
    terminal.expect("[Y/n]")
    terminal.send("y\n")
    assert terminal.finish() == 0
    assert words() == ["available"] and rescued_files() == {"stray": "x\n"}


def test_a_subshell_leased_in_place_is_not_returned(repo):
    assert "Not returning" in treeward("get", input="echo x > stray; treeward lease\n").stderr
    assert words() == ["leased"] and rescued_files() == {}


def test_a_missing_shell_is_an_error_and_frees_the_slot(repo):
    treeward("get", env={**os.environ, "SHELL": "/no/such/shell"}, status=1)
    assert words() == ["available"]


def test_status_is_a_table_that_fits_a_terminal(repo, spawn):
    path = get("-b", "feature/" + "long-" * 12, "--lease-holder", "[red]" + "x" * 40 + "\x1b[2J")
    commit(path, {"work": "x"})
    write(path, {"README": "edited"})
    treeward("return", idle := get())
    write(idle, {"README": "edited"})
    terminal = Terminal(spawn, "treeward", "status", env={**os.environ, "TERM": "dumb", "NO_COLOR": "1"})
    assert terminal.finish() == 0
    lines = terminal.seen.splitlines()
    assert "\x1b" not in terminal.seen and max(map(len, lines[1:])) <= 80
    assert any("1 ahead, 1 changed" in line and "[red]x" in line and "\\x1b[2J" in line for line in lines)
    assert "treeward return --force 2" in map(str.strip, lines)


def test_the_library_leases_for_the_calling_process(repo):
    require_linux("the tags of system programs")
    pool = library.Pool(repo)
    with pool.lease(holder="script", branch="task") as lease:
        assert git(lease.path, "branch", "--show-current") == "task"
        assert [(each.status, each.lease_id) for each in pool.status()] == [("leased", lease.id)]
        child = subprocess.Popen(["sleep", "100"], env=lease.environment)
    assert child.wait(10) == -signal.SIGTERM
    assert (lease.kept, words()) == ("", ["available"])


def test_the_library_keeps_unfinished_work(repo):
    configure(repo, "max_trees = 1")
    with pytest.raises(KeyError), library.Pool(repo).lease() as lease:
        write(lease.path, {"README": "edited"})
        raise KeyError
    assert "tracked changes" in lease.kept
    with pytest.raises(library.PoolFull):
        library.Pool(repo).lease()
    with pytest.raises(library.WorkKept):
        lease.release()
    lease.release(force=True)
    assert rescued_files() == {"README": "edited"}


def test_a_library_lease_ends_with_its_process(repo):
    code = "import os, treeward; print(treeward.Pool().lease().path, flush=True); os.kill(os.getpid(), 9)"
    path = run(sys.executable, "-c", code, status=-9).stdout.strip()
    assert wait_until(lambda: status_of(path))["status"] == "available"


def test_the_public_names_all_load():
    assert all(getattr(library, name) for name in library.__all__) and dir(library) == library.__all__


def test_what_post_create_started_ends_with_the_run(repo, home):
    require_linux("the tags of system programs")
    start, stop = "sleep 100 >&- 2>&- & echo $! > ~/hook", "kill -0 $(cat ~/hook) && echo bye"
    configure_user(home, f'[hooks]\npost_create = ["{start}"]\npre_return = ["{stop}"]')
    assert "bye" in treeward("run", "--", "true").stderr
    assert words() == ["available"] and not is_running(read_pid(home / "hook"))


def test_a_visitor_keeps_the_lease_until_they_leave(repo, spawn):
    with library.Pool(repo).lease(branch="task") as lease:
        visitor = Terminal(spawn, "sh", "-c", "echo here; exec sleep 100", cwd=lease.path)
        visitor.expect("here")
    assert f"({visitor.process.pid})" in lease.kept and visitor.process.poll() is None
    assert (words(), git(lease.path, "branch", "--show-current")) == (["leased"], "task")


def test_a_running_commands_slot_cannot_be_resumed(repo):
    inner = "treeward get --lease --resume --lease-holder A"
    assert "still running" in treeward("run", "--lease-holder", "A", "--", *inner.split(), status=1).stderr


def test_a_labelled_subshell_that_was_not_returned_can_be_resumed(repo):
    treeward("get", "--lease-holder", "A", input="echo x > stray\n", status=3)
    assert words() == ["leased"]
    assert (get("--resume", "--lease-holder", "A") / "stray").exists()


def test_the_variables_of_an_ended_lease_return_nothing(repo):
    with library.Pool(repo).lease() as lease:
        inherited = lease.environment
    assert get() == lease.path
    assert "does not match" in treeward("return", "--force", env=inherited, status=1).stderr
    assert words() == ["leased"]


@pytest.mark.parametrize("theirs_first", [True, False])
def test_leaving_a_resumed_slot_leaves_it_to_its_other_holder(repo, spawn, theirs_first):
    other = Holder(spawn, "--lease-holder", "A") if theirs_first else None
    with library.Pool(repo).lease(holder="A", resume=True) as lease:
        other = other or Holder(spawn, "--resume", "--lease-holder", "A")
        write(other.path, {"draft": "x"})
        server = start_ready(spawn, "echo; exec sleep 100", cwd=other.path)
    assert f"process {other.process.pid} is still running" in lease.kept
    assert (words(), server.poll(), (lease.path / "draft").exists()) == (["leased"], None, True)
    server.kill()
    server.wait()
    other.die()
    assert words() == ["available"]


def test_leaving_a_slot_that_was_resumed_for_good_leaves_it_leased(repo):
    with library.Pool(repo).lease(holder="A") as lease:
        write(get("--resume", "--lease-holder", "A"), {"draft": "x"})
    assert "resumed" in lease.kept
    assert (words(), (lease.path / "draft").exists()) == (["leased"], True)
