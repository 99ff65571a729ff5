"""Starting a task, going on with it, and how it ends."""

import json
import os

import pytest

import treeward as library
from tests.support import commit, git, require_linux, run, script, treeward, wait_until, write
from tests.support.pool import (
    Holder,
    advice,
    configure,
    get,
    is_running,
    land,
    read_pid,
    rescues,
    restore_latest,
    statuses,
)
from tests.tasks.support import Running, committing, start, subjects, tasks
from tests.vcs.git.support import clone


def test_a_task_keeps_its_slot_and_ports_even_when_it_is_clean_or_pushed(repo):
    result = treeward("run", "fix/login", "--", "sh", "-c", "git branch --show-current; exit 7", status=7)
    assert result.stdout == "fix/login\n" and "new task and branch" in result.stderr
    first = tasks()["fix/login"]
    start("fix/login", f"{committing('a')}; git push -q -u origin HEAD")
    assert get() != start("other") != first["path"]
    treeward("prune", "--yes")
    now = tasks()["fix/login"]
    assert (now["path"], now["port"], now["work"]) == (first["path"], first["port"], "pushed")
    assert "new task" not in treeward("run", "fix/login", "--", "true").stderr


def test_a_run_ends_with_what_changed_and_commands_that_work(repo):
    said = treeward("run", "fix", "--", "sh", "-c", f"{committing('a')}; echo b > b").stderr.splitlines()
    assert said[-2] == "fix: 2 files changed (+2 -0), 1 commit, not all committed."
    assert said[-1] == "Next: treeward diff fix, treeward resume fix, treeward land fix"


@pytest.mark.parametrize("name", [["fix"], []])
def test_a_waiting_task_is_no_problem(repo, name):
    treeward("run", *name, "--", "sh", "-c", "echo x > README", status=0 if name else 3)
    (listed,) = statuses()
    assert (listed["reason"], listed["next_step"], listed["task"]) == ("", "", *tasks())
    assert "recovery_reason" not in listed and "--force" not in treeward("status").stdout
    assert {each["status"] for each in json.loads(treeward("doctor", "--json").stdout)} <= {"ok", "note"}


@pytest.mark.parametrize("where", ["local", "remote"])
def test_an_existing_branch_is_taken_and_tracks_its_own_remote_branch(repo, where):
    git(other := clone(repo, "other"), "switch", "-qc", "topic")
    made = commit(other, {"theirs": "x"})
    git(other, "push", "-q", "origin", "topic")
    if where == "local":
        git(repo, "fetch", "-q")
        git(repo, "branch", "--no-track", "topic", made)
    assert "existing branch" in treeward("run", "topic", "--", "true").stderr
    path = start("topic", f"{committing('a')}; git push -q")
    assert git(path, "rev-parse", "HEAD~") == made
    assert git(repo.parent / "origin.git", "rev-parse", "topic") == git(path, "rev-parse", "HEAD")


def test_a_new_branch_tracks_nothing(repo):
    before = (repo / ".git/config").read_bytes()
    start("new")
    assert (repo / ".git/config").read_bytes() == before


@pytest.mark.parametrize(
    ("start_at", "ref"), [("pr:7", "refs/pull/7/head"), ("mr:7", "refs/merge-requests/7/head")]
)
def test_from_a_request(repo, start_at, ref):
    made = commit(other := clone(repo, "other"), {"theirs": "x"})
    git(other, "push", "-q", "origin", f"HEAD:{ref}")
    assert git(start("review", "true", "--from", start_at), "rev-parse", "HEAD") == made
    refusal = treeward("run", "absent", "--from", f"{start_at[:3]}8", "--", "true", status=1).stderr
    assert refusal.startswith(f"cannot fetch {start_at[:3]}8 from origin: ") and "--" not in refusal
    assert list(tasks()) == ["review"] and git(repo, "for-each-ref", "refs/treeward") == ""


def test_from_a_revision(repo):
    old = git(repo, "rev-parse", "HEAD")
    land(repo, {"newer": "x"})
    assert git(start("old", "true", "--from", "HEAD~"), "rev-parse", "HEAD") == old
    assert "leave out --from" in treeward("run", "old", "--from", "main", "--", "true", status=1).stderr
    assert "names no commit" in treeward("run", "new", "--from=--all", "--", "true", status=1).stderr


def test_with_changes_copies_and_takes_nothing(repo):
    write(repo, {"README": "edited", "new/file": "new", "staged": "s", "a.log": "ignored"})
    git(repo, "add", "staged")
    (repo / "src/app.py").unlink()
    before = git(repo, "status", "--porcelain")
    path = start("mine", "true", "--with-changes")
    assert git(path, "status", "--porcelain", "--ignored") == " M README\n D src/app.py\n?? new/\n?? staged"
    assert git(repo, "status", "--porcelain") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main"], "is the base"),
        (["12"], "slot's number"),
        (["a b"], "not a valid branch name"),
        (["x" * 300], "at most 200"),
        (["one", "two"], "second word"),
        (["one", "-b", "two"], "no other --branch"),
        (["--from", "main"], "for a task"),
    ],
)
def test_a_bad_start_makes_nothing(repo, arguments, message):
    assert message in treeward("run", *arguments, "--", "true", status=1).stderr
    assert statuses() == []


def test_a_command_may_have_dashes_of_its_own(repo):
    assert treeward("run", "--", "echo", "a", "--", "b").stdout == "a -- b\n"
    assert (
        treeward("run", "--timeout", "9", "x", "--grace", "1", "--", "echo", "--", "-b").stdout == "-- -b\n"
    )
    assert list(tasks()) == ["x"]


def test_it_starts_in_the_subdirectory_that_you_were_in(repo):
    (repo / "only here").mkdir()
    assert treeward("run", "x", "--", "pwd", cwd=repo / "src").stdout.endswith("/1/app/src\n")
    assert treeward("run", "x", "--", "pwd", cwd=repo / "only here").stdout.endswith("/1/app\n")


def test_one_run_at_a_time_and_exec_beside_it(repo, spawn):
    running = Running(spawn, "x")
    refusal = treeward("run", "x", "--", "true", status=1).stderr
    shown = run(*advice(refusal)[:-1], "sh", "-c", "pwd; echo $TREEWARD_TASK $TREEWARD_PORT").stdout
    assert shown == f"{running.path}\nx {tasks()['x']['port']}\n"
    running.finish()
    start("y")
    result = treeward("exec", "--all", "--", "sh", "-c", "echo $TREEWARD_TASK; exit 4", status=4)
    assert result.stdout == "x\ny\n"


def test_starting_one_name_many_times_at_once_makes_one_task(repo, spawn):
    runs = [spawn("treeward", "run", "x", "--", "true") for _ in range(4)]
    assert 0 in [each.wait() for each in runs] and len(statuses()) == 1


def test_a_killed_run_leaves_a_stopped_task_and_no_process(repo, home, spawn):
    require_linux("the tags of system programs")
    running = Running(spawn, "x", "touch new; echo $$ > ~/pid; echo $PPID > ~/guardian")
    for number in (19, 9):
        for pid in (running.process.pid, read_pid(home / "guardian")):
            os.kill(pid, number)
    running.process.wait()
    assert (tasks()["x"]["state"], tasks()["x"]["work"]) == ("stopped", "uncommitted")
    wait_until(lambda: not is_running(read_pid(home / "pid")))
    assert "recovery_reason" not in statuses()[0] and (start("x") / "new").exists()


@pytest.mark.parametrize("command", ["return", "enter --print-path", "destroy", "lease"])
def test_every_command_that_takes_a_slot_takes_a_name(repo, command):
    start("fix/login")
    assert "did you mean fix/login?" in treeward(*command.split(), "fix/logn", status=1).stderr
    result = treeward(*command.split(), "fix/login", status=int(command == "lease"))
    assert ("already leased" in result.stderr) == (command == "lease")


def test_return_ends_a_task_and_keeps_its_branch(repo):
    start("x", f"{committing('a')}; touch new")
    treeward("return", "x", status=3)
    treeward("return", "--force", "x")
    assert tasks() == {} and (start("x") / "a").exists()


def test_rename(repo):
    path = start("old", committing("a"))
    start("taken")
    treeward("rename", "old", "taken", status=1)
    treeward("rename", "new/name", cwd=path)
    assert (start("new/name"), git(path, "branch", "--show-current")) == (path, "new/name")
    assert git(repo, "branch", "--list", "old") == "" and sorted(tasks()) == ["new/name", "taken"]


@pytest.mark.parametrize("claim", [None, "run {} -- true", "resume {}", "rename {} mine"])
def test_left_work_is_a_task_that_is_freed_as_before_until_it_is_claimed(repo, spawn, claim):
    holder = Holder(spawn)
    assert tasks() == {}
    commit(holder.path, {"work": "x"})
    holder.die()
    (name,) = tasks()
    assert "exited" in statuses()[0]["recovery_reason"]
    if claim:
        treeward(*claim.format(name).split())
        assert (
            "recovery_reason" not in statuses()[0] and git(holder.path, "branch", "--show-current") in tasks()
        )
    git(holder.path, "push", "-q", "origin", "HEAD:refs/heads/review")
    assert statuses()[0]["status"] == ("leased" if claim else "available")


def test_an_unnamed_run_says_how_to_go_on(repo):
    said = treeward("run", "--", "sh", "-c", "echo x > new", status=3).stderr
    assert run(*advice(said.partition(", or cd")[0]), input="cat new\n").stdout == "x\n"


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash"])
def test_a_task_ends_by_itself_once_the_base_has_its_commits(repo, how):
    start("x", f"{committing('a')}; {committing('b')}")
    git(repo, "merge", "-q", how, "x")
    land(repo, {"later": "x"})
    assert tasks() == {} and statuses()[0]["status"] == "available"


def test_a_task_that_pushes_to_the_base_itself_ends(repo):
    assert (
        "has ended"
        in treeward("run", "x", "--", "sh", "-c", f"{committing('a')}; git push -q origin HEAD:main").stderr
    )


@pytest.mark.parametrize("reason", ["no commits", "reset away", "uncommitted", "running", "visited"])
def test_a_task_does_not_end_by_itself_while_there_is_more_to_do(repo, spawn, reason):
    path = start("x", "true" if reason == "no commits" else committing("a"))
    if reason in ("no commits", "reset away"):
        git(path, "reset", "-q", "--hard", land(repo, {"later": "x"}))
    else:
        if reason == "running":
            Running(spawn, "x")
        git(repo, "merge", "-q", "x")
    if reason == "uncommitted":
        write(path, {"new": "x"})
    assert list(tasks(cwd=path if reason == "visited" else repo)) == ["x"]


def test_a_full_pool_ends_merged_tasks_or_says_which_to_park(repo):
    configure(repo, "max_trees = 1")
    start("old", committing("a"))
    run(*advice(treeward("run", "new", "--", "true", status=1).stderr))
    start("new", committing("b"))
    git(repo, "merge", "-q", "new")
    start("third")
    assert sorted(tasks()) == ["old", "third"]


def test_resume_restarts_the_agent_where_it_ran_and_stores_none_of_its_arguments(repo, home, monkeypatch):
    script(home / "bin/claude", 'echo "$PWD" "$@"')
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    place = treeward("run", "x", "--", "claude", "s3cret prompt", cwd=repo / "src").stdout.split()[0]
    start("x")
    assert treeward("resume", "x", "--", "go on").stdout == f"{place} --continue -- go on\n"
    assert tasks()["x"]["agent"] == "claude-code"
    treeward("park", "x")
    assert run("grep", "-r", "s3cret", home / ".treeward", repo / ".git", status=1)
    assert treeward("resume", "x").stdout == f"{place} --continue\n"
    treeward("park", "x")
    treeward("run", "--", "true")  # the directory's newest conversation may now be another's
    result = treeward("resume", "x")
    assert result.stdout == f"{place}\n" and "starts a new one" in result.stderr


def test_the_whole_day_from_python(repo):
    day = library.Tasks(repo)
    assert day.run("one", ["sh", "-c", f"{committing('a')}; exit 3"]) == 3
    write(day.start("two"), {"a": "other\n"})
    day.rename("two", "second")
    assert [(each.name, each.conflicts[0].other) for each in day.list()] == [
        ("one", "second"),
        ("second", "one"),
    ]
    assert "+other" in day.diff("second")
    day.park("second")
    assert day.land("one").commit == git(repo, "rev-parse", "main")
    with pytest.raises(library.WorkKept, match="conflicts"):
        day.land("second", message="Add a")
    day.end("second", force=True)
    assert day.list() == [] and len(rescues()) == 1


def test_a_name_that_git_cannot_have_beside_another_branch_is_refused_in_plain_words(repo):
    start("fix"), start("docs/intro")
    for words in (
        ["run", "fix/login", "--", "true"],
        ["run", "docs", "--", "true"],
        ["rename", "fix", "docs"],
    ):
        assert "beside the branch" in treeward(*words, status=1).stderr
    treeward("rename", "fix", "fix/login")
    assert set(tasks()) == {"fix/login", "docs/intro"}


def test_a_task_that_was_given_up_goes_on_from_its_restored_rescue(repo):
    start("x", f"{committing('a')}; echo unfinished > new")
    treeward("return", "--force", "x")
    path = restore_latest()
    assert start("x", "grep -q unfinished new") == path
    treeward("land", "x", "-m", "New")
    assert subjects(repo) == ["New", "Change a"]


def test_a_branch_that_a_script_has_leased_does_not_become_a_task(repo):
    get("--branch", "x")
    assert "is checked out in slot 1" in treeward("run", "x", "--", "true", status=1).stderr
