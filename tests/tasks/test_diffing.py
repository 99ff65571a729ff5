"""Two tasks side by side, work inside submodules, and tasks that git has stopped in."""

import shutil

import pytest

from tests.cli.test_list import on_a_terminal
from tests.support import git, make_repo, run, treeward
from tests.support.pool import advice, land
from tests.tasks.support import committing, start, tasks

REBASE = "git fetch -q; git rebase origin/main"


def changed(*words):
    return treeward("diff", *words).stdout.split()


def compare_two_tasks(parked):
    """Each has the file of its name, and `both`."""
    for name in parked:
        treeward("park", name)
    assert changed("a", "b", "--name-status") == ["D", "a", "A", "b", "M", "both"]
    assert changed("--name-status", "b", "a", "--", "a") == ["A", "a"]
    assert "-from a\n+from b\n" in treeward("diff", "a", "--unified=1", "b").stdout


@pytest.mark.parametrize("parked", ["", "a", "ab"])
def test_two_tasks_are_compared(repo, parked):
    for name in "ab":
        start(name, f"{committing(name, name)}; echo from {name} > both")
    compare_two_tasks(parked)


def test_a_second_word_is_a_task_a_commit_a_path_or_an_options_value(repo):
    start("a", "echo b > src/new; echo x > other")
    start("b")
    assert changed("1", "2", "--name-status") == ["D", "other", "D", "src/new"]
    assert changed("a", "main", "--name-status") == ["D", "other", "D", "src/new"]
    assert (
        changed("a", "--name-status", "src") == changed("a", "--name-status", "-S", "b") == ["A", "src/new"]
    )
    assert "two at most" in treeward("diff", "a", "b", "main", status=1).stderr
    treeward("diff", "a", "misspelt", status=1)


@pytest.fixture
def library(repo, home):
    source = make_repo(home / "library", origin=None)
    git(source, "submodule", "add", "-q", make_repo(home / "deep", origin=None), "deep")
    git(source, "commit", "-qm", "Add deep")
    git(repo, "submodule", "add", "-q", source, "lib")
    land(repo, {"README": "with a submodule"})


@pytest.mark.parametrize("step", ["", "echo c > c; git add c; git commit -qm c;"], ids=["edit", "commit too"])
def test_an_edit_in_a_submodule_is_shown(library, step):
    edits = "echo two > README; echo new > new; rm src/app.py; echo three > deep/README"
    start("x", f"git submodule -q update --init --recursive; cd lib; {step} {edits}")
    start("y")
    before, counts = treeward("diff", "x").stdout, tasks()["x"]
    assert "-one\n+two\n" in before and "-one\n+three\n" in before and "Subproject" not in before
    expected = ["M", "lib/README", *["A", "lib/c"] * bool(step), "M", "lib/deep/README", "A", "lib/new"]
    assert changed("x", "--name-status") == [*expected, "D", "lib/src/app.py"]
    treeward("park", "x")
    assert treeward("diff", "x").stdout == treeward("diff", "y", "x").stdout == before
    assert all(tasks()["x"][key] == counts[key] for key in ("work", "added", "removed", "files"))


def test_a_parked_task_that_has_only_moved_a_submodule_shows_that(library):
    start("x", f"git submodule -q update --init; cd lib; {committing('c')}")
    before = treeward("diff", "x").stdout
    treeward("park", "x")
    assert "+Subproject commit" in before and treeward("diff", "x").stdout == before


def test_an_edit_in_a_submodule_is_shown_after_its_slot_has_gone(repo, library):
    path = start("x", "git submodule -q update --init; echo two > lib/README")
    treeward("park", "x")
    treeward("destroy", path, "--yes")
    shutil.rmtree(repo / ".git/modules")
    assert changed("x", "--name-status") == ["M", "lib/README"]


@pytest.mark.parametrize(
    ("operation", "script"),
    [
        ("rebase", f"{REBASE} || true"),
        ("rebase", f"{REBASE} --apply || true"),
        ("bisect", "git bisect start HEAD HEAD~3"),
    ],
)
def test_a_task_that_git_has_stopped_in_says_so_and_keeps_its_counts(repo, spawn, operation, script):
    start("x", "; ".join(committing(name) for name in ("README", "b", "c")))
    land(repo, {"README": "theirs\n"})
    before, shown = tasks()["x"], treeward("diff", "x").stdout
    said = treeward("run", "x", "--", "sh", "-c", script).stderr
    after = tasks()["x"]
    assert (before["operation"], after["operation"], after["ahead"]) == ("", operation, 3)
    assert all(after[key] == before[key] for key in ("behind", "added", "removed", "files", "branch"))
    assert treeward("diff", "x").stdout == shown
    for output in (said, treeward("list").stdout, on_a_terminal(spawn)):
        assert f"stopped in git {operation}" in str(output)


@pytest.mark.parametrize(
    "script",
    [
        "git bisect start HEAD HEAD~2",
        f"{REBASE} || git add README",
        "git fetch -q; git merge origin/main || git add README",
    ],
    ids=["bisect", "rebase", "merge"],
)
def test_the_advice_for_a_stopped_task_works(repo, monkeypatch, script):
    monkeypatch.setenv("GIT_EDITOR", "true")
    start("x", f"{committing('README')}; {committing('b')}")
    land(repo, {"README": "theirs\n"})
    start("x", script)
    run(*advice(treeward("list").stdout.partition(")")[0]))
    assert tasks()["x"]["operation"] == ""


def test_exec_goes_on_past_a_task_whose_directory_is_gone(repo):
    _, gone, _ = (start(name) for name in "abc")
    shutil.rmtree(gone)
    done = treeward("exec", "--all", "--", "sh", "-c", "echo $TREEWARD_TASK", status=1)
    assert done.stdout.split() == ["a", "c"] and "is gone" in done.stderr
