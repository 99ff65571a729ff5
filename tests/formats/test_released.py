"""What each released version stored must open whole. The samples were written by that version."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import git, make_repo, run, treeward
from tests.support.pool import (
    Holder,
    configure,
    get,
    hide_from_the_untracked_cache,
    record_file,
    rescued_files,
    restore_latest,
    status_of,
)
from tests.tasks.support import committing, start, subjects, tasks
from treeward.guard.saved import Selection


def released(name):
    """Runs a test on each version's sample of that name."""
    found = sorted(path.parent for path in Path(__file__).parent.glob(f"v*/{name}"))
    return pytest.mark.parametrize("samples", found, ids=lambda path: path.name)


@pytest.fixture
def dated_repo(home, monkeypatch):
    """The repository that the samples came from, commit for commit."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-01-01T00:00:00Z")
    repo = make_repo(home.parent / "app")
    monkeypatch.chdir(repo)
    return repo


def put_record(path, sample):
    record, stored = json.loads(record_file(path).read_text()), json.loads(sample.read_text())
    places = {key: record[key] for key in ("path", "store", "admin", "repo")}
    record_file(path).write_text(json.dumps({**stored, **places}))
    return stored


@released("treeward-slot.json")
def test_a_slot_record(dated_repo, samples):
    stored = put_record(path := get(), samples / "treeward-slot.json")
    listed = status_of(path)
    assert (listed["lease_id"], listed["lease_holder"]) == (stored["lease"]["id"], "agent")
    assert (listed["status"], listed["port"]) == ("leased", stored["port"])


@pytest.fixture
def task(dated_repo):
    """The samples' task b, which began at a commit that main has since lost."""
    git(dated_repo, "config", "core.logAllRefUpdates", "false")
    shutil.rmtree(dated_repo / ".git/logs")
    run("sh", "-ec", committing("a"))
    return start("b", committing("b"))


@released("task-slot.json")
def test_a_task_gets_the_point_at_which_its_work_begins(dated_repo, task, samples):
    put_record(task, samples / "task-slot.json")
    git(dated_repo, "reset", "-q", "--hard", "HEAD~")
    treeward("land", "b")
    assert subjects(dated_repo) == ["Change b"]


@released("from-slot.json")
def test_a_task_that_was_started_from_another_has_yet_to_do_its_work(task, samples):
    put_record(start("d", "true", "--from", "b"), samples / "from-slot.json")
    treeward("land", "b")
    assert list(tasks()) == ["d"]


@released("parked")
def test_a_parked_task(dated_repo, home, samples):
    run("sh", "-ec", f"{committing('a')}; git switch -qc b; {committing('b')}; git switch -q main")
    git(dated_repo, "reset", "-q", "--hard", "HEAD~")
    entry = shutil.copytree(samples / "parked", home / ".treeward/rescue/20200101-000000-000000-parked")
    for file in entry.glob("*.json"):
        file.write_text(file.read_text().replace("/scratch", str(home.parent)))
    assert [tasks()["b"][key] for key in ("state", "ahead", "files")] == ["parked", 1, 2]
    treeward("land", "b", "-m", "New")
    assert subjects(dated_repo) == ["New", "Change b"]


def test_a_slot_that_version_1_leased_is_upgraded_in_place(repo, spawn):
    holder = Holder(spawn)
    git(repo, "worktree", "unlock", holder.path)
    hide_from_the_untracked_cache(holder.path)
    record = json.loads(record_file(holder.path).read_text())
    del record["outdated"], record["lease"]["declared"], record["lease"]["task"], record["lease"]["agent"]
    record_file(holder.path).write_text(json.dumps({**record, "version": 1}))

    assert status_of(holder.path)["lease_id"] == holder.lease["lease_id"]
    assert git(holder.path, "status", "--porcelain") == "?? src/notes.txt"
    assert "locked" in git(repo, "worktree", "list")
    holder.die()
    assert status_of(holder.path)["status"] == "available" and rescued_files() == {"src/notes.txt": "hidden"}


@released("rescue")
def test_a_rescue(dated_repo, home, samples):
    shutil.copytree(samples / "rescue", home / ".treeward/rescue/20200101-000000-000000")
    path = restore_latest()
    assert git(path, "status", "--porcelain") == "MM README\n D src/app.py\n?? note"
    assert [git(path, "show", name) for name in ("HEAD:committed", ":README")] == ["c", "staged"]
    assert (path / "README").read_text() == "unstaged\n"


@released("treeward-trust.json")
def test_trust(dated_repo, samples):
    configure(dated_repo, '[hooks]\npre_destroy = ["true"]')
    stored = (samples / "treeward-trust.json").read_text().replace("/scratch", str(dated_repo.parent))
    (dated_repo / ".git/treeward-trust.json").write_text(stored)
    assert "was not run" not in treeward("destroy", "--yes", "--include-leased", get()).stderr


@released("guard-session.json")
def test_a_saved_guard_session(samples):
    saved = Selection.from_json(json.loads((samples / "guard-session.json").read_text()))
    folders = () if samples.name == "v1" else ("/scratch/papers/",)
    assert (saved.mode, saved.roots) == ("implement", ("/scratch/app",))
    assert saved.files == ("/scratch/notes", *folders)
    assert saved.slots == (("/scratch/app", "0" * 32),) and saved.implicit


@released("parked")
def test_a_parked_task_whose_base_is_gone_lands_only_its_own_commits(dated_repo, home, samples):
    run("sh", "-ec", f"{committing('a')}; git switch -qc b; {committing('b')}; git switch -q main")
    git(dated_repo, "reset", "-q", "--hard", "HEAD~")
    git(dated_repo, "reflog", "expire", "--expire=now", "main")  # which would show that main once had `a`
    entry = shutil.copytree(samples / "parked", home / ".treeward/rescue/20200101-000000-000000-parked")
    for file in entry.glob("*.json"):
        stored = json.loads(file.read_text().replace("/scratch", str(home.parent)))
        file.write_text(json.dumps({**stored, "base": "gone"}))
    treeward("land", "b", "--base", "main", "-m", "New")
    assert subjects(dated_repo) == ["New", "Change b"]
