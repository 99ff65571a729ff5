"""A task has its own environment, patterns and programs, whatever treeward does with it."""

import pytest

from tests.support import commit, git, make_repo, script, treeward, write
from tests.support.pool import configure_user, get, land, private_directory, snapshot
from tests.tasks.support import committing, start, tasks


@pytest.mark.parametrize("lander", ["the user", "another task"])
def test_gits_hooks_get_the_environment_of_the_checkout_that_they_run_in(repo, home, monkeypatch, lander):
    in_task = ("post-checkout", "pre-commit", "pre-rebase", "pre-push")
    for hook in (*in_task, "post-merge"):
        shown = "$TREEWARD_TASK $CARGO_TARGET_DIR $PYTHONPATH"
        script(repo / ".git/hooks" / hook, f'echo "{shown}" > ~/{hook}')
    monkeypatch.setenv("CARGO_TARGET_DIR", f"{home}/target")
    monkeypatch.setenv("PYTHONPATH", f"{repo}/src")
    start("y")
    start("x", f"touch new; echo {shown} > ~/own")
    own = (home / "own").read_text()
    assert (home / "post-checkout").read_text() == own
    commit(repo, {"later": ""})
    treeward(
        *(["exec", "y", "--", "treeward"] if "task" in lander else []), "land", "x", "-m", "New", "--push"
    )
    assert [(home / hook).read_text() for hook in in_task] == [own] * 4
    assert (home / "post-merge").read_text().split() == [f"{home}/target", f"{repo}/src"]


def test_a_program_that_a_task_installed_outside_is_not_the_next_tasks(repo, home, monkeypatch):
    monkeypatch.setenv("GOBIN", f"{home}/bin")
    monkeypatch.setenv("CARGO_TARGET_DIR", f"{home}/target")
    start("x", "mkdir -p $GOBIN $CARGO_TARGET_DIR; touch $GOBIN/tool $CARGO_TARGET_DIR/warm")
    treeward("return", "x")
    start("y", "test ! -e $GOBIN/tool; test -e $CARGO_TARGET_DIR/warm")


def test_a_task_that_has_just_changed_line_endings_is_parked(repo):
    # git has to write the file, and then its index, within one second.
    changing = "echo 'README eol=crlf' > .gitattributes; git add -A; git commit -qm x"
    for name in "abc":
        start(name, f"{changing}; rm README; git checkout README; touch notes")
        treeward("park", name)
        assert (get() / "README").read_bytes() == b"one\n"


def test_a_task_is_parked_even_if_its_slot_cannot_be_made_clean(repo):
    path = start("x", f"{committing('a')}; echo mine > README")
    before = snapshot(path)
    git(repo, "config", "filter.odd.clean", "echo $$")
    write(repo, {".git/info/attributes": "README filter=odd\n"})
    git(repo, "config", "filter.odd.smudge", "echo $$")
    assert "still not clean" in treeward("park", "x", status=1).stderr
    (repo / ".git/info/attributes").unlink()
    assert tasks()["x"]["state"] == "parked" and snapshot(start("x")) == before


def test_a_hook_is_told_to_make_again_a_folder_that_left_with_a_tasks_file(repo, home):
    configure_user(home, "[hooks]\npost_create = ['[ $TREEWARD_NEW = 0 ] || mkdir -p cache']")
    for name in "xy":
        start(name, "touch cache/dev")
        treeward("return", name)


@pytest.mark.parametrize("change", ["add other", "disable"])
def test_a_task_comes_back_with_its_own_sparse_patterns(repo, change):
    land(repo, {"other/file": "", "third/file": ""})
    git(repo, "sparse-checkout", "set", "src")
    before = snapshot(start("x", f"git sparse-checkout {change}; echo edit > other/file"))
    treeward("park", "x")
    assert snapshot(start("x")) == before
    treeward("land", "x", "-m", "Edit")
    assert not (get() / "other").exists()


def test_land_removes_the_lock_of_a_git_that_has_died(repo):
    path = start("x", committing("a"))
    (private_directory(path) / "index.lock").touch()
    treeward("land", "x", "--dry-run", status=3)
    treeward("land", "x")


def test_an_edit_in_a_submodule_is_compared_with_another_tasks_pin(repo):
    git(repo, "submodule", "add", "-q", make_repo(repo.parent / "library", origin=None), "lib")
    land(repo, {"README": "with a submodule"})
    start("x", "git submodule update --init; echo x > lib/README")
    start("y", f"git submodule update --init; cd lib; {committing('README', 'y')}; git -C .. commit -qam Pin")
    assert treeward("diff", "x", "y", "--name-status").stdout == "M\tlib/README\n"
