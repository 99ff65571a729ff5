import json

import pytest

from tests.pool.release.test_ending import writer
from tests.support import commit, git, make_repo, run, script, treeward, write
from tests.support.pool import (
    advice,
    configure,
    configure_user,
    land,
    rescues,
    start_ready,
    statuses,
)
from tests.tasks.support import Running, committing, refused, start, subjects, tasks, undo
from tests.vcs.git.support import clone


def check(home, *lines):
    configure_user(home, f"[hooks]\npre_land = {json.dumps(lines)}")


def test_tasks_land_in_turn_and_the_landing_can_be_undone(repo):
    start("one", committing("a"))
    start("two", f"{committing('b')}; GIT_AUTHOR_NAME=Author git commit -q --amend --reset-author --no-edit")
    first, second = git(repo, "rev-parse", "one", "two").split()
    said = treeward("land", "one", "two").stderr
    assert subjects(repo) == ["Change b", "Change a"] and git(repo, "log", "-1", "--format=%an") == "Author"
    assert git(repo, "status", "--porcelain") == "" and git(repo, "branch") == "* main"
    assert tasks() == {} and rescues() == [] and {each["status"] for each in statuses()} == {"available"}
    git(repo, "gc", "-q", "--prune=now")
    undo(said)
    assert git(repo, "rev-parse", "main", "two").split() == [first, second] and not (repo / "b").exists()
    undo(said.partition("Landed two")[0].rpartition("To undo: ")[2].splitlines()[0])
    assert subjects(repo) == [] and git(repo, "rev-parse", "one") == first


def test_landings_that_are_asked_at_once_take_turns(repo, home, spawn):
    check(home, "mkdir ~/checking && sleep 0.2 && rmdir ~/checking")
    for name in "abc":
        start(name, committing(name))
    assert [each.wait() for each in [spawn("treeward", "land", name) for name in "abc"]] == [0, 0, 0]
    assert sorted(subjects(repo)) == ["Change a", "Change b", "Change c"]


def test_the_checks_see_exactly_what_lands(repo, home):
    check(home, "git rev-parse HEAD > ~/checked; test -e later -a -e a -a -e .env")
    start("x", f"{committing('a')}; touch .env")
    commit(repo, {"later": "x"})
    treeward("land", "x")
    assert (home / "checked").read_text().strip() == git(repo, "rev-parse", "main")


def test_a_base_that_moves_during_the_checks_is_checked_again(repo, home):
    check(home, f"ls >> ~/seen; [ -e later ] || (cd {repo}; {committing('later')})")
    start("x", committing("a"))
    treeward("land", "x")
    assert subjects(repo) == ["Change a", "Change later"] and "later" in (home / "seen").read_text()


@pytest.mark.parametrize("uncommitted", [False, True])
def test_a_conflict_changes_nothing_and_the_next_task_goes_on(repo, uncommitted):
    path = start("clash", "echo mine > README" if uncommitted else committing("README"))
    start("fine", committing("a"))
    commit(repo, {"README": "theirs"})
    said = refused(repo, path, "clash", "-m", "x")
    assert "conflicts with main in README" in said
    assert run(*advice(said), input="git branch --show-current\n").stdout == "clash\n"
    results = json.loads(treeward("land", "clash", "fine", "-m", "x", "--json", status=3).stdout)
    assert [(each["landed"], each["paths"]) for each in results] == [(False, ["README"]), (True, [])]


@pytest.mark.parametrize("line", ["test ! -e later", "echo formatted >> a", "touch report; false"])
@pytest.mark.parametrize("work", [committing("a"), "echo s > a; git add a; echo u > a; echo n > new"])
def test_a_failed_check_changes_nothing(repo, home, line, work):
    check(home, line)
    path = start("x", f"{work}; echo secret > .env")
    commit(repo, {"later": "x"})
    assert "check" in refused(repo, path, "x", "-m", "message")


def test_the_repositorys_checks_cannot_be_skipped_by_not_trusting_them(repo):
    configure(repo, '[hooks]\npre_land = ["false"]')
    assert "treeward trust" in refused(repo, start("x", committing("a")), "x")


@pytest.mark.parametrize("folder", ["", "new/"])
def test_uncommitted_work_needs_a_message(repo, folder):
    write(path := start("x", committing("a")), {f"{folder}b": "x", f"{folder}.DS_Store": ""})
    run(*advice(refused(repo, path, "x")))
    assert subjects(repo) == ["MESSAGE", "Change a"] and not (repo / folder / ".DS_Store").exists()


@pytest.mark.parametrize(
    "work",
    [
        "echo edited > cache/tracked; echo x > cache/ignored; echo x > 'new *'; rm README",
        "git rm -q --cached cache/tracked; git mv README moved; echo x > intended; git add -N intended",
        "rm README; mkdir README; echo x > README/a.log",
        "rm -r src; ln -s cache src",
        "echo x > gone; git add gone; rm gone; echo x > new",
    ],
)
def test_a_message_commits_what_git_add_would(repo, work):
    commit(repo, {"cache/tracked": "x"})
    start("x", work)
    expected = start("plain", f"{work}; git add --all")
    treeward("land", "x", "-m", "Work")
    assert git(repo, "rev-parse", "main^{tree}") == git(expected, "write-tree")


def test_gits_own_commit_hook_can_refuse(repo):
    path = start("x", "echo b > b")
    script(repo / ".git/hooks/pre-commit", "echo no >&2; exit 1")
    assert "git commit failed: no" in refused(repo, path, "x", "-m", "x")


def test_what_a_commit_hook_leaves_uncommitted_stops_the_landing(repo):
    path = start("x", "echo b > b")
    script(repo / ".git/hooks/pre-commit", "echo formatted >> b")
    assert "uncommitted work: b" in treeward("land", "x", "-m", "x", status=3).stderr
    assert (subjects(repo), (path / "b").read_text()) == ([], "b\nformatted\n")


def test_squash(repo):
    for name in ("one", "two"):
        start(name, f"{committing(f'{name}1')}; {committing(f'{name}2')}")
    treeward("land", "one", "--squash")
    treeward("land", "two", "--squash", "-m", "Both")
    assert git(repo, "log", "-2", "--format=%B").split("\n\n") == ["Both", "Change one1", "Change one2"]


def test_a_change_that_only_a_merge_commit_holds_is_not_dropped(repo):
    path = start("x", committing("a"))
    commit(repo, {"later": "x"})
    git(path, "merge", "-q", "--no-commit", "main")
    commit(path, {"in the merge": "x"})
    commit(repo, {"still later": "x"})
    assert "takes a merge commit" in treeward("land", "x").stderr
    assert (repo / "in the merge").exists()


def test_a_dry_run_changes_nothing(repo, home):
    check(home, "touch ~/ran")
    start("x", committing("a"))
    commit(repo, {"later": "x"})
    assert "would land on main as 1 commit" in treeward("land", "x", "--dry-run").stderr
    assert subjects(repo) == ["change"] and list(tasks()) == ["x"] and not (home / "ran").exists()


def test_push_takes_in_the_remotes_commits_and_never_forces(repo, home):
    other = clone(repo, "other")
    start("one", committing("a"))
    path = start("two", committing("b"))
    land(other, {"theirs": "x"}, "Theirs")
    treeward("land", "one", "--push")
    assert subjects(repo.parent / "origin.git") == subjects(repo) == ["Change a", "Theirs"]
    check(home, f"cd {other}; git pull -q; {committing('racer')}; git push -q")
    assert "push was refused" in refused(repo, path, "two", "--push")
    assert subjects(repo.parent / "origin.git")[0] == "Change racer"


def test_only_the_tasks_own_commits_land_on_a_base_that_has_diverged(repo):
    land(clone(repo, "other"), {"theirs": "x"}, "Theirs")
    commit(repo, {"ours": "x"}, "Ours")
    path = start("x", committing("a"))
    assert "diverged" in refused(repo, path, "x", "--push")
    assert "diverged" in treeward("land", "x").stderr and subjects(repo) == ["Change a", "Ours"]


def test_the_bases_checkout_keeps_everything_of_its_owners(repo):
    git(repo, "config", "merge.autoStash", "true")
    start("x", committing("a"))
    write(repo, {"README": "staged", "new": "untracked"})
    git(repo, "add", "README")
    write(repo, {"README": "unstaged"})
    treeward("land", "x")
    assert git(repo, "status", "--porcelain") == "MM README\n?? new" and git(repo, "stash", "list") == ""


@pytest.mark.parametrize("name", ["README", "new", "ignored.log"])
def test_what_is_in_the_way_there_stops_the_landing(repo, name):
    commit(path := start("x"), {name: "the task's"})
    write(repo, {name: "the owner's"})
    assert name in refused(repo, path, "x")


def test_a_writer_there_stops_the_landing(repo, spawn):
    path = start("x", committing("a"))
    writer(spawn, repo)
    assert "is writing in" in refused(repo, path, "x")


def test_a_base_that_nobody_has_checked_out_just_moves(repo):
    git(repo, "switch", "-qc", "elsewhere")
    start("x", committing("a"))
    treeward("land", "x")
    assert subjects(repo) == ["Change a"] and not (repo / "a").exists()


def test_a_task_whose_agent_is_at_work_lands_only_if_that_agent_asks(repo, spawn):
    running = Running(spawn, "x", committing("a"))
    said = refused(repo, running.path, "x")
    assert "at work" in said and "cat (" in said
    running.finish()
    commit(repo, {"later": "x"})
    result = treeward("run", "x", "--", "sh", "-c", "treeward land && git status --short && ls later")
    assert result.stdout == "later\n" and result.stderr.endswith("x has ended.\n")
    assert tasks() == {} and git(repo, "branch") == "* main"


def test_landing_ends_nobodys_process(repo, spawn):
    path = start("x", committing("a"))
    editor = start_ready(spawn, f"exec 3>> {path}/a; echo; exec sleep 100", cwd="/")
    assert "keeps its worktree" in treeward("land", "x").stderr and editor.poll() is None
    editor.kill()
    editor.wait()
    assert tasks() == {} and git(repo, "branch") == "* main"


def test_nothing_to_land_and_a_wrong_name_land_nothing(repo):
    assert "nothing to land" in refused(repo, start("empty"), "empty")
    start("fine", committing("a"))
    assert "did you mean empty" in treeward("land", "fine", "emty", status=1).stderr and subjects(repo) == []


def test_landing_from_inside_says_how_to_leave(repo):
    path = start("x", committing("a"))
    assert advice(treeward("land", cwd=path).stderr, "cd ") == ["cd", str(repo)]


@pytest.mark.parametrize("leave", ["switch -qc side main", "checkout -q --detach main"])
def test_undoing_keeps_the_commits_of_a_branch_that_the_task_had_left(repo, leave):
    start("x", f"{committing('a')}; git {leave}; {committing('b')}")
    said = treeward("land", "x").stderr
    assert "1 commit will stay behind" in said and subjects(repo) == ["Change b"]
    undo(said)
    assert subjects(repo) == [] and subjects(repo, "x") == ["Change a"]
    assert "Change b" in git(repo, "log", "--branches", "--format=%s")


def test_uncommitted_work_gets_a_true_dry_run_and_advice_that_can_be_followed(repo):
    write(repo, {"a": "mine\n"})
    path = start("x", "echo more >> a", "--with-changes")
    assert "would be overwritten: a" in refused(repo, path, "x", "-m", "Work", "--dry-run")
    commit(repo, {"a": "other\n"})
    assert "Commit the work, rebase onto main" in refused(repo, path, "x", "-m", "Work")
    treeward("park", "x")
    assert "-m MESSAGE" in treeward("land", "x", status=3).stderr and tasks()["x"]["state"] == "parked"


def test_a_repository_that_was_cloned_into_a_task_is_not_committed_as_a_broken_submodule(repo):
    path = start("x", f"echo x > a; git clone -q {repo} vendor/copy")
    assert "another git repository in vendor/copy" in refused(repo, path, "x", "-m", "Work")
    git(path, "submodule", "add", "-q", repo, "vendor/copy")
    treeward("land", "x", "-m", "Work")
    assert git(repo, "ls-files", "a", ".gitmodules", "vendor").split() == [".gitmodules", "a", "vendor/copy"]


@pytest.mark.parametrize("flags", [(), ("-m", "All"), ("-m", "All", "--dry-run")])
def test_work_inside_a_submodule_is_refused_from_the_first(repo, flags):
    git(repo, "submodule", "add", "-q", make_repo(repo.parent / "library", origin=None), "lib")
    git(repo, "commit", "-qm", "Add the library")
    path = start("x", "git submodule update -q --init; echo new > new; echo edited >> lib/README")
    assert "Commit and push the changes inside lib" in refused(repo, path, "x", *flags)
