import fcntl
import hashlib
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from tests.migrate.pools import LEASE, TreehousePool, passes_layout_test
from tests.support import commit, contents, git, make_repo, require, run, treeward, write
from tests.support.pool import build_cache, configure_user, get, rescued_files, snapshot, status_of, statuses


def adopt(*flags, **options):
    return json.loads(treeward("import", "--yes", "--json", *flags, **options).stdout)


def lease_of(status):
    return {"leased": status["status"] == "leased", **{key: status[key] for key in list(LEASE)[1:]}}


def second_clone(repo):
    clone = repo.parent / "elsewhere" / "app"
    git(repo.parent, "clone", "-q", repo.parent / "origin.git", clone)
    return clone


def start_stamps(pid):
    """As treehouse stamps an owner, and a lease's holder."""
    epoch_ms = round(psutil.Process(pid).create_time() * 1000)
    if sys.platform != "linux":
        return epoch_ms, epoch_ms
    return epoch_ms, int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])


def test_with_no_treehouse_there_is_nothing_to_import(repo, home):
    assert "Nothing to import" in treeward("import", "--yes").stdout
    assert not (home / ".treeward").exists()


def test_a_dry_run_writes_nothing(pool, home):
    pool.add(1, **LEASE)
    before = contents(home.parent)
    report = treeward("import").stdout
    assert "would adopt 1 treehouse slot" in report and "leased by task 7" in report
    assert [each["done"] for each in json.loads(treeward("import", "--json").stdout)] == [False]
    assert contents(home.parent) == before


@pytest.mark.parametrize("version", [None, 1, 3, 4])
def test_slots_are_adopted_where_they_lie(repo, home, version):
    pool = TreehousePool(repo, home, version)
    leased, idle = pool.add(1, **LEASE), pool.add(3)
    commit(leased, {"work": "committed\n"})
    write(leased, {"README": "edited\n", "notes": "new\n"})
    before = snapshot(leased)
    assert [(each["name"], each["path"]) for each in adopt()] == [("1", str(leased)), ("3", str(idle))]
    first, second = statuses()
    assert (lease_of(first), second["status"]) == (LEASE, "available")
    assert snapshot(leased) == before
    assert pool.state()["version"] > 4
    assert not pool.is_open_to_treehouse(leased) and not pool.is_open_to_treehouse(idle)


def test_an_adopted_slot_lives_a_whole_life(pool, repo, home):
    git(repo, "branch", "develop")
    seeds = [".env", "cache/key", "../../outside", ".git"]
    path = pool.add(2, **LEASE, base_branch="develop", seeded_paths=seeds, seed_backend="git")
    write(repo, {".env": "secret\n", "cache/key": "original\n"})
    write(path, {".env": "secret\n", "cache/key": "edited\n"})
    build_cache(path)
    write(pool.directory, {"outside": "", "2/.fm-slot-owner": "task=7\n"})
    adopt()
    assert passes_layout_test(path, repo) and status_of(path)["base_branch"] == "develop"
    treeward("return", "--if-lease-id", LEASE["lease_id"], path, cwd=home)
    assert not (path / ".env").exists() and rescued_files() == {"cache/key": "edited\n"}
    assert get() == path and (path / "cache/built").exists() and (pool.directory / "outside").exists()
    assert passes_layout_test(path, repo)
    treeward("destroy", "2", "--include-leased", "--yes")
    assert not path.exists() and str(path) not in git(repo, "worktree", "list")
    assert (path.parent / ".fm-slot-owner").exists()


def test_a_second_import_changes_nothing(pool, home):
    pool.add(1, **LEASE)
    adopt()
    before = contents(home.parent)
    assert [each["action"] for each in adopt()] == ["already adopted"]
    assert contents(home.parent) == before


def test_git_refuses_treehouses_way_of_deleting(pool, repo):
    path = pool.add(1)
    adopt()
    git(repo, "worktree", "remove", "--force", path, status=128)
    assert (path / "README").exists()


@pytest.mark.parametrize("where", ["in project", "variable", "repo file", "hidden user file", "forgotten"])
def test_other_roots_and_templated_paths(repo, home, monkeypatch, where):
    root = repo if where == "in project" else home / "disk"
    if where == "variable":
        monkeypatch.setenv("TREEHOUSE_ROOT", str(root))
    elif where == "repo file":
        write(repo, {"treehouse.toml": 'root = "$HOME/disk"\n'})
    elif where == "hidden user file":
        write(home, {".config/treehouse/config.toml": f'root = "{root}"\n'})
        configure_user(home, "max_trees = 3\n")
    pool = TreehousePool(repo, root)
    path = pool.add(1, path=None if where == "forgotten" else repo.parent / "app-1", **LEASE)
    adopt()
    assert lease_of(status_of(path)) == LEASE and not pool.is_open_to_treehouse(path)


def test_a_path_recorded_through_a_symlink(repo, home):
    (home.parent / "link").symlink_to(home)
    pool = TreehousePool(repo, home.parent / "link")
    path = pool.add(1, **LEASE)
    assert [each["path"] for each in adopt()] == [str(path.resolve())]
    assert [entry["path"] for entry in pool.state()["worktrees"]] == [str(path)]
    treeward("return", "--if-lease-holder", "task 7", path)


def test_jj_workspaces_of_a_colocated_repository(pool, repo, monkeypatch):
    require("jj")
    monkeypatch.setenv("JJ_USER", "Test")
    monkeypatch.setenv("JJ_EMAIL", "test@example.invalid")
    run("jj", "git", "init", "--colocate")
    path = pool.directory / "1" / "app"
    path.parent.mkdir(parents=True)
    name = f"th-{hashlib.sha256(bytes(path)).hexdigest()[:32]}"
    run("jj", "--config=git.colocate=false", "workspace", "add", "--name", name, "-r", "main", path)
    write(path, {"README": "edited\n"})
    pool.entries.append({"name": "1", "path": str(path), **LEASE})
    pool.save()
    assert "TREEWARD_VCS=jj" in treeward("import").stdout
    write(repo, {"treehouse.toml": 'vcs = "jj"\n'})
    adopt()
    status = status_of(path)
    assert (lease_of(status), status["changed_files"]) == (LEASE, ["README"])
    assert [each["action"] for each in adopt()] == ["already adopted"]
    treeward("return", "--force", path)
    assert get("--no-fetch") == path and (path / "README").read_text() == "one\n"


def test_a_number_in_use_is_replaced_and_the_others_kept(pool):
    own = get()
    paths = [pool.add(1), pool.add(2)]
    adopt()
    assert {each["name"]: Path(each["path"]) for each in statuses()} == {
        "1": own,
        "2": paths[1],
        "3": paths[0],
    }


def test_another_clones_slots_stay_treehouses(pool, repo):
    other = second_clone(repo)
    ours, theirs = pool.add(1), pool.add(2, clone=other, **LEASE, field_of_the_future=1)
    assert [each["path"] for each in adopt()] == [str(ours)]
    state = pool.state()
    assert (state["version"], state["worktrees"][1]) == (4, pool.entries[1])
    assert pool.entries[0].items() <= state["worktrees"][0].items()  # so its signature still holds
    assert not pool.is_open_to_treehouse(ours)
    adopt(cwd=other)
    assert lease_of(status_of(theirs, cwd=other)) == LEASE and pool.state()["version"] > 4


@pytest.mark.parametrize("content", [b"", b'{"worktrees": [{"na', b'{"worktrees": [{"path": 1}]}', None])
def test_damaged_state_leaves_work_held(pool, repo, content):
    ours, theirs = pool.add(1, **LEASE), pool.add(2, clone=second_clone(repo))
    write(ours, {"README": "edited\n"})
    pool.file.unlink() if content is None else pool.file.write_bytes(content)
    adopt()
    (status,) = statuses()
    assert status["status"] == "leased" and status["lease_holder"].startswith("recovered: ")
    assert (ours / "README").read_text() == "edited\n" and not pool.is_open_to_treehouse(ours)
    entry = pool.state()["worktrees"][1]
    assert (entry["path"], entry["leased"], entry.get("destroying")) == (str(theirs), True, None)
    assert not content or Path(f"{pool.file}.damaged").read_bytes() == content


def test_a_newer_state_is_refused_by_name_unless_it_is_another_repositorys(repo, home):
    stranger = TreehousePool(make_repo(home.parent / "other", "other.git"), home, version=9)
    stranger.add(1)
    assert adopt() == []
    pool = TreehousePool(repo, home, version=5)
    pool.add(1)
    before = contents(home)
    assert "state version 5" in treeward("import", "--yes", status=1).stderr
    assert contents(home) == before


def test_slots_that_cannot_be_proved_ours_are_left(pool, spawn):
    destroyer = spawn("sleep", 600)
    owner = {"owner_pid": destroyer.pid, "owner_started_at": start_stamps(destroyer.pid)[0]}
    good, gone, broken, _ = pool.add(1), pool.add(2), pool.add(3), pool.add(4, destroying=True, **owner)
    shutil.rmtree(gone)
    shutil.copy(good / ".git", broken / ".git")
    assert [each["action"] for each in adopt(status=3)] == ["adopt", "gone", "skip", "skip"]
    assert pool.state() == {"version": 4, "worktrees": [pool.state()["worktrees"][0], *pool.entries[1:]]}
    assert [each["path"] for each in statuses()] == [str(good)]


def test_a_live_owner_holds_its_slot_until_it_exits(pool, spawn):
    owner = spawn("sleep", 600)
    started = start_stamps(owner.pid)[0]
    held = pool.add(1, owner_pid=owner.pid, owner_started_at=started)
    stale = pool.add(2, owner_pid=owner.pid, owner_started_at=started - 60_000)
    write(held, {"notes": "mine\n"})
    adopt()
    assert [each["status"] for each in statuses()] == ["in-use", "available"]
    assert not pool.is_open_to_treehouse(held) and not pool.is_open_to_treehouse(stale)
    owner.kill()
    owner.wait()
    assert status_of(held)["status"] == "available" and rescued_files() == {"notes": "mine\n"}


def test_only_a_holder_that_is_proved_can_end_its_lease_by_dying(pool, spawn):
    holder = spawn("sleep", 600)
    stamp = start_stamps(holder.pid)[1]
    lease = {**LEASE, "leased_at": datetime.now(UTC).isoformat(), "lease_holder_pid": holder.pid}
    pool.add(1, **lease, lease_holder_start=stamp)
    pool.add(2, **lease, lease_holder_start=stamp - 10_000)
    pool.add(3, **{**lease, "leased_at": LEASE["leased_at"]}, lease_holder_start=stamp)  # an earlier boot's
    pool.add(4, leased=True, leased_at="0001-01-01T00:00:00Z")  # from before leases had ids
    adopt()
    assert [each["status"] for each in statuses()] == ["leased"] * 4
    holder.kill()
    holder.wait()
    found = statuses()
    assert [each["status"] for each in found] == ["available", "leased", "leased", "leased"]
    assert len(found[3]["lease_id"]) == 32


def test_import_waits_for_treehouses_lock_and_reads_what_it_wrote(pool, spawn):
    path = pool.add(1)
    with open(pool.directory / "treehouse-state.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        importing = spawn("treeward", "import", "--yes", stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert b"Waiting for a treehouse command" in importing.stderr.readline()
        pool.entries[0] |= LEASE
        pool.save()
    assert importing.wait() == 0
    assert lease_of(status_of(path)) == LEASE


def test_a_fence_that_treehouse_lost_is_reported_and_put_back(pool):
    path = pool.add(1)
    adopt()
    assert get("--lease-holder", "new") == path
    pool.save()
    assert "treehouse could hand out" in treeward("doctor", status=1).stdout
    adopt()
    assert not pool.is_open_to_treehouse(path) and status_of(path)["lease_holder"] == "new"


def test_get_mentions_import_once(pool, repo):
    assert "treeward import" not in treeward("get", "--lease").stderr
    pool.add(1, clone=second_clone(repo))
    assert "treeward import" not in treeward("get", "--lease").stderr
    pool.add(2)
    assert "treeward import" in treeward("get", "--lease").stderr
    assert "treeward import" not in treeward("get", "--lease").stderr


def test_all_adopts_every_clones_slots_from_anywhere(pool, repo, home):
    twin, other = second_clone(repo), make_repo(home.parent / "other", "other.git")
    configure_user(home, f'root = "{home}/pools"\n')
    paths = [pool.add(1, **LEASE), pool.add(2, clone=twin), TreehousePool(other, home / "pools").add(1)]
    before = contents(home.parent)
    assert "would adopt 3 treehouse slots" in treeward("import", "--all", cwd=home).stdout
    assert contents(home.parent) == before
    expected = {str(clone): str(path) for clone, path in zip((repo, twin, other), paths, strict=True)}
    assert {each["repository"]: each["path"] for each in adopt("--all", cwd=home)} == expected
    assert {each["repository"]: each["path"] for each in statuses("--all")} == expected
    assert lease_of(status_of(paths[0])) == LEASE
    assert "3 treehouse slots already adopted" in treeward("import", "--all", "--yes", cwd=paths[1]).stdout


def test_all_goes_on_past_a_lost_clone_and_a_pool_that_it_cannot_read(pool, repo, home):
    kept, lost = pool.add(1), pool.add(2, clone=(twin := second_clone(repo)))
    shutil.rmtree(twin)
    TreehousePool(make_repo(home.parent / "a", "a.git"), home, version=5).add(1)
    result = treeward("import", "--all", "--yes", "--json", cwd=home, status=1)
    actions = {each["path"]: each["action"] for each in json.loads(result.stdout)}
    assert actions == {str(kept): "adopt", str(lost): "skip"} and "state version 5" in result.stderr
    assert status_of(kept)["status"] == "available" and (lost / "README").exists()
