"""Stops each command at its git calls and its writes. CI tries a seeded few; `make soak` tries them all.

SOAK=once tries each point with just one of the signals.
"""

import os
import random
import shutil
from pathlib import Path

import pytest

from tests.faults import tasks
from tests.faults.invariants import SOAK, assert_in_order, assert_nothing_lost
from tests.migrate.pools import LEASE, TreehousePool
from tests.support import commit, git, run, treeward, write
from tests.support.pool import assert_clean, configure, get, land, rescues, snapshot, statuses

INJECTORS = Path(__file__).parent / "injectors"
SIGNALS = ("INT", "KILL", "GROUP")
TRIALS_IN_CI = 6
pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600 if SOAK else 300)]


def work_in(path):
    """Make one of each kind of work, and return the contents that must survive."""
    commit(path, {"committed": "work: commit\n"})
    write(path, {"README": "work: staged\n"})
    git(path, "add", "README")
    files = {"README": "work: unstaged\n", "new/file": "work: untracked\n", ".env": "work: seed\n"}
    write(path, {**files, "arrives.log": "work: overwritten\n"})
    return ["work: commit\n", "work: staged\n", "work: overwritten\n", *files.values()]


def move_base(repo):
    land(repo, {"arrives.log": "tracked\n", "src/app.py": "moved\n", "fresh/file": "new\n"})


def cold_get(repo):
    return ["get", "--lease", "-b", "task"], []


def warm_get(repo):
    path = get()
    treeward("return", path)
    write(path, {"arrives.log": "work: overwritten\n"})
    move_base(repo)
    return ["get", "--lease"], ["work: overwritten\n"]


def forced_return(repo):
    path = get()
    work = work_in(path)
    move_base(repo)
    return ["return", "--force", path], work


def clean_return(repo):
    path = get("-b", "task")
    commit(path, {"committed": "work: commit\n"})
    return ["return", path], ["work: commit\n"]


def prune_return(repo):
    path = get()
    treeward("return", path)
    git(repo, "merge", "-q", "--squash", commit(path, {"squashed": "x"}, "work: message"))
    move_base(repo)
    return ["prune", "--return", "--yes"], ["work: message\n"]


def reclaim(repo):
    path = Path(run("sh", "-c", "treeward get --lease -b task --lease-holder-pid $$; true").stdout.strip())
    files = {"one": "work: one\n", "deep/two": "work: two\n", ".env": "work: seed\n"}
    write(path, files)
    return ["status"], files.values()


def destroy(repo):
    path = get()
    work = work_in(path)
    return ["destroy", "--yes", "--include-leased", "--include-unlanded", path], work


def prune(repo):
    path = get()
    treeward("return", path)
    write(path, {"notes.log": "work: ignored\n"})
    return ["prune", "--yes"], ["work: ignored\n"]


def restore(repo):
    command, work = forced_return(repo)
    treeward(*command)
    return ["rescue", "restore", rescues()[0]["id"]], work


def interrupted(command, counts, point="", how="", status=None):
    shutil.rmtree(counts, ignore_errors=True)
    counts.mkdir()
    faults = {"FAULT_COUNTS": counts, "FAULT_POINT": point, "FAULT_SIGNAL": how, "PYTHONPATH": INJECTORS}
    environment = {**os.environ, **faults, "PATH": f"{INJECTORS}:{os.environ['PATH']}"}
    return treeward(*command, env=environment, start_new_session=True, status=status)


def interruptions(repo, home, command, record_property, status=0, sample=TRIALS_IN_CI):
    """Yields after each interruption. Each starts from the state that the caller set up."""
    scratch = repo.parent
    for place in (repo, home):
        shutil.copytree(place, scratch / "saved" / place.name, symlinks=True)
    interrupted(command, scratch / "counts", status=status)
    trials = [(point, how) for point in sorted(os.listdir(scratch / "counts")) for how in SIGNALS]
    if not SOAK:
        trials = random.Random(len(trials)).sample(trials, sample)
    elif SOAK == "once":
        trials = [
            trials[at + at // len(SIGNALS) % len(SIGNALS)] for at in range(0, len(trials), len(SIGNALS))
        ]

    landed = 0
    for point, how in trials:
        print(point, how)
        for place in (repo, home):
            shutil.rmtree(place)
            shutil.copytree(scratch / "saved" / place.name, place, symlinks=True)
        os.chdir(repo)
        landed += interrupted(command, scratch / "counts", point, how).returncode != status
        yield
    # A copied index makes git do a little more or less, so a late point may not be reached.
    assert landed >= 0.75 * len(trials)
    record_property("interruptions", landed)


@pytest.mark.parametrize(
    "scenario",
    [cold_get, warm_get, clean_return, forced_return, reclaim, destroy, prune, prune_return, restore],
)
def test_the_next_command_repairs_any_interruption(repo, home, scenario, record_property):
    land(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "seed\n"})
    configure(repo, "max_trees = 3")
    neighbour = get("--lease-holder", "neighbour")
    write(neighbour, {"README": "the neighbour's edit\n"})
    untouched = snapshot(neighbour)
    command, work = scenario(repo)

    for _ in interruptions(repo, home, command, record_property):
        listed = statuses()
        assert_in_order(repo, home, listed)
        assert_nothing_lost(repo, home, work)
        held = {each["path"] for each in listed if each["status"] != "available"}
        taken = get("--no-fetch")
        assert str(taken) not in held
        assert_clean(taken, git(repo, "rev-parse", "main"))
        assert snapshot(neighbour) == untouched
        treeward("return", "--all", "--force")
        assert_nothing_lost(repo, home, work)


@pytest.mark.parametrize("scenario", tasks.SCENARIOS)
def test_a_task_outlasts_any_interruption(repo, home, scenario, record_property):
    command, verify = scenario(repo, home)
    status = (
        3 if scenario in (tasks.land_failing, tasks.land_over_ignored_files, tasks.sync_conflicting) else 0
    )
    for _ in interruptions(repo, home, command, record_property, status, sample=4):
        verify()


def test_an_interrupted_import_gives_no_slot_to_both_tools(repo, home, record_property):
    pool = TreehousePool(repo, home)
    leased, idle = pool.add(1, **LEASE), pool.add(2)
    work_in(leased)
    before = snapshot(leased)
    for _ in interruptions(repo, home, ["import", "--yes"], record_property):
        for each in statuses():
            assert not pool.is_open_to_treehouse(each["path"])
            assert each["path"] == str(idle) or each["lease_id"] == LEASE["lease_id"]
        treeward("import", "--yes")
        listed = statuses()
        assert_in_order(repo, home, listed)
        assert [each["lease_id"] for each in listed] == [LEASE["lease_id"], ""]
        assert get("--no-fetch") == idle and snapshot(leased) == before
