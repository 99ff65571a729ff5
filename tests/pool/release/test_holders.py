import json
import os
import subprocess
import sys

import pytest

from tests.support import commit, git, require_linux, require_pid_namespace, run, treeward, wait_until, write
from tests.support.pool import (
    Holder,
    assert_clean,
    get,
    is_running,
    land,
    record_file,
    rescued_files,
    snapshot,
    start_ready,
    status_of,
    statuses,
)


def test_a_slot_is_freed_only_once_its_holder_is_dead(repo, spawn):
    holder = Holder(spawn, "-b", "task")
    assert status_of(holder.path)["status"] == "leased"
    assert holder.process.pid not in [*holder.lease.values(), *status_of(holder.path).values()]
    holder.die()
    assert status_of(holder.path)["status"] == "available"
    assert get("-b", "task") == holder.path


def test_a_zombie_holder_is_gone(repo, spawn):
    holder = Holder(spawn)
    holder.process.kill()
    wait_until(lambda: not is_running(holder.process.pid))
    assert status_of(holder.path)["status"] == "available"


@pytest.mark.parametrize(
    "command",
    ["get --lease", "return 2", "lease 2", "enter 2 --print-path", "prune", "destroy 2"],
)
def test_every_pool_command_reclaims(repo, spawn, command):
    holder = Holder(spawn)
    treeward("return", get())
    holder.die()
    assert f'"id": "{holder.lease["lease_id"]}"' in record_file(holder.path).read_text()
    treeward(*command.split())
    assert f'"id": "{holder.lease["lease_id"]}"' not in record_file(holder.path).read_text()


def test_bad_holders_are_refused_before_any_write(repo, home, spawn):
    exited = subprocess.Popen(["true"])
    exited.wait()
    stranger = spawn("sleep", "100")
    for pid, message in [
        (0, "invalid lease holder PID"),
        (-5, "invalid lease holder PID"),
        ("abc", "invalid argument"),
        ("9" * 15, "has exited"),
        (exited.pid, "lease holder process"),
        (stranger.pid, "not an ancestor"),
    ]:
        assert message in treeward("get", "--lease", "--lease-holder-pid", pid, status=1).stderr
    assert "requires --lease" in treeward("get", "--lease-holder-pid", os.getpid(), status=1).stderr
    assert (
        "not an ancestor"
        in run("sh", "-c", "exec treeward get --lease --lease-holder-pid $$", status=1).stderr
    )
    assert not (home / ".treeward").exists()


def hide_edit(flag):
    def edit(path):
        git(path, "update-index", flag, "README")
        write(path, {"README": "hidden"})

    return edit


def stage_only(path):
    write(path, {"README": "staged"})
    git(path, "add", "README")
    write(path, {"README": "one\n"})


def begin_merge(path):
    start = git(path, "rev-parse", "HEAD")
    git(path, "commit", "-q", "--allow-empty", "-m", "side")
    git(path, "branch", "side")
    git(path, "checkout", "-q", start)
    git(path, "merge", "--no-ff", "--no-commit", "side")


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (lambda path: write(path, {"README": "edited", "note": "x"}), "tracked changes"),
        (stage_only, "tracked changes"),
        (hide_edit("--skip-worktree"), "tracked changes"),
        (hide_edit("--assume-unchanged"), "tracked changes"),
        (begin_merge, "a merge is under way"),
        (lambda path: commit(path, {"work": "x"}), "HEAD is not contained"),
    ],
)
def test_unfinished_work_keeps_a_dead_holders_lease(repo, spawn, work, reason):
    holder = Holder(spawn)
    work(holder.path)
    before = snapshot(holder.path)
    holder.die()
    listed = status_of(holder.path)
    assert (listed["status"], listed["lease_id"]) == ("leased", holder.lease["lease_id"])
    assert listed["recovery_reason"].startswith(f"its holder process {holder.process.pid} exited, but ")
    assert reason in listed["recovery_reason"]
    assert f"treeward return --force {holder.path}" in treeward("status").stdout
    assert get() != holder.path
    assert snapshot(holder.path) == before


def test_a_process_or_a_shell_in_the_slot_keeps_the_lease(repo, spawn):
    holder = Holder(spawn)
    sleeper = start_ready(spawn, "echo; exec sleep 100", cwd=holder.path)
    holder.die()
    assert f"({sleeper.pid})" in status_of(holder.path)["recovery_reason"]
    assert sleeper.poll() is None
    sleeper.kill()
    sleeper.wait()
    assert status_of(holder.path, cwd=holder.path)["status"] == "leased"
    assert status_of(holder.path)["status"] == "available"


def test_untracked_files_are_rescued_before_the_slot_is_freed(repo, spawn):
    git(repo, "config", "status.showUntrackedFiles", "no")
    write(repo, {".git/info/exclude": "__pycache__"})
    holder = Holder(spawn)
    write(holder.path, {"notes/plan.md": "idea", "notes/__pycache__/x.pyc": "cache"})
    holder.die()
    listed = status_of(holder.path)
    assert listed["status"] == "available"
    assert os.listdir(listed["recovery_backup"]) == ["notes"]
    assert rescued_files() == {"notes/plan.md": "idea"}
    assert (holder.path / "notes/__pycache__/x.pyc").exists()


def test_pushed_work_frees_the_slot_for_reuse(repo, spawn):
    holder = Holder(spawn, "-b", "task")
    commit(holder.path, {"work": "x"})
    holder.die()
    assert status_of(holder.path)["status"] == "leased"
    git(holder.path, "push", "-q", "origin", "task")
    assert get() == holder.path
    assert_clean(holder.path, git(repo, "rev-parse", "main"))


def test_a_slot_at_its_starting_commit_is_never_unlanded(repo, spawn):
    commit(repo, {"local": "x"})
    holder = Holder(spawn)
    git(repo, "reset", "-q", "--hard", "origin/main")
    land(repo, {"other": "y"})
    holder.die()
    assert status_of(holder.path)["status"] == "available"


def test_cleanup_by_lease_id_succeeds_after_the_holder_exits(repo, spawn):
    holder = Holder(spawn)
    write(holder.path, {"note": "x"})
    holder.die()
    treeward("return", "--if-lease-id", holder.lease["lease_id"], holder.path)
    assert rescued_files() == {"note": "x"}


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({1: "an earlier boot"}, "available"),
        ({0: "far", 1: "its boot"}, "leased"),
        ({2: "pid:[1]"}, "leased"),
    ],
)
def test_only_an_earlier_boot_of_this_machine_proves_death(repo, spawn, changes, status):
    require_linux("a boot id that is never hidden")
    holder = Holder(spawn)
    record = json.loads(record_file(holder.path).read_text())
    for position, value in changes.items():
        record["lease"]["process"][position] = value
    record_file(holder.path).write_text(json.dumps(record))
    if status == "leased":
        holder.die()
    assert status_of(holder.path)["status"] == status


def test_a_holder_in_another_pid_namespace_is_unknown(repo, spawn):
    holder = Holder(spawn)
    inside = json.loads(run(*require_pid_namespace(), "treeward", "status", "--json").stdout)
    assert [each["status"] for each in inside] == ["leased"]
    refusal = run(*require_pid_namespace(), "treeward", "return", holder.path, status=3).stderr
    assert "cannot be seen from here" in refusal


def test_an_unreadable_process_table_permits_nothing(repo):
    path = get()
    treeward("return", path)
    blind = [word for word in require_pid_namespace() if word != "--mount-proc"]
    assert json.loads(run(*blind, "treeward", "status", "--json").stdout)[0]["status"] == "unverified"
    write(path, {"README": "edited"})
    assert "Nothing was touched" in run(*blind, "treeward", "return", "--force", path, status=1).stderr
    assert (path / "README").read_text() == "edited"


REUSE = """
import subprocess
holder = subprocess.Popen(["sh", "-c", "treeward get --lease --lease-holder-pid $$ >&2; exit"])
assert holder.wait() == 0
with open("/proc/sys/kernel/ns_last_pid", "w") as file:
    file.write(str(holder.pid - 1))
heir = subprocess.Popen(["sleep", "100"])
assert heir.pid == holder.pid
subprocess.run(["treeward", "status", "--json"], check=True)
assert heir.poll() is None
"""


def test_a_reused_pid_is_not_the_holder(repo):
    listed = json.loads(run(*require_pid_namespace(), sys.executable, "-c", REUSE).stdout)
    assert [each["status"] for each in listed] == ["available"]


def test_a_lease_with_no_holder_lasts(repo):
    run("sh", "-c", "treeward get --lease; true")
    assert [each["status"] for each in statuses()] == ["leased"]
    assert treeward("prune", "--yes").stdout.startswith("No stale worktrees")


def test_a_dead_holders_tagged_processes_do_not_reach_the_next_lease(repo, spawn):
    require_linux("the tags of system programs")
    holder = Holder(spawn)
    tagged = start_ready(
        spawn, "echo; exec sleep 100", env={**os.environ, "TREEWARD_TAGS": holder.lease["lease_id"]}
    )
    write(holder.path, {"README": "edited"})
    holder.die()
    assert status_of(holder.path)["status"] == "leased" and tagged.poll() is None
    git(holder.path, "checkout", "-q", "README")
    assert get() == holder.path and tagged.wait(10)


@pytest.mark.parametrize("first_to_die", [0, 1])
def test_a_resumed_slot_is_held_until_every_holder_is_gone(repo, spawn, first_to_die):
    both = [Holder(spawn, "--resume", "--lease-holder", "A") for _ in range(2)]
    both.pop(first_to_die).die()
    assert [each["status"] for each in statuses()] == ["leased"]
    both.pop().die()
    assert [each["status"] for each in statuses()] == ["available"]


def test_cleanup_by_lease_id_succeeds_if_another_command_reclaimed_first(repo, spawn):
    holder = Holder(spawn)
    holder.die()
    cleanup = ("return", "--if-lease-id", holder.lease["lease_id"], holder.path)
    assert status_of(holder.path)["status"] == "available"
    treeward(*cleanup)
    get()
    treeward(*cleanup, status=1)


def test_resuming_with_no_holder_does_not_hide_one_that_lives(repo, spawn):
    holder = Holder(spawn, "--lease-holder", "A")
    assert get("--resume", "--lease-holder", "A") == holder.path
    assert f"process {holder.process.pid} is still running" in treeward("return", "1", status=3).stderr
    holder.die()
    assert status_of(holder.path)["status"] == "leased"
    treeward("return", "1")
