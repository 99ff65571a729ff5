"""On a filesystem that ignores case and Unicode form, one place has many spellings."""

import os
import signal
import unicodedata

import pytest

from tests.guard.host import StandIn
from tests.support import commit, git, make_repo, require_linux, treeward, write
from tests.support.pool import Holder, get, rescued_files, rescues, start_ready, status_of, statuses
from treeward import files, writers

SLEEP = "echo; exec sleep 100"


@pytest.fixture
def loose(home):
    if not os.path.exists(home.with_name("HOME")):
        pytest.skip("needs a Mac's filesystem")


def respelt(path):
    """With its last three names in upper case."""
    return path.parents[2] / str(path.relative_to(path.parents[2])).upper()


def test_names_that_the_filesystem_tells_apart_are_different_places(home):
    require_linux("a filesystem that heeds case")
    (home / "code").mkdir()
    for _ in ("absent", "present"):
        assert files.real_path(home / "Code/x") == f"{home}/Code/x"
        assert not files.within(f"{home}/Code/x", f"{home}/code")
        (home / "Code").mkdir(exist_ok=True)


def test_a_path_takes_its_stored_spelling_as_far_as_it_exists(loose, home):
    stored = home / unicodedata.normalize("NFD", "Café") / "1" / "Straße"
    stored.mkdir(parents=True)
    typed = home / "CAFÉ/1/straße"
    assert files.real_path(typed / "New/x") == f"{stored}/New/x"
    assert files.rest(f"{typed}/New", str(stored)) == "/New" and files.same(str(typed), str(stored))
    assert not files.within(f"{typed}2", str(stored))
    stored.rename(home / "aside").rename(stored.with_name("STRAßE"))
    assert files.real_path(typed) == str(stored.with_name("STRAßE"))


def test_a_repository_has_one_pool(loose, home):
    repo = make_repo(home / unicodedata.normalize("NFD", "Café"), origin=None)
    first, second = get(cwd=repo), get(cwd=home / "café", env={**os.environ, "HOME": str(respelt(home))})
    assert first.parent.parent == second.parent.parent
    treeward("return", unicodedata.normalize("NFC", str(respelt(first))))
    assert get(cwd=home / "CAFÉ") == first


@pytest.mark.parametrize("folder", ["code", "pools"])
def test_a_slot_outlasts_the_respelling_of_a_folder(loose, home, folder):
    repo, root = make_repo(home / "code/app", origin=None), home / "pools"
    write(slot := get("--root", root, cwd=repo), {"README": "edited"})
    (home / folder).rename(home / "aside").rename(home / folder.upper())
    (listed,) = statuses("--root", root, cwd=repo)
    assert (listed["status"], listed["path"]) == (
        "leased",
        str(slot).replace(f"/{folder}/", f"/{folder.upper()}/"),
    )
    treeward("return", "--force", slot)
    assert rescued_files_in(root) == ["edited"] and str(get("--root", root, cwd=repo)) == listed["path"]


def rescued_files_in(root):
    return [path.read_text() for path in root.glob(".treeward/rescue/*/files/*")]


@pytest.mark.parametrize("how", ["inside", "writing"])
def test_a_process_holds_a_slot_under_any_spelling(loose, repo, spawn, how):
    holder = Holder(spawn)
    place = respelt(holder.path)
    if how == "inside":
        visitor = start_ready(spawn, SLEEP, cwd=place)
    else:
        visitor = start_ready(spawn, f"exec 3>>{place}/readme; {SLEEP}", cwd="/")
    holder.die()
    assert get() != holder.path and f"({visitor.pid})" in status_of(holder.path)["recovery_reason"]
    if how == "inside":
        treeward("return", holder.path)
        assert visitor.wait(10) == -signal.SIGTERM


def test_the_guard_knows_a_worktree_under_any_spelling(loose, repo, spawn):
    first, second = StandIn(spawn), StandIn(spawn)
    assert first.write(repo / "a") == first.write(repo.with_name("APP") / "b") == ""
    assert "is held by" in second.write(repo.with_name("App") / "c")


def test_a_file_that_does_not_exist_yet_has_one_write_lock(loose, home):
    lock = writers.WriterLock(f"{home}/Café.md", "an agent", os.getpid(), file=True)
    assert writers.observe(unicodedata.normalize("NFD", f"{home}/café.MD"), file=True).state == writers.HELD
    lock.release()


def push_tree(repo, contents):
    """Add to main without a checkout, as somebody on Linux would have. None deletes a path."""
    index = {"env": {**os.environ, "GIT_INDEX_FILE": str(repo.parent / "index")}}
    exact = ("-c", "core.ignoreCase=false")
    git(repo, "read-tree", "origin/main", **index)
    for path, content in contents.items():
        blob = git(repo, "hash-object", "-w", "--stdin", input=content or "")
        git(
            repo,
            *exact,
            "update-index",
            "--index-info",
            input=f"{100644 if content else 0} {blob}\t{path}\n",
            **index,
        )
    made = git(repo, "commit-tree", git(repo, "write-tree", **index), "-p", "origin/main", "-m", "on Linux")
    git(repo, "push", "-q", "origin", f"{made}:main")


def test_tracked_twins_do_not_make_a_slot_dirty_or_hide_an_edit(loose, repo):
    push_tree(repo, {"readme": "twin\n", "SRC/app.py": "twin\n"})
    treeward("return", slot := get())
    assert status_of(slot)["status"] == "available" and get() == slot and rescues() == []
    write(slot, {"README": "edited"})
    treeward("return", slot, status=3)
    treeward("return", "--force", slot)
    assert set(rescued_files().values()) == {"edited"} and get() == slot


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ([{"readme": "twin\n"}, {"readme": None}], "one\n"),
        ([{"readme": "twin\n"}, {"README": None}], "twin\n"),
        ([{"readme": "one\n"}, {"readme": None}], "one\n"),
        ([{"readme": "renamed\n", "README": None}], "renamed\n"),
        ([{"readme": "renamed\n", "README": None}, {"README": "back\n", "readme": None}], "back\n"),
    ],
)
def test_a_slot_follows_a_base_in_which_twins_come_and_go(loose, repo, steps, left):
    treeward("return", slot := get())
    for step in steps:
        push_tree(repo, step)
        assert get() == slot
        treeward("return", slot)
    assert (slot / "README").read_text() == left and rescues() == []
    assert git(slot, "status", "--porcelain") == ""


@pytest.mark.parametrize("shown", ["README", "readme"])
def test_a_task_lands_without_changing_a_twin(loose, repo, shown):
    push_tree(repo, {"readme": "twin\n"})
    git(repo, "reset", "-q", "--hard", "origin/main")
    treeward("run", "notes", "--", "sh", "-c", f"echo x > notes; git show HEAD:{shown} > README")
    commit(repo, {"later": "x"})
    treeward("land", "notes", "-m", "Add notes")
    assert git(repo, "diff", "--name-only", "origin/main", "main") == "later\nnotes"
