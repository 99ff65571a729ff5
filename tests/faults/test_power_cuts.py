"""Cuts the power at each command's git calls and writes. CI tries a seeded few; `make soak` tries all."""

import hashlib
import os
import random
import shutil
from pathlib import Path

import pytest

from tests.faults import tasks
from tests.faults import test_crashes as crashes
from tests.faults.disks import Disk, private_mounts
from tests.faults.invariants import SOAK, assert_clone_works, assert_in_order, assert_nothing_lost
from tests.support import ROOT, commit, git, make_repo, require, run, script, treeward, write
from tests.support.pool import (
    assert_clean,
    get,
    land,
    rescued_files,
    restore_latest,
    snapshot,
    status_of,
    statuses,
)
from tests.tasks.support import start
from tests.vcs.jj import support as jujutsu

POINTS_IN_CI = 1
pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600 if SOAK else 300)]


@pytest.fixture
def scratch(tmp_path):
    with private_mounts():
        yield tmp_path.resolve()


@pytest.fixture
def disk(scratch, home, monkeypatch):
    """Holds the home and the clone, and not the remote."""
    disk = Disk(scratch, scratch / "disk")
    monkeypatch.setenv("HOME", str(shutil.copytree(home, disk.place / "home")))
    return disk


@pytest.fixture
def upstream(scratch):
    clone = make_repo(scratch / "upstream")
    land(clone, {".worktreeinclude": ".env\n"})
    return clone


@pytest.fixture
def app(disk, upstream, monkeypatch):
    git(disk.place, "clone", "-q", "--no-local", upstream.parent / "origin.git", "app")
    write(disk.place / "app", {".env": "seed\n"})
    monkeypatch.chdir(disk.place / "app")
    disk.sync()
    return disk.place / "app"


def cuts(disk, command, record_property, *, provoked):
    """Runs the command once, then yields each point, with the disk as a power cut there would leave it."""
    counts = disk.image.parent / "counts"
    counts.mkdir()
    faults = {"FAULT_COUNTS": counts, "FAULT_POINT": "", "FAULT_IMAGE": disk.image}
    faults |= {"FAULT_JOURNAL": disk.place / "journal" if provoked else "", "PYTHONPATH": crashes.INJECTORS}
    environment = {**os.environ, **faults, "PATH": f"{crashes.INJECTORS}:{os.environ['PATH']}"}
    disk.sync()
    treeward(*command, env=environment)
    points = sorted(each.stem for each in counts.glob("*.image"))
    run("power-cut", "end", env=environment)
    assert len(points) > 5
    if not SOAK:
        points = random.Random(len(points)).sample(points, POINTS_IN_CI)
    for point in ["end", *points]:
        print(point)
        disk.restart_from(counts / f"{point}.image")
        yield point
    shutil.rmtree(counts)
    record_property("power cuts", len(points) + 1)


def fetching_get(repo):
    treeward("return", get())
    land(repo.parent.parent / "upstream", {"src/app.py": "moved\n", "fresh/file": "new\n"})
    return ["get", "--lease", "-b", "team/task"], []


def assert_files_match_head(path):
    """By content, since git's own status believes the sizes and times in the index."""
    rows = [row.split(None, 3) for row in git(path, "ls-tree", "-r", "HEAD").splitlines()]
    assert git(path, "hash-object", *(row[3] for row in rows)).split() == [row[2] for row in rows]


SCENARIOS = [
    *(crashes.cold_get, crashes.warm_get, fetching_get, crashes.clean_return, crashes.forced_return),
    *(crashes.restore, crashes.destroy, crashes.prune),
]


@pytest.mark.parametrize("provoked", [True, False], ids=["journal-committed", "calm"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_next_command_repairs_any_power_cut(disk, app, scenario, provoked, record_property):
    home = disk.place / "home"
    command, work = scenario(app)
    for point in cuts(disk, command, record_property, provoked=provoked):
        assert_clone_works(app)
        listed = statuses()
        assert_in_order(app, home, listed)
        assert {each["status"] for each in listed} <= {"available", "leased"}
        assert_nothing_lost(app, home, work)
        if point == "end" and command[0] == "get":
            assert_files_match_head(listed[0]["path"])
            assert Path(listed[0]["path"], ".env").read_text() == "seed\n"
        taken = get("--no-fetch")
        assert_clean(taken, git(app, "rev-parse", "origin/main"))
        assert_files_match_head(taken)
        treeward("return", "--all", "--force")
        assert_nothing_lost(app, home, work)


@pytest.mark.parametrize("provoked", [True, False], ids=["journal-committed", "calm"])
@pytest.mark.parametrize(
    "scenario",
    [tasks.land_rebased, tasks.land_with_message, tasks.land_squashed, tasks.park, tasks.unpark, tasks.sync],
)
def test_a_task_outlasts_any_power_cut(disk, app, scenario, provoked, record_property):
    command, verify = scenario(app, disk.place / "home")
    for _ in cuts(disk, command, record_property, provoked=provoked):
        verify()
        assert_clone_works(app)


@pytest.mark.parametrize("hook", ["post-commit", "post-rewrite"])
def test_a_task_outlasts_a_power_cut_in_a_long_rebase(disk, app, hook):
    path = start("x", "for n in $(seq 25); do echo $n > file$n; git add .; git commit -qm $n; done")
    commit(app, {"later": "x"})
    before, counts = snapshot(path), disk.image.parent
    faults = f"FAULT_COUNTS={counts} FAULT_IMAGE={disk.image} FAULT_JOURNAL={disk.place}/journal"
    script(app / ".git/hooks" / hook, f"[ ! -e file25 ] || {faults} {crashes.INJECTORS}/power-cut rebase")
    disk.sync()
    treeward("land", "x")
    disk.restart_from(counts / "rebase.image")
    assert [each["name"] for each in tasks.repaired(app, disk.place / "home")] == ["x"]
    assert (snapshot(path), git(path, "branch", "--show-current")) == (before, "x")
    assert_clone_works(app)


@pytest.mark.parametrize("branch", [(), ("-b", "team/task")], ids=["detached", "on-a-branch"])
@pytest.mark.parametrize("ending", ["return --force", "destroy --yes --include-leased --include-unlanded"])
def test_an_announced_rescue_restores_work_that_was_never_synced(disk, app, ending, branch):
    path = get(*branch)
    disk.sync()
    crashes.work_in(path)
    (path / "arrives.log").unlink()
    before = snapshot(path)
    assert "Rescued" in treeward(*ending.split(), path).stderr
    disk.commit_journal()
    disk.cut()
    assert_clone_works(app)
    restored = restore_latest()
    # Dropping the rescue leaves the restored files as the only copies.
    treeward("rescue", "drop", "--older-than", "0s", "--yes")
    disk.cut()
    assert_clone_works(app)
    assert status_of(restored)["status"] == "leased"
    assert snapshot(restored) == before


def test_a_rescue_on_another_filesystem_is_durable_and_syncs_nothing_else(scratch, home, repo):
    disk = Disk(scratch, home / ".treeward" / "rescue")
    path, work = get(), {f"{folder}file-{n}": f"work {n}\n" for n in range(50) for folder in ("", "new/")}
    write(path, work)
    write(disk.place, {"bystander": "never synced"})
    treeward("return", "--force", path)
    disk.cut()
    assert rescued_files() == work
    assert (disk.place / "bystander").read_text() == ""


def test_a_restart_mends_only_what_never_reached_the_disk(disk, app):
    path = get()
    # Zeros of the right length, which the index vouches for, are what a half-written extent leaves.
    commit(path, {"zeroed": "content\n", "emptied": "content\n", "edited": "content\n"})
    blob = git(path, "rev-parse", "HEAD:zeroed")
    write(path, {"zeroed": "\0" * 8})
    os.utime(path / "zeroed", (1, 1))
    git(path, "add", "zeroed")
    index = Path(git(path, "rev-parse", "--git-path", "index"))
    forged = index.read_bytes()[:-20].replace(
        bytes.fromhex(git(path, "rev-parse", ":zeroed")), bytes.fromhex(blob)
    )
    index.write_bytes(forged + hashlib.sha1(forged).digest())
    assert git(path, "status", "--porcelain") == ""
    write(path, {"emptied": "", "edited": "con"})
    disk.sync()
    disk.cut()
    assert status_of(path)["changed_files"] == ["edited", "emptied"]
    assert [(path / name).read_text() for name in ("zeroed", "emptied", "edited")] == ["content\n", "", "con"]


@pytest.fixture
def jj_app(disk, upstream, monkeypatch):
    require("jj")
    monkeypatch.setenv("PATH", f"{ROOT / '.tools' / 'newest-git'}{os.pathsep}{os.environ['PATH']}")
    for name, value in (("JJ_USER", "Test"), ("JJ_EMAIL", "test@example.invalid"), ("TREEWARD_VCS", "jj")):
        monkeypatch.setenv(name, value)
    jujutsu.jj(disk.place, "git", "clone", "--colocate", upstream.parent / "origin.git", "app")
    monkeypatch.chdir(disk.place / "app")
    disk.sync()
    return disk.place / "app"


def test_a_jj_rescue_survives_with_its_repository(disk, jj_app):
    path = get("-b", "task")
    disk.sync()
    jujutsu.commit(path, {"committed": "work: commit\n"})
    write(path, {"README": "work: recorded\n"})
    jujutsu.jj(path, "status")
    write(path, {"new/file": "work: untracked\n"})
    before = jujutsu.contents(path)
    assert "Rescued" in treeward("return", "--force", path).stderr
    disk.commit_journal()
    disk.cut()
    assert_clone_works(jj_app)
    jujutsu.jj(jj_app, "status")
    assert jujutsu.contents(restore_latest()) == before


@pytest.mark.parametrize("ending", [None, "return --force", "destroy --yes --include-leased"])
def test_a_jj_repository_survives_any_power_cut(disk, jj_app, ending, record_property):
    command = ["get", "--lease", "-b", "task"]
    if ending:
        write(path := get(), {"README": "work: edit\n"} if "force" in ending else {})
        command = [*ending.split(), path]
    for _ in cuts(disk, command, record_property, provoked=True):
        assert_clone_works(jj_app)
        jujutsu.jj(jj_app, "status")
        taken = get("--no-fetch")
        assert (taken / "README").read_text() == "one\n"
        for each in statuses():
            if each["next_step"]:
                run("sh", "-c", each["next_step"].rpartition(": ")[2])
        treeward("return", "--all", "--force")
        assert {each["status"] for each in statuses()} == {"available"}
        if ending and "force" in ending:
            assert_nothing_lost(jj_app, disk.place / "home", ["work: edit\n"])
