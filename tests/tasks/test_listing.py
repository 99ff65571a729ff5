"""What `list` and `diff` say of a task's work, and that they touch nothing."""

import os

import pytest

from tests.support import BAD_BYTE, commit, contents, git, treeward, write
from tests.support.pool import land, private_directory
from tests.tasks.support import Running, committing, start, tasks
from tests.vcs.git.support import clone

LINES = "".join(f"{number}\n" for number in range(20))


def conflicts():
    return {
        name: {each["with"]: each["paths"] for each in task["conflicts"]} for name, task in tasks().items()
    }


def test_the_numbers_are_against_the_base(repo):
    path = start("x", f"{committing('a')}; git mv README READ.md; git commit -qm move")
    write(path, {"src/app.py": "a\nB\n", "new/file": "1\n2\n", "a.log": "ignored", ".DS_Store": ""})
    land(repo, {"later": "x\n"})
    task = tasks()["x"]
    shown = [task[key] for key in ("branch", "state", "work", "ahead", "behind", "added", "removed", "files")]
    assert shown == ["x", "stopped", "uncommitted", 2, 1, 4, 2, 4]


def test_state_comes_from_processes_where_there_are_no_hooks(repo, spawn):
    running = Running(spawn, "a-busy")
    start("b-waiting")
    assert [(name, each["state"]) for name, each in tasks().items()] == [
        ("b-waiting", "stopped"),
        ("a-busy", "working"),
    ]
    running.finish()
    assert tasks()["a-busy"]["state"] == "stopped"


def test_conflicts_are_real_merges_of_all_the_work(repo):
    land(repo, {"shared": LINES})
    write(start("top"), {"shared": LINES.replace("1\n", "one\n", 1), "same": "alike"})
    write(start("bottom"), {"shared": LINES.replace("18", "eighteen"), "same": "alike", "new": "mine"})
    commit(start("rival"), {"shared": LINES.replace("1\n", "uno\n", 1), "new": "ours", "thing/inner": "x"})
    write(start("file"), {"thing": "x"})
    assert conflicts() == {
        "top": {"rival": ["shared"]},
        "bottom": {"rival": ["new"]},
        "rival": {"top": ["shared"], "bottom": ["new"], "file": ["thing"]},
        "file": {"rival": ["thing"]},
    }


def test_a_conflict_with_the_base_is_not_blamed_on_a_newer_task(repo):
    land(repo, {"shared": LINES})
    write(start("old"), {"README": "mine\n", "shared": LINES.replace("1\n", "one\n", 1)})
    land(repo, {"README": "theirs\n"})
    write(start("new"), {"shared": LINES.replace("18", "eighteen")})
    assert conflicts() == {"old": {"main": ["README"]}, "new": {}}
    treeward("park", "old")
    assert conflicts() == {"old": {"main": ["README"]}, "new": {}}


def test_diff_shows_all_the_work_and_takes_gits_options(repo):
    path = start("x", committing("a"))
    odd = f'odd "name\n{BAD_BYTE}'
    write(path, {"README": "edited\n", "new/file": "new\n", odd: "x\n", "run.sh": ""})
    (path / "run.sh").chmod(0o755)
    (path / "link").symlink_to("README")
    (path / "src/app.py").unlink()
    land(repo, {"later": "x"})
    shown = treeward("diff", "x", "--name-only", "-z").stdout
    git(path, "add", "-A")
    assert shown == git(path, "diff", "--cached", "--name-only", "-z", "HEAD~")
    assert treeward("diff", "x").stdout.strip() == git(path, "diff", "--cached", "HEAD~").strip()
    assert treeward("diff", "--name-only", "--", "new", cwd=path).stdout == "new/file\n"
    assert "did you mean x" in treeward("diff", "xx", status=1).stderr


@pytest.mark.parametrize("command", ["list", "diff one", "land one -m x --dry-run"])
def test_looking_writes_nothing_and_needs_no_lock(repo, command):
    paths = [start(name, f"{committing(name)}; echo secret {name} > README") for name in ("one", "two")]
    treeward("list")
    if not command.startswith("land"):
        (private_directory(paths[0]) / "index.lock").touch()
    before = contents(repo / ".git")
    assert "one" in "".join(vars(treeward(*command.split()))[stream] for stream in ("stdout", "stderr"))
    assert contents(repo / ".git") == before and os.listdir(os.environ["TMPDIR"]) == []


def test_a_base_that_has_diverged_is_mentioned(repo):
    land(clone(repo, "other"), {"theirs": "x"})
    commit(repo, {"ours": "x"})
    start("x", committing("a"))
    for command in ("list", "diff x"):
        assert "main and origin/main have diverged" in treeward(*command.split()).stderr
    assert (tasks()["x"]["ahead"], tasks()["x"]["files"]) == (1, 1)


def test_a_damaged_task_does_not_hide_the_others(repo):
    (start("broken") / ".git").unlink()
    start("fine")
    assert [bool(each["error"]) for each in tasks().values()] == [True, False]


def test_all_lists_every_repository_from_anywhere(repo):
    start("here")
    start("there", cwd=clone(repo, "other"))
    assert list(tasks()) == ["here"] and sorted(tasks("--all", cwd="/")) == ["here", "there"]
