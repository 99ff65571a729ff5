import json
import os
import re
import subprocess
from datetime import datetime

import pytest

from tests.support import commit, git, make_repo, run, treeward, write
from tests.support.pool import (
    assert_clean,
    build_cache,
    configure,
    get,
    get_json,
    land,
    record_file,
    rescues,
    start_ready,
    status_of,
    statuses,
)


def test_a_returned_slot_comes_back_warm(repo):
    path = get()
    build_cache(path)
    os.utime(path / "README", (1e9, 1e9))
    treeward("return", path)
    newer = land(repo, {"src/app.py": "newer\n"})

    assert get() == path
    assert_clean(path, newer)
    assert (path / "cache/built").read_text() == "costly"
    assert (path / "README").stat().st_mtime == 1e9
    assert rescues() == []


def test_json_describes_the_lease(repo, home):
    lease = get_json("--lease-holder", "agent one")
    assert list(lease)[:5] == ["path", "lease_id", "lease_holder", "leased_at", "base_branch"]
    assert re.fullmatch(f"{home}/.treeward/app-[0-9a-f]+/1/app", lease["path"])
    assert re.fullmatch("[0-9a-f]{32}", lease["lease_id"])
    assert datetime.fromisoformat(lease["leased_at"]).tzinfo
    assert (lease["lease_holder"], lease["base_branch"]) == ("agent one", "main")
    (listed,) = statuses()
    assert listed.items() >= {"name": "1", "status": "leased", "detached": True, **lease_keys(lease)}.items()


def lease_keys(lease):
    return {key: lease[key] for key in ("path", "lease_id", "lease_holder", "leased_at", "port")}


def test_the_repository_is_left_as_it_was(repo):
    config = (repo / ".git/config").read_bytes()
    path = get("--branch", "task")
    treeward("return", path)
    treeward("destroy", path, "--yes")
    assert (repo / ".git/config").read_bytes() == config
    assert git(repo, "status", "--porcelain", "--ignored") == ""
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_get_fetches_unless_told_not_to(repo):
    old = git(repo, "rev-parse", "HEAD")
    git(repo.parent, "clone", "-q", "origin.git", "other")
    new = land(repo.parent / "other", {"README": "two\n"})
    assert_clean(get("--no-fetch"), old)
    assert_clean(get(), new)


def test_a_failed_fetch_is_fatal_and_says_the_way_round(repo):
    git(repo, "remote", "set-url", "origin", repo.parent / "nowhere")
    errors = treeward("get", "--lease", status=1).stderr
    assert "fetch failed" in errors and "--no-fetch" in errors
    assert statuses() == []


def test_the_local_base_is_used_only_when_strictly_ahead(repo):
    ahead = commit(repo, {"local": "x"})
    assert_clean(get(), ahead)
    git(repo.parent, "clone", "-q", "origin.git", "other")
    diverged = land(repo.parent / "other", {"remote": "y"})
    assert_clean(get(), diverged)


def test_base_picks_another_branch(repo):
    git(repo, "switch", "-qc", "develop")
    tip = commit(repo, {"dev": "x"})
    git(repo, "switch", "-q", "main")
    path = get("--base", "develop")
    assert_clean(path, tip)
    treeward("return", path)
    assert get() == path
    assert_clean(path, git(repo, "rev-parse", "main"))


@pytest.mark.parametrize("base", ["origin/main", "HEAD", "v1", "main~0", "--all", "ma*", "absent"])
def test_base_must_be_a_plain_branch(repo, base):
    git(repo, "tag", "v1")
    assert "does not exist" in treeward("get", "--lease", f"--base={base}", status=1).stderr
    assert statuses() == []


def test_a_new_branch_has_no_upstream_and_outlives_the_lease(repo):
    git(repo, "config", "push.default", "upstream")
    path = get("--branch", "task/one")
    made = commit(path, {"work": "x"})
    git(path, "push", status=128)
    treeward("return", path)
    assert git(repo, "rev-parse", "task/one") == made
    assert git(repo.parent / "origin.git", "rev-parse", "main") != made
    assert rescues() == []


def test_an_existing_branch_is_taken_up_or_its_holder_named(repo):
    path = get("--branch", "task")
    made = commit(path, {"work": "x"})
    assert "checked out in slot 1" in treeward("get", "--lease", "-b", "task", status=1).stderr
    assert str(repo) in treeward("get", "--lease", "-b", "main", status=1).stderr
    treeward("return", path)
    again = get("--branch", "task")
    assert (git(again, "branch", "--show-current"), git(again, "rev-parse", "HEAD")) == ("task", made)


def test_a_branch_that_only_the_remote_has_is_taken_up(repo):
    git(repo.parent, "clone", "-q", "origin.git", "other")
    theirs = commit(repo.parent / "other", {"work": "x"})
    git(repo.parent / "other", "push", "-q", "origin", "HEAD:refs/heads/theirs")
    assert git(get("-b", "theirs"), "rev-parse", "refs/heads/theirs") == theirs


@pytest.mark.parametrize("name", ["", "-x", "a..b", "@{-1}", "HEAD", "a b"])
def test_bad_branch_names_are_refused_before_anything_is_made(repo, home, name):
    treeward("get", "--lease", f"--branch={name}", status=1)
    assert not (home / ".treeward").exists()


def test_a_full_pool_says_what_holds_each_slot(repo):
    configure(repo, "max_trees = 2")
    get("--lease-holder", "alpha")
    dirty = get()
    treeward("return", dirty)
    write(dirty, {"README": "edited"})
    errors = treeward("get", "--lease", status=1).stderr
    assert errors.startswith("all 2 worktrees are in use or dirty (max_trees = 2)")
    assert "leased by alpha" in errors and "tracked changes: README" in errors


@pytest.mark.parametrize("word", ["dirty", "unlanded", "in-use", "locked", "damaged"])
def test_only_an_available_slot_is_taken(repo, spawn, word):
    path = get()
    treeward("return", path)
    assert status_of(path)["status"] == "available"
    {
        "dirty": lambda: write(path, {"note": "x"}),
        "unlanded": lambda: commit(path, {"work": "x"}),
        "in-use": lambda: start_ready(spawn, "echo; exec sleep 100", cwd=path / "src"),
        "locked": lambda: open(git(path, "rev-parse", "--git-path", "HEAD.lock"), "w").close(),
        "damaged": lambda: (path / ".git").unlink(),
    }[word]()
    assert status_of(path)["status"] == word
    assert get() != path
    assert rescues() == []


def test_the_slot_that_the_caller_stands_in_is_not_taken(repo):
    path = get()
    treeward("return", path)
    assert status_of(path, cwd=path)["status"] == "you're here"
    other = get(cwd=path)
    assert other != path and other.parent.parent == path.parent.parent


def test_two_clones_of_one_origin_have_separate_pools(repo):
    git(repo.parent, "clone", "-q", "origin.git", "b/app")
    first = get()
    treeward("return", first)
    second = get(cwd=repo.parent / "b/app")
    assert second.parent.parent != first.parent.parent
    assert git(second, "rev-parse", "--git-common-dir") == str(repo.parent / "b/app/.git")


def test_a_leftover_directory_is_passed_over_and_kept(repo):
    pool = get().parent.parent
    write(pool, {"2/app/precious": "x"})
    result = treeward("get", "--lease")
    assert result.stdout == f"{pool}/3/app\n" and "Passing over" in result.stderr
    assert (pool / "2/app/precious").exists()


def test_inherited_git_variables_do_not_aim_it_elsewhere(repo):
    other = make_repo(repo.parent / "other", origin=None)
    write(other, {"README": "edited"})
    aimed = {**os.environ, "GIT_DIR": other / ".git", "GIT_WORK_TREE": other, "GIT_INDEX_FILE": other / "i"}
    path = get(env=aimed)
    write(path, {"README": "mine"})
    treeward("return", "--force", path, env=aimed)
    assert_clean(path, git(repo, "rev-parse", "HEAD"))
    assert (other / "README").read_text() == "edited"


def test_root_works_before_or_after_the_command(repo):
    root = repo.parent / "elsewhere"
    path = get("--root", root)
    assert path.is_relative_to(root / ".treeward")
    assert len(json.loads(treeward("--root", root, "status", "--json").stdout)) == 1
    assert statuses() == []
    assert status_of(path, cwd=path / "src")["status"] == "leased"


def test_usage_errors_exit_1(repo):
    assert "--json requires --lease" in treeward("get", "--json", status=1).stderr
    assert "unrecognized" in treeward("status", "--bogus", status=1).stderr
    assert "is not a command" in treeward("bogus", status=1).stderr
    assert "no git repository" in treeward("get", "--lease", cwd=repo.parent, status=1).stderr


def test_lease_takes_a_slot_as_it_stands(repo):
    path = get()
    treeward("return", path)
    write(path, {"README": "edited"})
    assert treeward("lease", "1", "--lease-holder", "keeper").stdout == f"{path}\n"
    assert (path / "README").read_text() == "edited"
    assert "is already leased by 'keeper'" in treeward("lease", path, status=1).stderr
    assert "no worktree named '7'" in treeward("lease", "7", status=1).stderr


def test_enter_opens_a_shell_and_changes_nothing(repo):
    path = get()
    before = record_file(path).read_bytes()
    assert treeward("enter", "1", "--print-path").stdout == f"{path}\n"
    assert treeward("enter", "1", input='pwd; echo "$TREEHOUSE_DIR"').stdout == f"{path}\n{path}\n"
    assert record_file(path).read_bytes() == before


def test_piped_status_keeps_treehouse_rows(repo, spawn):
    assert "No worktrees in pool." in treeward("status").stderr
    path = get("--lease-holder", "a\x1b[31m\nb", "-b", "task")
    sleeper = start_ready(spawn, "echo; read line", cwd=path, stdin=subprocess.PIPE)
    assert treeward("status").stdout.splitlines() == [
        "base  main  (repository default)",
        f"1     leased       ~/.treeward/{path.parent.parent.name}/1/app  [task]  (held by a\\x1b[31m\\nb)",
        f"{'':19}sh ({sleeper.pid})",
    ]


def test_status_shows_the_work(repo):
    path = get("-b", "task")
    commit(path, {"one": "1"})
    commit(path, {"two": "2"})
    write(path, {"README": "edited", "new": "x"})
    listed = status_of(path)
    assert (listed["branch"], listed["ahead"], listed["changed_files"]) == ("task", 2, ["README", "new"])


def test_status_all_covers_every_pool_from_anywhere(repo):
    paths = {get(), get(cwd=make_repo(repo.parent / "second", origin=None))}
    assert [each["path"] for each in statuses("--all", cwd=repo.parent)] == sorted(map(str, paths))


def test_init_writes_a_config_that_loads_cleanly_and_never_overwrites(repo):
    assert "Created" in treeward("init", cwd=repo / "src").stderr
    assert "already exists" in treeward("init", status=1).stderr
    uncommented = re.sub(r"(?m)^# (\w+ = |\[)", r"\1", (repo / "treeward.toml").read_text())
    (repo / "treeward.toml").write_text(uncommented)
    assert run("treeward", "status").stderr == "No worktrees in pool.\n"


def test_an_index_lock_that_a_killed_look_left_does_not_cost_a_slot(repo):
    path = get()
    treeward("return", path)
    open(git(path, "rev-parse", "--git-path", "index.lock"), "w").close()
    assert get() == path
    commit(path, {"work": "x"})
