"""Plain commands in the background."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.background.support import is_gone, run_of, server_of, shown, tmux
from tests.support import git, script, treeward, wait_until
from tests.support.pool import configure_user
from tests.tasks.support import committing, tasks
from treeward import Tasks
from treeward.pool import bell
from treeward.process import table


def until(gate):
    return f"while [ ! -e ~/{gate} ]; do sleep 0.05; done"


def detach(name, body, *flags, **options):
    return treeward("run", name, "-d", *flags, "--", "sh", "-c", body, **options)


def test_a_command_gets_the_callers_variables_in_private_and_its_failure_is_kept(home):
    body = f'echo "$KEY $TREEWARD_TASK ${{#1}}"; {until("go")}; echo broken; exit 3'
    treeward(
        "run", "x;", "-d", "--", "sh", "-c", body, "sh", "a" * 50_000, env=os.environ | {"KEY": "s3cret"}
    )
    wait_until(lambda: "s3cret x; 50000" in treeward("show", "x;", "--screen").stdout)
    task, last = tasks()["x;"], run_of("x;")
    assert (task["state"], task["background"], task["outcome"]) == ("working", True, "")
    server = server_of(last.socket)
    assert "s3cret" not in str(table.arguments(server.pid)) and "$KEY" not in str(table.arguments(server.pid))
    private = list(Path(task["path"]).parent.glob("treeward-agents/*"))
    assert [(each.name, each.stat().st_mode & 0o777) for each in private] == [("run", 0o600)]
    assert "s3cret" not in private[0].read_text()
    assert "already" in detach("x;", "true", status=1).stderr
    assert "might answer a dialog" in treeward("send", "x;", "hello", status=1).stderr
    assert treeward("wait", "x;", "--timeout", "0.1", status=124).stdout == "x;: timeout\n"

    (home / "go").touch()
    treeward("wait", "x;", status=6)
    task = tasks()["x;"]
    assert [task[key] for key in ("state", "outcome", "exit_status", "unread")] == [
        "stopped",
        "failed",
        3,
        True,
    ]
    assert "broken" in task["message"] and "broken" in treeward("show", "x;", "--screen").stdout
    assert not tasks()["x;"]["unread"] and is_gone(server)
    treeward("return", "x;")
    assert not private[0].parent.exists() and not os.path.exists(last.socket)


def test_what_cannot_start_says_so(home):
    assert "command not found" in treeward("run", "x", "-d", "--", "no-such-program", status=6).stderr
    assert "needs a name" in treeward("run", "-d", "--", "true", status=1).stderr
    assert "also a program" in treeward("run", "sh", "-p", "hello", status=1).stderr
    assert "not empty" in treeward("run", "y", "-d", "-p", " ", "--", "true", status=1).stderr
    assert "did you mean claude" in treeward("run", "y", "-d", "--agent", "clade", status=1).stderr
    for program in ("git", "treeward"):
        script(home / "few" / program, f'exec {shutil.which(program)} "$@"')
    few = os.environ | {"PATH": str(home / "few")}
    assert "needs tmux" in detach("y", "true", status=1, env=few).stderr
    assert list(tasks()) == ["x"]


def test_a_task_outlives_the_one_that_started_it_and_stop_ends_all_that_is_its_own(home):
    child = "touch file; nohup sleep 170 & echo $! > ~/leak; echo $TREEWARD_TAGS > ~/tags; wait"
    treeward("run", "parent", "--", "treeward", "run", "child", "-d", "--", "sh", "-c", child)
    assert {name: each["state"] for name, each in tasks().items()} == {
        "parent": "stopped",
        "child": "working",
    }
    parent = tasks()["parent"]["id"]
    treeward("return", "parent")
    assert parent not in wait_until(lambda: (home / "tags").exists() and (home / "tags").read_text())
    leak, server = table.read(int((home / "leak").read_text())), server_of(run_of("child").socket)
    assert leak and "treeward stop child" in treeward("park", "child", status=3).stderr
    treeward("return", "child", status=3)

    assert "Stopped child" in treeward("stop", "child").stderr
    task = tasks()["child"]
    assert (task["state"], task["outcome"], task["work"]) == ("stopped", "", "uncommitted")
    assert table.read(leak.pid) != leak and is_gone(server)
    assert "stopped before" in treeward("wait", "child", status=6).stdout
    assert "No background task" in treeward("resume", "--all", "-d").stderr


def test_the_queue_starts_tasks_in_order_and_survives_their_deaths(repo, home):
    configure_user(home, "max_working = 1")
    for name in "abcd":
        said = detach(name, f"echo {name} >> ~/order; {until(name)}", "--no-fetch").stderr
    assert "queued" in said
    assert [each["state"] for each in tasks().values()] == ["working", "queued", "queued", "queued"]
    treeward("stop", "b")
    (home / "a").touch()
    assert json.loads(treeward("wait", "a", "c", "d", "--any", "--json").stdout)[0]["name"] == "a"
    wait_until(lambda: (home / "order").read_text() == "a\nc\n")

    # As at a restart of the machine: one is killed, and one is hung up on.
    assert shown("d")["state"] == "queued"
    queued = run_of("d")
    tmux(queued.socket, "kill-server")
    treeward("wait", "d", status=6)
    os.kill(run_of("c").holder.pid, signal.SIGKILL)
    assert "from outside" in treeward("wait", "c", status=6).stdout
    wait_until(lambda: tasks()["c"]["state"] == "stopped")
    for name in "cd":
        (home / name).touch()
    treeward("resume", "--all", "-d")
    treeward("wait", "c", "d")
    assert (home / "order").read_text().split() == ["a", "c", "c", "d"]


def test_a_lost_record_does_not_end_the_command(home):
    detach("x", f"{until('go')}; sleep 1.5; touch ~/lived")
    slot, server = Path(shown("x")["path"]).parent, server_of(run_of("x").socket)
    (slot / "treeward-slot.json").unlink()
    bell.ring(str(slot))
    (home / "go").touch()
    assert is_gone(server) and (home / "lived").exists()


def test_return_drops_only_the_branches_that_were_made_for_nothing(repo):
    git(repo, "branch", "mine")
    for name, body in {"empty": "true", "full": committing("a"), "mine": "true"}.items():
        treeward("run", name, "--no-fetch", "--", "sh", "-c", body)
    treeward("return", "empty", "typo", status=1)
    assert len(tasks()) == 3
    treeward("return", "empty", "full", "mine")
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["full", "main", "mine"]


def test_python_can_start_wait_and_stop_and_a_foreground_run_keeps_its_status(repo, spawn):
    pool = Tasks(repo)
    assert pool.detach("x", ["sleep", "170"]).state == "working"
    assert [each.result for each in pool.wait("x", timeout=0)] == ["timeout"]
    assert pool.stop("x").was_running and pool.show("x").state == "stopped"
    assert pool.run("x", ["sh", "-c", "exit 7"]) == 7
    assert (pool.show("x").background, pool.wait("x")[0].exit_status) == (False, 7)
    running = spawn("treeward", "run", "x", "--", "sh", "-c", "echo; exec sleep 170", stdout=subprocess.PIPE)
    running.stdout.readline()
    assert pool.stop("x").was_running and running.wait() == 143 and pool.show("x").outcome == ""
