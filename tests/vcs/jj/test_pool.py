import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import commit as git_commit
from tests.support import git, run, treeward, write
from tests.support.pool import Holder, build_cache, get, land, rescued_files, rescues, status_of, statuses
from tests.vcs.jj.support import assert_clean, commit, contents, jj, log, operations


def test_a_slot_is_reused_warm_at_the_fetched_base(repo, upstream):
    # jj heeds no attributes. If the pool did, this file would never be clean.
    git_commit(upstream, {"dos.txt": "a\r\n"})
    land(upstream, {".gitattributes": "*.txt text eol=lf\n"})
    path = get()
    build_cache(path)
    untouched = (path / "src/app.py").stat().st_mtime_ns
    treeward("return", cwd=path / "src")
    moved = land(upstream, {"README": "two\n"})
    assert get() == path
    assert_clean(path, moved)
    assert (path / "README").read_text() == "two\n" and (path / "cache/built").exists()
    assert (path / "src/app.py").stat().st_mtime_ns == untouched
    assert rescues() == [] and len(log(repo, "mutable()")) == 2


def test_a_colocated_repository_opts_in_and_a_slot_keeps_its_kind(colocated, monkeypatch):
    workspace = get()
    monkeypatch.delenv("TREEWARD_VCS")
    worktree = get()
    assert (workspace / ".jj").is_dir() and (worktree / ".git").is_file()
    assert [each["flavor"] for each in statuses(cwd=workspace / "src")] == ["jj"]
    write(colocated, {"treeward.toml": 'vcs = "jj"'})
    assert [each["flavor"] for each in statuses()] == ["jj"]
    assert [each["flavor"] for each in statuses(cwd=worktree)] == ["git"]


def test_a_git_repository_loads_nothing_of_jj_whatever_the_setting(upstream, monkeypatch):
    monkeypatch.setenv("TREEWARD_VCS", "jj")
    script = "import sys, treeward.vcs; print(treeward.vcs.discover('.').flavor, *sys.modules)"
    flavor, *modules = run(sys.executable, "-c", script, cwd=upstream).stdout.split()
    assert flavor == "git" and {"treeward.vcs.jj", "treeward.config"}.isdisjoint(modules)


def test_the_main_workspace_is_never_recorded_or_moved(colocated, upstream):
    git(upstream, "checkout", "-qb", "theirs")
    git_commit(upstream, {"theirs": "t"})
    git(upstream, "checkout", "-qb", "unused", "main")
    unused = git_commit(upstream, {"unused": "u"})
    git(upstream, "push", "-q", "origin", "theirs", "unused")
    jj(colocated, "git", "fetch")
    jj(colocated, "new", "theirs@origin")
    git(upstream, "push", "-q", "origin", ":theirs", ":unused")
    by_git = git_commit(colocated, {"by-git": "jj has not seen this commit"})
    write(colocated, {"README": "staged", "loose": "not recorded"})
    git(colocated, "add", "README")

    def state():
        files = {name: each for name, each in contents(colocated).items() if not name.startswith(".git/")}
        return log(colocated, "::@"), git(colocated, "status", "--porcelain=v2", "--branch"), files

    before = state()
    path = get("--branch", "task")
    write(path, {"README": "work"})
    treeward("destroy", "--yes", "--include-leased", "--include-unlanded", path)
    assert state() == before
    assert unused not in log(colocated, "all()")
    jj(colocated, "status")
    assert log(colocated, "@-") == [by_git]


def test_status_sees_a_holders_work_and_records_none_of_it(repo):
    path = get()
    commit(path, {"done": "d"})
    write(path, {"recorded": "r"})
    jj(path, "status")
    write(path, {"README": "edited", "notes/new": "n", "a.log": "ignored"})
    before = operations(repo), contents(path / ".jj"), contents(repo / ".jj/repo/store")
    found = status_of(path)
    assert (found["ahead"], found["changed_files"]) == (1, ["README", "recorded", "notes"])
    assert "README" in treeward("return", path, status=3).stderr
    (path / ".jj/treeward-index").write_bytes(before[1]["treeward-index"][0])
    assert (operations(repo), contents(path / ".jj"), contents(repo / ".jj/repo/store")) == before


def test_base_and_branch_are_bookmarks(repo, upstream):
    git(upstream, "checkout", "-qb", "develop")
    develop = git_commit(upstream, {"dev": "d"})
    git(upstream, "push", "-q", "origin", "develop")
    odd = 'fix/"a"|b&@é'
    path = get("--base", "develop", "--branch", odd)
    assert_clean(path, develop)
    assert log(path, "@-", "local_bookmarks.map(|b| json(b.name()))") == [json.dumps(odd, ensure_ascii=False)]
    assert status_of(path)["branch"] == odd
    for flags, words in (
        (("--branch", odd), "slot 1"),
        (("--branch", "a b"), "not a valid"),
        (("--base", "all()"), "does not exist"),
    ):
        assert words in treeward("get", "--lease", "--no-fetch", *flags, status=1).stderr
    treeward("return", path)
    assert get("--no-fetch", "--branch", "develop") == path
    made = commit(path, {"more": "m"})
    jj(path, "bookmark", "set", "develop", "-r", "@-")
    jj(path, "git", "push", "--bookmark", "develop")
    assert git(repo.parent / "origin.git", "rev-parse", "develop") == made


def test_a_repository_with_no_remote_and_no_bookmark(home, monkeypatch):
    jj(home.parent, "git", "init", "--no-colocate", "solo")
    monkeypatch.chdir(solo := home.parent / "solo")
    assert "no commits yet" in treeward("get", "--lease", status=1).stderr
    first = commit(solo, {"file": "x"})
    assert_clean(get(), first)


def test_seeds_are_planted_and_edited_ones_rescued(repo, upstream):
    land(upstream, {".worktreeinclude": "*\n"})
    write(repo, {".env": "secret", "a.log": "plain", "not-ignored": "x"})
    path = get()
    assert set(os.listdir(path)) - set(os.listdir(upstream)) == {".env", "a.log", ".jj"}
    write(path, {".env": "edited"})
    treeward("return", path)
    assert rescued_files() == {".env": "edited"} and not (path / "a.log").exists()


def test_a_dead_holders_slot_is_freed_only_with_no_work_at_stake(repo, spawn):
    holders = [Holder(spawn, "--no-fetch") for _ in range(4)]
    idle, edited, described, unlanded = (each.path for each in holders)
    jj(idle, "new")
    write(idle, {"scratch": "s"})
    write(edited, {"README": "no jj command has seen this"})
    jj(described, "describe", "-m", "a plan")
    commit(unlanded, {"work": "w"})
    for holder in holders:
        holder.die()
    freed, *kept = statuses()
    assert freed["status"] == "available" and Path(freed["recovery_backup"], "scratch").exists()
    for found, words in zip(kept, ("changes: README", "described change", "not contained"), strict=True):
        assert found["status"] == "leased" and words in found["recovery_reason"]


def test_squash_merged_work_has_landed(repo, upstream, spawn):
    holders = [Holder(spawn, "--no-fetch") for _ in range(3)]
    committed, described, continued = (each.path for each in holders)
    for path in (committed, continued):
        commit(path, {"one": "1"})
        commit(path, {"two": "2"})
    commit(continued, {"three": "3"})
    write(described, {"one": "1", "two": "2"})
    jj(described, "describe", "-m", "pushed from the working copy")
    land(upstream, {"one": "1", "two": "2"}, "squashed")
    tip = land(upstream, {"one": "edited since"})
    treeward("prune")
    for holder in holders:
        holder.die()
    assert [each["status"] for each in statuses()] == ["available", "available", "leased"]
    assert get("--no-fetch") == committed and get("--no-fetch") == described
    assert_clean(described, tip)


def test_an_idle_slot_that_went_stale_is_reused(repo):
    commit(repo, {"local": "first"})
    jj(repo, "bookmark", "set", "main", "-r", "@-")
    path = get("--no-fetch")
    treeward("return", path)
    write(repo, {"local": "amended", "extra": "e"})
    jj(repo, "squash")
    assert "stale" in run("jj", "status", cwd=path, status=1).stderr
    assert get("--no-fetch") == path
    assert_clean(path, log(repo, "main")[0])
    assert (path / "local").read_text() == "amended" and rescues() == []
    assert log(repo, "divergent()") == [] and len(log(repo, "mutable()")) == 3


def test_a_slot_outlasts_the_trimming_of_the_operation_log(repo):
    path = get()
    jj(path, "sparse", "set", "--clear", "--add", "src")
    treeward("return", path)
    assert (path / "README").exists()
    jj(repo, "describe", "-m", "later")
    jj(repo, "op", "abandon", "..@-")
    assert get("--no-fetch") == path
    assert_clean(path, log(repo, "main")[0])


def test_several_gets_at_once(colocated, upstream, spawn):
    moved = land(upstream, {"README": "two\n"})
    takers = [spawn("treeward", "get", "--lease", stdout=subprocess.PIPE, text=True) for _ in range(4)]
    paths = {Path(each.communicate()[0].strip()) for each in takers}
    assert [each.returncode for each in takers] == [0] * 4 and len(paths) == 4
    for path in paths:
        write(path, {"README": path.parent.name})
    returns = [spawn("treeward", "return", "--force", path) for path in paths]
    assert [each.wait() for each in returns] == [0] * 4
    for path in paths:
        assert_clean(path, moved)
    assert len(rescues()) == 4 and log(colocated, "divergent()") == []
    assert len(log(colocated, "mutable()")) == 5
    assert "reconcile divergent" not in jj(colocated, "op", "log")


def test_a_directory_that_is_not_the_slots_workspace_is_left_alone(repo):
    path = get()
    shutil.rmtree(path)
    jj(repo, "workspace", "add", "--name", "mine", path)
    write(path, {"README": "mine"})
    treeward("return", "--force", path, status=1)
    assert status_of(path)["status"] == "damaged" and (path / "README").read_text() == "mine"


def test_a_lost_record_is_rebuilt_and_a_moved_repository_followed(repo, monkeypatch):
    path = get()
    (path.parent / "treeward-slot.json").unlink()
    assert status_of(path)["status"] == "available"
    monkeypatch.chdir(repo.rename(repo.parent / "moved"))
    assert get() == path
    assert_clean(path, log(path, "main")[0])


def test_destroying_a_repositorys_slots_takes_those_of_both_kinds(colocated):
    for flavor in ("git", "jj"):
        treeward("warm", "1", env={**os.environ, "TREEWARD_VCS": flavor})
    assert "Destroyed 2 worktrees" in treeward("destroy", ".", "--all", "--yes").stdout
    assert statuses("--all") == []
