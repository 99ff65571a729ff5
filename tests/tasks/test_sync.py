"""Keeping tasks up with their bases."""

import json
import os
import shutil

import pytest

from tests.support import commit, git, run, treeward, write
from tests.support.pool import configure_user, land, read_pid, rescued_files, rescues, snapshot
from tests.tasks.support import Running, committing, start, subjects, tasks

LINES = "".join(f"{number}\n" for number in range(30))


def sync(*arguments, status=0, **options):
    """What became of each task, in order, and what was said."""
    result = treeward("sync", "--json", *arguments, status=status, **options)
    return {each["name"]: each for each in json.loads(result.stdout)}, result.stderr


def outcomes(*arguments, **options):
    return [(name, each["outcome"]) for name, each in sync(*arguments, **options)[0].items()]


def changed(*numbers):
    return "".join(f"{'changed ' * (number in numbers)}{number}\n" for number in range(30))


def state(path):
    return snapshot(path), git(path, "branch", "--show-current"), git(path, "stash", "list"), rescues()


def left_alone(path, *arguments):
    before = state(path)
    results, said = sync(*arguments, status=3)
    assert state(path) == before
    return results[arguments[0]], said


def hook(repo, name, script):
    write(repo, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (repo / ".git/hooks" / name).chmod(0o755)


@pytest.fixture
def other(repo):
    """Somebody else's clone."""
    git(repo.parent, "clone", "-q", "origin.git", "other")
    return repo.parent / "other"


def review(other, branch, files, message="Review"):
    git(other, "fetch", "-q")
    git(other, "switch", "-q", "--detach", f"origin/{branch}")
    made = commit(other, files, message)
    git(other, "push", "-q", "origin", f"HEAD:{branch}")
    return made


def test_each_kind_of_uncommitted_work_comes_along(repo, other):
    names = ("both", "renamed", "same", "gone", "unstaged-gone", "untracked-now", "folder/file", "flat")
    land(repo, {name: LINES + name for name in names})
    path = start("x", committing("own"))
    write(path, {"both": changed(10) + "both", "same": "staged\n", "new": "staged\n", "a: *": "odd\n"})
    git(path, "rm", "-q", "gone", "folder/file", "flat")
    write(path, {"folder": "a file now\n", "flat/inner": "a folder now\n"})
    git(path, "add", ".")
    git(path, "rm", "-q", "--cached", "untracked-now")
    write(path, {"both": changed(10, 20) + "both", "renamed": changed(5) + "renamed", "same": "unstaged\r\n"})
    write(path, {"promised": "later\n", "loose/file": "untracked\n", "twin": "alike\n", "a.log": "ignored\n"})
    git(path, "add", "--intent-to-add", "promised")
    (path / "unstaged-gone").unlink()
    (path / "same").chmod(0o700)
    (path / "link").symlink_to("nowhere")
    git(path, "add", "link")
    git(other, "pull", "-q")
    git(other, "mv", "renamed", "moved")
    tip = land(other, {"both": changed(0) + "both", "twin": "alike\n"})
    (_, _, status, files), inode = snapshot(path), (path / "same").stat().st_ino
    hook(repo, "post-rewrite", 'echo "hook in $TREEWARD_DIR" >&2')

    results, said = sync(cwd=path)

    assert results["x"].items() >= {"outcome": "synced", "pulled": 1, "uncommitted": True}.items()
    assert git(path, "rev-parse", "HEAD^", "main").split() == [tip, tip] and f"hook in {path}" in said
    assert (repo / "moved").exists() and git(repo, "status", "--porcelain") == ""
    mode = files["both"][1]
    files |= {"both": (f"{changed(0, 10, 20)}both".encode(), mode), "moved": files.pop("renamed")}
    now = snapshot(path)
    assert now[3] == files and (path / "same").stat().st_ino == inode
    expected = set(status.replace(" M renamed", " M moved").split("\0")) - {"?? twin"}
    assert set(now[2].split("\0")) == expected
    assert [git(path, "show", f":{name}") for name in ("both", "same")] == [changed(0, 10) + "both", "staged"]
    assert state(path)[1:] == ("x", "", []) and not git(repo, "for-each-ref", "refs/treeward/rescue")
    assert outcomes("x", "--no-fetch") == [("x", "current")] and snapshot(path) == now


@pytest.mark.parametrize("kind", ["committed", "staged", "unstaged", "untracked"])
def test_a_conflict_touches_no_file_and_holds_up_no_other_task(repo, kind):
    name = "fresh" if kind == "untracked" else "README"
    path, fine = start("x", committing("own")), start("y")
    (commit if kind == "committed" else write)(path, {name: "ours\n"})
    if kind == "staged":
        git(path, "add", name)
        write(path, {name: git(path, "show", f"HEAD:{name}") + "\n"})
    write(path, {"own": "edited\n"})
    tip = land(repo, {name: "theirs\n"})
    times = [(path / each).stat().st_ctime_ns for each in (name, "own")]

    result, said = left_alone(path, "x", "y")

    assert (result["outcome"], result["paths"]) == ("conflict", [name])
    assert f"Commit the work, rebase onto main, and resolve the conflicts in {name}." in said
    assert times == [(path / each).stat().st_ctime_ns for each in (name, "own")]
    assert git(fine, "rev-parse", "HEAD") == tip and set(tasks()) == {"x", "y"}


def test_what_cannot_come_along_is_refused(repo):
    path = start("x", committing("own"))
    land(repo, {"README": "theirs\n", "arrives.log": "tracked\n"})
    write(path, {"own": "staged\n", "arrives.log": "ignored\n"})
    git(path, "add", "own")
    hook(repo, "pre-rebase", "echo not today >&2; exit 1")
    assert "not today" in left_alone(path, "x")[1]
    (repo / ".git/hooks/pre-rebase").unlink()

    git(path, "update-index", "--assume-unchanged", "README")
    write(path, {"README": "hidden\n"})
    assert "told to overlook, in README" in left_alone(path, "x")[1]
    git(path, "update-index", "--no-assume-unchanged", "README")
    git(path, "checkout", "README")

    git(path, "switch", "-qc", "elsewhere")
    assert "not on its own branch" in left_alone(path, "x")[1]
    git(path, "switch", "-q", "x")

    assert "Rescued" in sync("x")[1] and git(path, "status", "--porcelain") == "M  own"
    assert rescued_files() == {"arrives.log": "ignored\n"}
    assert "no task is named" in treeward("sync", "x", "typo", status=1).stderr


def test_an_edit_that_is_made_during_the_sync_stays_and_the_earlier_one_is_rescued(repo):
    path = start("x", committing("own"))
    write(path, {"README": "before\n", "own": "edited\n"})
    land(repo, {"fresh": "new\n"})
    hook(repo, "post-rewrite", "echo during > README")
    assert "was worked on during its sync" in sync("x")[1]
    assert [(path / name).read_text() for name in ("README", "own")] == ["during\n", "edited\n"]
    assert rescued_files() == {"README": "before\n"}


def test_the_local_base_moves_only_where_that_is_safe(repo, other):
    path, old = start("x", committing("own")), git(repo, "rev-parse", "main")
    tip = land(other, {"README": "theirs\n"})
    write(repo, {"README": "the owner's\n"})
    assert "Your main stays where it is" in sync("--all")[1]
    assert git(path, "rev-parse", "HEAD^", "main").split() == [tip, old]
    assert (repo / "README").read_text() == "the owner's\n"

    # The task now has the remote's commit, which a rebase on the local base would take away.
    git(repo, "checkout", "README")
    commit(repo, {"local": "x"})
    assert "have diverged" in left_alone(path, "x")[1]


def test_a_stack_goes_parents_first_and_follows_a_squash_merge(repo, other, spawn):
    page = start("page")
    api = start("z-api", f"{committing('api', 1)}; {committing('api', 2)}; git push -q origin z-api")
    start("page", f"git merge -q z-api; {committing('page')}", "--base", "z-api")
    busy, _ = Running(spawn, "busy"), start("resting", "echo edit > README")
    treeward("park", "resting")
    land(other, {"fresh": "new\n"})

    results, said = sync("--all")
    assert {name: each["outcome"] for name, each in results.items()} == {
        "z-api": "synced", "busy": "working", "resting": "parked", "page": "synced",
    }  # fmt: skip
    assert subjects(page, "HEAD") == ["Change page", "Change api", "Change api", "on main"]
    assert git(page, "rev-parse", "HEAD^") == git(api, "rev-parse", "HEAD")
    assert "diverged" not in said + treeward("list").stderr and not (busy.path / "fresh").exists()

    assert outcomes("busy", "resting", status=3) == [("busy", "working"), ("resting", "synced")]
    assert (tasks()["resting"]["state"], tasks()["resting"]["behind"]) == ("parked", 0)
    assert git(start("resting"), "diff", "--name-only") == "README"

    land(other, {"api": "2\n"}, "Squashed")
    assert dict(outcomes("page", "z-api")) == {"z-api": "merged", "page": "synced"}
    assert subjects(page, "HEAD") == ["Change page", "Squashed", "on main"] and "z-api" not in tasks()


def test_what_others_push_is_taken_in_once_and_is_never_forgotten(repo, other):
    path = start("x", f"{committing('one')}; git push -qu origin x; {committing('two')}")
    write(path, {"one": "edited\n"})
    first = review(other, "x", {"first": "x"}, "First")
    assert sync("x")[0]["x"]["taken"] == 1 and git(path, "rev-parse", "HEAD^") == first

    # From here on, the remote's branch has older versions of the task's commits.
    land(repo, {"fresh": "1"})
    assert sync("x")[0]["x"]["taken"] == 0
    git(other, "fetch", "-q")
    git(other, "merge", "-q", "--no-edit", "origin/main")
    commit(other, {"second": "x"}, "Second")
    git(other, "push", "-q", "origin", "HEAD:x")
    land(repo, {"fresh": "2"})
    sync("x")
    assert subjects(path, "HEAD") == ["Second", "Change two", "First", "Change one", "on main", "on main"]
    commit(path, {"second": "reworded"})
    assert outcomes("x") == [("x", "current")] and git(path, "diff", "--name-only") == "one"

    # The base's rebase works, and the second one does not.
    review(other, "x", {"two": "theirs\n"}, "Third")
    land(repo, {"fresh": "3"})
    for _ in range(2):
        result, _ = left_alone(path, "x")
        assert result["paths"] == ["two"] and "git merge --no-edit origin/x" in result["fix"]
    git(path, "commit", "-qam", "The rest")
    run("git", "rebase", "origin/x", cwd=path, status=1)
    git(path, "rebase", "--abort")
    assert "origin/x has 1 commit that it lacks" in treeward("land", "x", status=3).stderr


def test_a_push_that_fits_the_task_and_not_the_base_is_given_back(repo, other):
    path = start("x", f"{committing('one')}; git push -qu origin x")
    write(path, {"one": "edited\n"})
    review(other, "x", {"README": "the reviewer's\n"})
    land(repo, {"README": "the base's\n"})
    assert left_alone(path, "x")[0]["paths"] == ["README"]
    git(path, "checkout", "one")
    assert "origin/x has 1 commit that it lacks" in treeward("land", "x", status=3).stderr


def test_a_merge_that_resolves_a_conflict_is_kept(repo):
    path = start("x", committing("README", "ours"))
    land(repo, {"README": "theirs\n"})
    git(path, "merge", "-q", "--no-edit", "-X", "ours", "main")
    head, tip = git(path, "rev-parse", "HEAD"), land(repo, {"fresh": "new\n"})
    sync("x")
    assert git(path, "rev-parse", "HEAD^1", "HEAD^2").split() == [head, tip]


def test_work_that_goes_on_after_a_squash_merge_keeps_only_what_is_new(repo):
    assert sync("--all")[0] == {}
    committed, edited = (start(name, f"{committing(name, 1)}; {committing(name, 2)}") for name in "xy")
    commit(committed, {"x": "3\n"}, "More")
    write(edited, {"y": "3\n"})
    tip = land(repo, {"x": "2\n", "y": "2\n"}, "Squashed")
    assert outcomes("--all") == [("x", "synced"), ("y", "synced")]
    assert subjects(committed, "HEAD") == ["More", "Squashed"] and git(edited, "rev-parse", "HEAD") == tip
    assert [(committed / "x").read_text(), (edited / "y").read_text()] == ["3\n", "3\n"]


def test_a_child_follows_a_pushed_parent_that_was_rebased_by_hand(repo):
    api = start("api", f"{committing('README', 'ours')}; git push -q origin api")
    page = start("page", committing("page"), "--base", "api")
    land(repo, {"README": "theirs\n"})
    assert outcomes("--all", status=3) == [("api", "conflict"), ("page", "current")]
    git(api, "rebase", "-q", "-X", "theirs", "main")
    results, said = sync("--all")
    assert [each["outcome"] for each in results.values()] == ["current", "synced"] and "diverged" not in said
    assert subjects(page, "HEAD") == ["Change page", "Change README", "on main"]


def test_a_shell_that_stands_in_the_task_keeps_its_folder(repo):
    path = start("x", f"mkdir own; {committing('own/file')}; echo edit > own/file")
    land(repo, {"fresh": "new\n"})
    assert run("sh", "-ec", "treeward sync; cat file ../fresh", cwd=path / "own").stdout == "edit\nnew\n"


def test_a_rebase_that_dies_halfway_is_taken_back(repo, home, spawn):
    path = start(
        "x", f"{committing('one')}; {committing('two')}; echo edit > one; git add one; echo more > one"
    )
    land(repo, {"fresh": "new\n"})
    before = state(path)
    os.mkfifo(home / "fifo")
    hook(repo, "post-commit", "echo later > later; echo $$ > ~/hook; cat ~/fifo; kill -s KILL $PPID")
    syncing = spawn("treeward", "sync", "x")
    read_pid(home / "hook")
    syncing.kill()
    syncing.wait()
    (home / "fifo").write_text("")
    assert not (path / "two").exists() and tasks()["x"]["behind"] == 1
    (path / "later").unlink()
    assert state(path) == before


STEP = """
[[prepare]]
run = "mkdir -p node_modules; cp lock node_modules/dep; echo step > dev.log; test $(cat lock) != bad"
inputs = ["lock"]
outputs = ["node_modules"]
"""


def test_packages_follow_the_lock_file_and_the_tasks_files_outlast_that(repo, home):
    land(repo, {"lock": "1\n", ".gitignore": "node_modules\n*.log\n"})
    configure_user(home, STEP)
    path = start("x", "echo mine > dev.log")
    dep = path / "node_modules/dep"
    land(repo, {"lock": "2\n"})
    assert sync("x")[0]["x"]["prepared"] and dep.read_text() == "2\n"

    land(repo, {"lock": "3\n"})
    git(path, "rebase", "-q", "main")
    start("x", "grep -q 3 node_modules/dep; echo patch > node_modules/dep")
    assert not sync("x")[0]["x"]["prepared"] and dep.read_text() == "patch\n"

    land(repo, {"lock": "4\n"})
    git(path, "rebase", "-q", "main")
    said = treeward("run", "x", "--", "grep", "-q", "patch", "node_modules/dep").stderr
    assert "would undo the task's changes to node_modules" in said and "treeward sync x" in said
    assert "set aside" in sync("x")[1] and dep.read_text() == "4\n"
    assert "patch\n" in [each.read_text() for each in home.glob(".treeward/rescue/*/files/node_modules/dep")]

    shutil.rmtree(dep.parent)
    assert sync("x")[0]["x"]["prepared"] and dep.read_text() == "4\n"

    land(repo, {"lock": "bad\n"})
    results, said = sync("x", status=1)
    assert results["x"]["outcome"] == "synced" and "not fully set up" in said
    assert (path / "dev.log").read_text() == "mine\n"


def test_a_step_that_has_failed_in_a_task_is_a_check_of_its_landing(repo, home):
    configure_user(home, '[[prepare]]\nrun = "! grep -q bad lock"\ninputs = ["lock"]\noutputs = []')
    land(repo, {"lock": "good"})
    start("x", committing("lock", "bad"))
    assert "not fully set up" in treeward("run", "x", "--", "true").stderr
    assert "make this command pass" in treeward("land", "x", status=3).stderr
    start("x", committing("lock", "better"))
    treeward("land", "x")


def test_a_task_can_be_started_to_mend_a_step_that_fails_on_the_base(repo, home):
    configure_user(home, '[[prepare]]\nrun = "! grep -q bad lock"\ninputs = ["lock"]\noutputs = []')
    commit(repo, {"lock": "bad"})
    assert "add --with-changes" in treeward("run", "x", "--", "true", status=1).stderr
    start("x", committing("lock", "good"), "--with-changes")
    treeward("land", "x")
    start("next")


@pytest.mark.parametrize("name", ["INT", "KILL"])
def test_an_install_that_was_cut_short_is_not_taken_for_the_tasks_changes(repo, home, name):
    land(repo, {"lock": "1\n", ".gitignore": "node_modules\n"})
    half = "mkdir node_modules; echo half > node_modules/dep"
    step = f"{half}; if rm ~/stop 2>/dev/null; then kill -{name} $PPID; exit 1; fi; cp lock node_modules/dep"
    configure_user(home, f'[[prepare]]\nrun = "{step}"\ninputs = ["lock"]\noutputs = ["node_modules"]')
    dep = start("x", "echo 2 > lock") / "node_modules/dep"
    (home / "stop").touch()
    assert treeward("run", "x", "--", "true", status=None).returncode and dep.read_text() == "half\n"
    assert "did not finish last time" in treeward("run", "x", "--", "true").stderr
    assert dep.read_text() == "2\n"


def test_only_seeds_that_nobody_has_changed_are_refreshed(repo, home):
    names = ("plain.log", "edited.log", "hooked.log", "deleted.log")
    land(repo, {".worktreeinclude": "*.log\n"})
    write(repo, dict.fromkeys(names, "old\n"))
    configure_user(home, '[hooks]\npost_create = ["echo port >> hooked.log"]')
    path = start("x", "echo own > edited.log; rm deleted.log")
    write(repo, dict.fromkeys([*names, "added.log"], "new\n"))

    results, said = sync("x")

    assert sorted(results["x"]["seeds"]) == ["added.log", "plain.log"]
    assert {each.name: each.read_text() for each in path.glob("*.log")} == {
        "plain.log": "new\n", "added.log": "new\n", "edited.log": "own\n", "hooked.log": "old\nport\n",
    }  # fmt: skip
    assert "keeps its own version of" in said and rescues() == []
    assert [each.read_text() for each in home.glob(".treeward/rescue/*/files/plain.log")] == ["old\n"]
    assert not any(name.startswith(".removing") for name in os.listdir(path.parent))
    write(repo, {"plain.log": "newer\n"})
    assert sync("x")[0]["x"]["seeds"] == ["plain.log"]
