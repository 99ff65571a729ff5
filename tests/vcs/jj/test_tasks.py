"""Tasks in a jj repository, colocated and not."""

import json

import pytest

from tests.faults.invariants import SOAK
from tests.faults.test_crashes import interruptions
from tests.support import commit as git_commit
from tests.support import git, run, treeward, write
from tests.support.pool import advice, configure_user, land, rescued_files, rescues, statuses
from tests.tasks.support import start, tasks
from tests.tasks.test_interrupted_landing import kill_landing
from tests.vcs.jj.support import commit, contents, jj, log, operations, snapshot


@pytest.fixture(params=["repo", "colocated"])
def app(request):
    return request.getfixturevalue(request.param)


def committing(name, content="x"):
    return f"echo {content} > {name}; jj commit -m 'Change {name}'"


def advance(app, files):
    jj(app, "bookmark", "set", "main", "-r", commit(app, files, "Later"))


def subjects(app, revset="::main"):
    """Newest first, without the first commit and the workspaces' empty changes."""
    return log(app, f"({revset}) ~ root()+ ~ (empty() & description(exact:''))", "description.first_line()")


def assert_tidy(app):
    """The log has nothing beside the base, and the main workspace is in working order."""
    jj(app, "status")
    assert subjects(app, "~::main") == [] and tasks() == {} and rescues() == []
    assert jj(app, "bookmark", "list", "-T", 'if(!remote, name ++ " ")') == "main "
    assert {each["status"] for each in statuses()} == {"available"}
    if (app / ".git").exists():
        assert git(app, "for-each-ref", "--format=%(objectname)", "refs/heads").split() == log(app, "main")


def refused(app, path, *arguments):
    def state():
        return snapshot(path), log(app, "main"), sorted(subjects(app, "all()"))

    jj(path, "status")
    before = state()
    said = treeward("land", *arguments, status=3).stderr
    jj(path, "status")
    assert state() == before
    return said


def test_a_task_starts_wherever_it_is_asked_to(app, upstream):
    theirs = git_commit(upstream, {"theirs": "x"})
    git(upstream, "push", "-q", "origin", "HEAD:refs/heads/team/remote")
    request = git_commit(upstream, {"request": "x"})
    git(upstream, "push", "-q", "origin", "HEAD:refs/pull/7/head")
    jj(app, "bookmark", "set", "local", "-r", local := commit(app, {"local": "x"}))
    write(app, {"README": "edited", "new/file": "new"})
    for name, flags, at in [
        ("new", [], log(app, "main")[0]),
        ("local", [], local),
        ("team/remote", [], theirs),
        ("from", ["--from", "@-"], local),
        ("review", ["--from", "pr:7"], request),
        ("copy", ["--with-changes"], local),
    ]:
        path = start(name, "true", *flags)
        assert log(path, "@-") == log(app, f'"{name}"') == [at]
    assert contents(path) == {name: each for name, each in contents(app).items() if name[:5] != ".git/"}
    assert "team/remote" in jj(app, "bookmark", "list", "--tracked")


def test_list_and_diff_see_all_the_work_and_record_nothing(app):
    start("idle")
    start("pushed", f"{committing('p')}; jj bookmark set pushed -r @-; jj git push -b pushed")
    start("one", committing("README"))
    path = start("two", "echo y > README; jj status; echo z > unseen")
    start("three", committing("later"))
    advance(app, {"later": "theirs"})
    before = operations(app), snapshot(path)
    keys = ("work", "ahead", "behind", "added", "removed", "files")
    listed = tasks()
    assert {name: [each[key] for key in keys] for name, each in listed.items()} == {
        "idle": ["none", 0, 1, 0, 0, 0],
        "pushed": ["pushed", 1, 1, 1, 0, 1],
        "one": ["committed", 1, 1, 1, 1, 1],
        "two": ["uncommitted", 0, 1, 2, 1, 2],
        "three": ["committed", 1, 1, 1, 0, 1],
    }
    assert listed["one"]["conflicts"] == [{"with": "two", "paths": ["README"]}]
    assert listed["three"]["conflicts"] == [{"with": "main", "paths": ["later"]}]
    assert treeward("diff", "two", "--name-only").stdout == "README\nunseen\n"
    assert (operations(app), snapshot(path)) == before


def test_a_renamed_task_takes_its_bookmark_along(app):
    path = start("old", committing("a"))
    treeward("rename", "old", "new")
    assert log(app, "bookmarks(exact:old)") == [] and log(app, "new") == log(path, "@-")
    assert tasks()["new"]["branch"] == "new"
    treeward("land", "new")
    assert_tidy(app)


CONFLICTED = "echo mine > README; jj rebase -r @ --onto main"


@pytest.mark.parametrize("work", ["echo b > b", "echo b > b; jj describe -m Mine", CONFLICTED])
def test_all_of_a_parked_task_comes_back(app, work):
    path = start("x", committing("a"))
    advance(app, {"README": "theirs\n"})
    start("x", f"{work}; jj status; echo u > unseen; echo s > .env")
    before = snapshot(path), sorted(subjects(app, "all()")), tasks()["x"]["files"]
    treeward("park", "x")
    assert [tasks()["x"][key] for key in ("state", "files")] == ["parked", before[2]]
    path = start("x")
    assert (snapshot(path), sorted(subjects(app, "all()")), tasks()["x"]["files"]) == before
    assert rescues() == []


def test_a_task_that_was_rebased_while_parked_comes_back_rebased(repo):
    start("x", f"{committing('a')}; echo s > .env")
    treeward("park", "x")
    advance(repo, {"later": "x"})
    jj(repo, "rebase", "-b", "x", "--onto", "main")
    path = start("x")
    assert subjects(repo, "all()") == ["Change a", "Later"]
    assert (path / "later").exists() and (path / ".env").exists()


def test_a_landing_leaves_a_tidy_log_and_can_be_undone(app):
    start("one", committing("a"))
    start("two", f"{committing('b')}; {committing('c')}")
    heads, files = log(app, "one") + log(app, "two"), snapshot(app)[0]
    assert "as 2 commits" in treeward("land", "two", "--dry-run").stderr
    said = treeward("land", "one", "two").stderr
    assert subjects(app) == ["Change c", "Change b", "Change a"] and snapshot(app)[0] == files
    assert_tidy(app)
    first, second = (line.removeprefix("To undo: ") for line in said.splitlines() if "To undo: " in line)
    run("sh", "-c", first, status=1)
    assert len(subjects(app)) == 3
    run("sh", "-c", second)
    assert log(app, "main") + log(app, "two") == heads
    assert (start("two") / "c").exists()


@pytest.mark.parametrize(
    ("work", "flags", "landed"),
    [
        ("echo b > b; touch .DS_Store", ["-m", "Given"], ["Given", "Change a"]),
        ("jj describe -m Mine; echo b > b", [], ["Mine", "Change a"]),
        ("echo b > b; jj describe -m Mine; jj bookmark set x -r @", [], ["Mine", "Change a"]),
        ("echo b > b; jj new", ["--squash", "-m", "All"], ["All"]),
    ],
)
def test_the_working_copy_change_lands_too(app, work, flags, landed):
    start("x", f"{committing('a')}; {work}")
    advance(app, {"later": "x"})
    treeward("land", "x", *flags)
    assert subjects(app) == [*landed, "Later"]
    assert jj(app, "diff", "--name-only", "--from", "root()+ & ::main", "--to", "main") == "a\nb\nlater"
    assert_tidy(app)


@pytest.mark.parametrize("style", ["--rebase", "--squash", "--merge"])
def test_change_ids_stay(app, style):
    start("x", f"{committing('a')}; {committing('b')}; jj bookmark set x -r @-; jj git push -b x")
    advance(app, {"later": "x"})
    last, first = log(app, "main..x", "change_id")
    treeward("land", "x", style)
    landed = log(app, '::main & (files("a") | files("b")) ~ divergent()', "change_id")
    assert landed == ([first] if style == "--squash" else [last, first])
    assert jj(app, "file", "list", "-r", "main", "a", "b", "later").split() == ["a", "b", "later"]


def test_a_child_is_not_disturbed_and_lands_only_its_own_commits(app):
    start("a", committing("README", "first"))
    child = start("b", committing("README", "second"), "--base", "a")
    advance(app, {"later": "x"})
    before = snapshot(child)
    treeward("land", "a")
    jj(child, "status")
    assert (snapshot(child), tasks()["b"]["base"], tasks()["b"]["ahead"]) == (before, "main", 1)
    treeward("land", "b")
    assert subjects(app) == ["Change README", "Change README", "Later"]
    assert_tidy(app)


@pytest.mark.parametrize("more", ["true", "echo more > more", committing("more")])
def test_a_parent_does_not_land_without_the_child_that_landed_on_it(repo, more):
    start("a", committing("a"))
    start("b", committing("b"), "--base", "a")
    treeward("land", "b")
    path = start("a", more)
    run(*advice(refused(repo, path, "a", "-m", "Rest"), "jj "), cwd=path)
    treeward("land", "a", "-m", "Rest")
    landed = jj(repo, "file", "list", "-r", "main", "a", "b", "more").split()
    assert landed == (["a", "b"] if more == "true" else ["a", "b", "more"])


@pytest.mark.parametrize("style", ["--rebase", "--squash", "--merge"])
def test_a_landing_that_was_undone_does_not_come_back_with_another_task(repo, style):
    start("a", committing("a"))
    path = start("b", committing("b"))
    said = treeward("land", "a").stderr
    jj(path, "rebase", "--onto", "main")
    run("sh", "-c", said.rpartition("To undo: ")[2])
    treeward("land", "b", style)
    assert jj(repo, "file", "list", "-r", "main", 'glob:"?"') == "b"


@pytest.mark.parametrize("style", ["--rebase", "--squash"])
@pytest.mark.parametrize("file", ["README", "other"])
def test_a_task_that_has_merged_the_base_in_lands(repo, file, style):
    start("x", committing(file, "mine"))
    advance(repo, {"README": "theirs\n"})
    resolve = "echo both > README" if file == "README" else "true"
    start("x", f"jj new @- main; {resolve}; jj commit -m Merge; {committing('b')}")
    advance(repo, {"later": "x"})
    assert tasks()["x"]["conflicts"] == []
    treeward("land", "x", style)
    assert jj(repo, "file", "show", "-r", "main", file) == ("both" if file == "README" else "mine")
    assert jj(repo, "file", "list", "-r", "main", "b", "later").split() == ["b", "later"]


def test_the_repositorys_own_settings_say_who_commits_and_where_a_push_goes(repo, monkeypatch):
    monkeypatch.delenv("JJ_USER")
    git(repo.parent, "clone", "-q", "--bare", "origin.git", "fork.git")
    jj(repo, "git", "remote", "add", "fork", repo.parent / "fork.git")
    jj(repo, "git", "fetch", "--remote", "fork")
    for name, value in (("git.push", "fork"), ("user.name", "Here")):
        jj(repo, "config", "set", "--repo", name, value)
    start("x", committing("a"))
    advance(repo, {"later": "x"})
    assert "pushed to fork/main" in treeward("land", "x", "--push").stderr
    assert git(repo.parent / "fork.git", "log", "-1", "--format=%s %cn", "main") == "Change a Here"


def test_a_push_and_its_undoing(app, upstream):
    start("x", committing("a"))
    land(upstream, {"theirs": "x"}, "Theirs")
    said = treeward("land", "x", "--push").stderr
    assert subjects(app) == ["Change a", "Theirs"]
    assert (
        log(app, "main") == log(app, "main@origin") == [git(app.parent / "origin.git", "rev-parse", "main")]
    )
    assert_tidy(app)
    run("sh", "-c", said.rpartition("To undo: ")[2])
    assert subjects(app)[0] == 'Revert "Change a"'


@pytest.mark.parametrize(
    ("work", "flags", "reason"),
    [
        (committing("README"), [], "conflicts with main in README"),
        ("echo b > b", [], "uncommitted work"),
        ("echo b > b; jj new", [], "no description"),
        (f"{committing('a')}; jj describe -m Next", [], "changes no file"),
        (f"{committing('a')}; {committing('b')}; jj bookmark set x -r @-; jj edit x-", [], "with: jj new x"),
        (CONFLICTED, ["-m", "x"], "unresolved conflicts in README"),
        (f"{CONFLICTED}; jj commit -m Mine", [], "unresolved conflicts in README"),
        ("echo b > b; jj commit -m private", ["--push"], "git.private-commits"),
    ],
)
def test_what_is_not_ready_does_not_land(repo, work, flags, reason):
    path = start("x")
    jj(repo, "config", "set", "--user", "git.private-commits", "'subject(exact:private)'")
    advance(repo, {"README": "theirs\n"})
    start("x", work)
    assert reason in refused(repo, path, "x", *flags)


@pytest.mark.parametrize("check", ["test ! -e later", "echo formatted >> a; jj status"])
def test_a_failed_check_changes_nothing(app, home, check):
    configure_user(home, f"[hooks]\npre_land = {json.dumps([check])}")
    path = start("x", f"{committing('a')}; echo b > b; jj describe -m Mine")
    advance(app, {"later": "x"})
    assert "check" in refused(app, path, "x")
    assert tasks()["x"]["work"] == "uncommitted" and ("a" in rescued_files()) == ("formatted" in check)


@pytest.mark.parametrize("work", ["echo b > b", "echo b > b; jj describe -m Mine", committing("b")])
def test_work_that_follows_a_killed_landing_stays(repo, home, spawn, work):
    path = start("x", committing("a"))
    advance(repo, {"later": "x"})
    kill_landing(home, spawn)
    run("sh", "-ec", work, cwd=path)
    before = snapshot(path)
    assert tasks()["x"]["branch"] == "x" and snapshot(path) == before
    treeward("land", "x", "-m", "Last")
    assert subjects(repo)[1:] == ["Change a", "Later"] and jj(repo, "file", "list", "-r", "main", "b") == "b"
    assert_tidy(repo)


@pytest.mark.timeout(3600 if SOAK else 300)
@pytest.mark.parametrize("command", ["land", "park"])
def test_a_task_outlasts_any_interruption(repo, home, command, record_property):
    start("x", f"{committing('a')}; echo b > b; jj describe -m Mine")
    advance(repo, {"later": "x"})
    for _ in interruptions(repo, home, [command, "x"], record_property, sample=2):
        if tasks():
            treeward("land", "x")
        assert subjects(repo, "all()") == subjects(repo) == ["Mine", "Change a", "Later"]
        assert tasks() == {} and jj(repo, "file", "show", "-r", "main", "b") == "b"


def test_a_commit_that_only_git_has_seen_is_not_landed_over(colocated):
    start("x", committing("a"))
    git(colocated, "switch", "-q", "main")
    git_commit(colocated, {"later": "x"}, "Later")
    assert "jj status" in treeward("land", "x", status=3).stderr
    jj(colocated, "status")
    treeward("land", "x")
    assert git(colocated, "status", "--porcelain") == "" and subjects(colocated) == ["Change a", "Later"]
    assert_tidy(colocated)


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_task_ends_by_itself_once_it_is_merged(app, upstream, how):
    start("x", f"{committing('a')}; {committing('b')}; jj bookmark set x -r @-; jj git push -b x")
    assert list(tasks()) == ["x"]
    git(upstream, "fetch", "-q")
    git(upstream, "merge", "-q", "--no-commit", how, "origin/x")
    git(upstream, "commit", "-qm", "Merged")
    git(upstream, "push", "-q", "origin", "main")
    jj(app, "git", "fetch")
    assert tasks() == {} and {each["status"] for each in statuses()} == {"available"}
