"""The last column of the table by which a lease ends: somebody else is in the slot."""

import os
import subprocess
import sys

import pytest

import treeward as library
from tests.support import git, require, require_linux, run, treeward, wait_until, write
from tests.support.pool import (
    Holder,
    advice,
    configure_user,
    get,
    is_running,
    read_pid,
    rescues,
    snapshot,
    start_ready,
    status_of,
    statuses,
)
from tests.support.terminal import Terminal

WRITER = """
import os, sys, time
from treeward.writers import WriterLock
lock = WriterLock(sys.argv[1], "an agent", os.getpid())
print(flush=True)
time.sleep(100)
"""


def run_with_visitor(spawn, home, visit, work, *flags):
    """Run `work` in a slot while `visit` puts somebody in it. Gives the slot, the visitor, and the run."""
    os.mkfifo(home / "go")
    script = f"{work}; pwd; cat {home}/go"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = spawn("treeward", "run", *flags, "--", "sh", "-c", script, **pipes)
    path = home / process.stdout.readline().strip()
    visitor, before = visit(spawn, path), snapshot(path)
    (home / "go").write_text("")
    errors = process.communicate()[1]
    assert (process.returncode, visitor.poll(), snapshot(path)) == (3, None, before), errors
    assert f"({visitor.pid})" in errors or f"(pid {visitor.pid})" in errors
    return path, visitor


def person(spawn, path):
    terminal = Terminal(spawn, "sh", "-c", "echo here; exec sleep 100", cwd=path)
    terminal.expect("here")
    return terminal.process


def stranger(spawn, path):
    return start_ready(spawn, "echo; exec sleep 100", cwd=path)


def open_for_writing(spawn, path):
    return start_ready(spawn, f"exec 3>> {path}/README; echo; exec sleep 100", cwd="/")


def writer(spawn, path, cwd="/"):
    process = spawn(sys.executable, "-c", WRITER, path, cwd=cwd, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    return process


VISITORS = pytest.mark.parametrize("visit", [person, stranger, open_for_writing, writer])


@VISITORS
def test_discard_touches_nothing_while_somebody_else_is_there(repo, home, spawn, visit):
    run_with_visitor(spawn, home, visit, "echo x > README", "--discard")
    assert rescues() == []


@VISITORS
def test_a_finished_run_leaves_head_alone_until_the_visitor_has_gone(repo, home, spawn, visit):
    configure_user(home, '[hooks]\npre_return = ["touch ~/hooked"]')
    work = "git commit -q --allow-empty -m x; git push -q origin HEAD"
    path, visitor = run_with_visitor(spawn, home, visit, work, "-b", "x")
    assert status_of(path)["status"] == "leased"
    assert git(path, "branch", "--show-current") == "x" and not (home / "hooked").exists()
    visitor.kill()
    visitor.wait()
    assert status_of(path)["status"] == "available" and (home / "hooked").exists()


def test_return_asks_before_it_ends_a_writer_with_no_terminal(repo, spawn):
    agent = writer(spawn, path := get(), cwd=path)
    refusal = treeward("return", path, status=3).stderr
    assert "its writer" in refusal and agent.poll() is None
    run(*advice(refusal))
    assert agent.wait(10) and status_of(path)["status"] == "available"


def test_a_file_open_for_writing_holds_the_slot_and_costs_nobody_their_life(repo, spawn):
    holder = Holder(spawn)
    editor = open_for_writing(spawn, holder.path)
    holder.die()
    assert get() != holder.path and f"({editor.pid})" in status_of(holder.path)["recovery_reason"]
    assert "open for writing" in treeward("return", holder.path, status=3).stderr
    treeward("return", "--force", holder.path)
    assert status_of(holder.path)["status"] == "in-use"
    treeward("destroy", "--yes", "--include-in-use", holder.path, status=1)
    assert editor.poll() is None


def test_a_file_open_for_reading_holds_nothing(repo, spawn):
    require_linux("the modes of open files")
    holder = Holder(spawn)
    start_ready(spawn, f"exec 3< {holder.path}/README; echo; exec sleep 100", cwd="/")
    holder.die()
    assert get() == holder.path


def test_return_asks_about_a_person_in_a_spared_terminal(repo, home):
    tmux = [require("tmux"), "-S", home / "socket"]
    path = get("-b", "task")
    try:
        run(*tmux, "new-session", "-d", "-c", path, "echo $$ > ~/pane; exec sleep 100", cwd=path)
        read_pid(home / "pane")
        assert "another terminal" in treeward("return", path, status=3).stderr
        assert git(path, "branch", "--show-current") == "task"
    finally:
        run(*tmux, "kill-server", status=None)


def test_a_spared_editor_is_left_on_its_branch_which_is_free_once_it_has_gone(repo, home):
    require_linux("the tags of system programs")
    (home / "code").symlink_to(require("sleep"))
    script = f"{home}/code 100 >/dev/null 2>&1 & echo $! > ~/editor; sleep 0.2"
    treeward("run", "-b", "task", "--", "sh", "-c", script)
    (listed,), editor = statuses(), read_pid(home / "editor")
    os.kill(editor, 9)
    assert (listed["status"], listed["branch"]) == ("in-use", "task")
    wait_until(lambda: not is_running(editor))
    assert str(get("-b", "task")) == listed["path"]


def test_a_lease_block_ends_its_own_children_and_nobody_elses(repo, spawn, home):
    with library.Pool(repo).lease() as lease:
        child = stranger(spawn, lease.path)
        run("sh", "-c", "sleep 100 >/dev/null 2>&1 & echo $! > ~/orphan", cwd=lease.path)
    orphan = read_pid(home / "orphan")
    # Under a subreaper the orphan is this process's child after all.
    adopted = not is_running(orphan)
    if not adopted:
        os.kill(orphan, 9)
    assert child.wait(10) and bool(lease.kept) != adopted


@pytest.mark.parametrize("holder", ["run", "library"])
def test_new_files_keep_the_lease_of_a_holder_that_was_killed(repo, home, spawn, holder):
    if holder == "run":
        process = spawn(
            "treeward", "run", "--", "sh", "-c", "touch feature.py; echo $$ > ~/pid; exec sleep 100"
        )
        command = read_pid(home / "pid")
        process.kill()
        process.wait()
        wait_until(lambda: not is_running(command))
    else:
        code = "import os, treeward; (treeward.Pool().lease().path / 'feature.py').touch(); os.abort()"
        run(sys.executable, "-c", code.replace("os.abort()", "os.kill(os.getpid(), 9)"), status=-9)
    (listed,) = statuses()
    assert (listed["status"], listed["changed_files"], rescues()) == ("leased", ["feature.py"], [])
    treeward("return", "1", status=3)


def test_new_files_keep_a_lease_block(repo):
    with library.Pool(repo).lease() as lease:
        write(lease.path, {"feature.py": "x"})
    assert "feature.py" in lease.kept and (lease.path / "feature.py").exists()


def test_return_names_a_shared_program_that_it_spares(repo, home, spawn):
    require_linux("the tags of system programs")
    (home / "ssh-agent").symlink_to(require("sleep"))
    lease = library.Pool(repo).lease()
    shared = spawn(home / "ssh-agent", "100", cwd="/", env=lease.environment)
    assert (
        f"Spared ssh-agent ({shared.pid})" in treeward("return", lease.path).stderr and shared.poll() is None
    )
