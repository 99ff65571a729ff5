import pytest

from tests.support import commit, git, run, treeward, write
from tests.support.pool import advice, configure, get, rescued_files, rescues, snapshot, start_ready, statuses
from tests.tasks.support import Running, committing, start, tasks


@pytest.mark.parametrize("slot_is_free", [True, False])
def test_all_of_a_task_comes_back(repo, slot_is_free):
    other = get()
    path = start("x", f"{committing('a')}; echo staged > README; git add README; rm src/app.py")
    write(path, {"README": "unstaged", "new/file": "new", ".env": "secret"})
    treeward("return", other)
    before, listed = snapshot(path), tasks()["x"]
    said = treeward("park", "x").stderr
    parked = tasks()["x"]
    assert (parked["state"], parked["path"]) == ("parked", None)
    assert [parked[key] == listed[key] for key in ("work", "files", "added", "ahead")] == [True] * 4
    assert {each["status"] for each in statuses()} == {"available"} and not (path / ".env").exists()
    if not slot_is_free:
        treeward("lease", path)
    run(*advice(said))
    back = start("x")
    assert (back == path) == slot_is_free and snapshot(back) == before
    assert git(back, "branch", "--show-current") == "x" and rescues() == []


def test_rescue_drop_never_takes_a_parked_task(repo, home):
    start("x", "echo x > new")
    treeward("park", "x")
    (entry,) = (home / ".treeward/rescue").iterdir()
    treeward("rescue", "drop", "--older-than", "0s", "--yes")
    assert "parked task x" in treeward("rescue", "drop", entry.name, "--yes", status=3).stderr
    treeward("prune", "--yes")
    assert (start("x") / "new").exists()


def test_a_parked_task_can_be_renamed_compared_landed_and_returned(repo):
    start("one", committing("a"))
    start("two", "echo x > new")
    treeward("park", "one", "two")
    treeward("rename", "one", "first")
    assert treeward("diff", "two", "--name-only").stdout == "new\n"
    assert "is parked" in treeward("exec", "two", "--", "true", status=1).stderr
    treeward("land", "first")
    run(*advice(treeward("return", "two", status=3).stderr))
    assert tasks() == {} and (repo / "a").exists() and rescued_files() == {"new": "x\n"}


@pytest.mark.parametrize("change", ["deleted", "moved", "moved under edits"])
def test_the_branch_may_change_while_a_task_is_parked(repo, change):
    path = start("x", f"{committing('a')}; echo s > .env" + ("; echo edit > a" if "edits" in change else ""))
    head = git(path, "rev-parse", "HEAD")
    treeward("park", "x")
    if change == "deleted":
        git(repo, "branch", "-D", "x")
        git(repo, "gc", "-q", "--prune=now")
    else:
        git(repo, "switch", "-q", "x")
        moved = commit(repo, {"a": "newer"})
        assert "checked out in" in treeward("resume", "x", status=1).stderr
        git(repo, "switch", "-q", "main")
    path = start("x")
    assert (
        git(path, "rev-parse", "HEAD") == (moved if change == "moved" else head) and (path / ".env").exists()
    )
    assert git(path, "branch", "--show-current") == ("" if "edits" in change else "x")
    assert git(repo, "rev-parse", "x") == (head if change == "deleted" else moved)


def test_a_task_that_is_in_use_or_in_a_rebase_is_not_parked(repo, spawn):
    running = Running(spawn, "x", committing("a"))
    assert "being run" in treeward("park", "x", status=3).stderr
    running.finish()
    visitor = start_ready(spawn, "echo; exec sleep 100", cwd=running.path)
    assert f"({visitor.pid})" in treeward("park", "x", status=3).stderr and visitor.poll() is None
    visitor.kill()
    visitor.wait()
    git(running.path, "rebase", "--exec", "false", "main", status=1)
    assert "rebase is under way" in treeward("park", "x", status=3).stderr


def test_a_task_that_was_parked_off_its_branch_comes_back_so_and_no_move_is_reported(repo):
    start("x", f"{committing('a')}; git checkout -q --detach HEAD~")
    treeward("park", "x")
    back = treeward("run", "x", "--", "git", "rev-parse", "HEAD")
    assert back.stdout.strip() == git(repo, "rev-parse", "x~") and "has moved" not in back.stderr


def test_a_task_stays_parked_if_no_task_could_land(repo):
    start("x", committing("a"))
    treeward("park", "x")
    configure(repo, '[hooks]\npre_land = ["true"]')
    assert "not trusted" in treeward("land", "x", status=3).stderr
    assert tasks()["x"]["state"] == "parked"
