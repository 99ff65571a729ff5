"""Which commits are a task's own, which base it follows, and when its work counts as merged."""

import json

import pytest

from tests.support import commit, git, run, treeward, write
from tests.support.pool import advice, configure, configure_user, land, rescues
from tests.tasks.support import Running, committing, refused, start, subjects, tasks, undo
from tests.vcs.git.support import clone

BLOCK = "[{}]\n1\n2\n3\nenabled: {}\n4\n5\n6\n"  # a patch shows three lines on each side


def flags(*on):
    return {"flags": "".join(BLOCK.format(number, str(number in on).lower()) for number in range(3))}


def squash_merge(repo, branch, *, delete=False):
    """As a forge does, in another clone."""
    git(repo, "push", "-q", "origin", branch)
    forge = clone(repo, f"forge-{branch}")
    git(forge, "merge", "-q", "--squash", f"origin/{branch}")
    git(forge, "commit", "-qm", f"Merged {branch}")
    git(forge, "push", "-q", "origin", "main", *([f":{branch}"] if delete else []))


def test_changes_that_only_look_alike_all_land(repo):
    land(repo, flags())
    for number, name in enumerate("abc"):
        commit(start(name), flags(number))
    treeward("land", "a", "b")
    assert list(tasks()) == ["c"]
    assert (repo / "flags").read_text() == flags(0, 1)["flags"]


def test_a_commit_that_the_base_has_taken_back_lands_only_when_that_is_asked_for(repo):
    path = start("x", committing("a"))
    commit(repo, {"later": "x"})
    git(repo, "cherry-pick", "x")
    git(repo, "revert", "--no-edit", "HEAD")
    assert tasks()["x"]["conflicts"] == [{"with": "main", "paths": ["a"]}]
    said = refused(repo, path, "x")
    assert "taken that back in a" in said
    run(*advice(said.partition("\nDrop")[0]))
    assert (repo / "a").exists()


@pytest.mark.parametrize("picked", ["x~2", "x~1"])
def test_a_commit_that_the_base_has_picked_and_edited_is_dropped_as_git_drops_it(repo, picked):
    start("x", "; ".join(map(committing, "abc")))
    commit(repo, {"later": "x"})
    git(repo, "cherry-pick", picked)
    commit(repo, {(name := git(repo, "show", "--name-only", "--format=")): "edited"})
    assert tasks()["x"]["conflicts"] == []
    assert "2 commits" in treeward("land", "x").stderr
    assert (repo / name).read_text() == "edited"


def test_a_commit_that_undoes_an_earlier_one_is_not_taken_for_the_bases(repo):
    land(repo, flags(1))
    path = start("x")
    commit(path, flags(0, 1)), commit(path, flags(1)), commit(path, {"a": "x"})
    commit(repo, flags())  # the same patch as the task's second
    treeward("land", "x")
    assert (repo / "flags").read_text() == flags()["flags"]


@pytest.mark.parametrize("style", ["--rebase", "--squash", "--merge"])
@pytest.mark.parametrize("how", ["started", "rebase main", "merge --no-edit main"])
def test_a_landing_that_was_undone_does_not_come_back_with_another_task(repo, how, style):
    start("a", committing("a"))
    path = None if how == "started" else start("b", committing("b"))
    said = treeward("land", "a").stderr
    git(path, *how.split()) if path else start("b", committing("b"))
    undo(said)
    assert treeward("diff", "b", "--name-only").stdout == "b\n"
    assert "leaves out 1 commit" in treeward("land", "b", style).stderr
    assert (repo / "b").exists()
    assert "Change a" not in subjects(repo) and not (repo / "a").exists()
    start("a")
    treeward("land", "a")
    assert (repo / "a").exists()


def test_what_a_force_push_has_dropped_does_not_come_back(repo):
    other = clone(repo, "other")
    path = start("x", committing("a"))
    land(other, {"secret": "x"})
    git(path, "pull", "-q", "--rebase", "origin", "main")
    git(other, "push", "-q", "--force", "origin", "main~:main")
    treeward("land", "x", "--push")
    assert subjects(repo.parent / "origin.git") == ["Change a"]


def test_a_task_keeps_its_commits_when_a_merge_by_hand_is_undone(repo, spawn):
    running = Running(spawn, "x", committing("a"))
    git(repo, "merge", "-q", "x")
    commit(running.path, {"b": "x"}, "Change b")
    running.finish()
    git(repo, "reset", "-q", "--hard", "HEAD~")
    treeward("land", "x")
    assert subjects(repo) == ["Change b", "Change a"]


def test_a_landing_can_be_undone_while_the_task_is_still_in_use(repo):
    commit(start("x"), {"a": "x"}, "Change a")
    commit(repo, {"later": "x"}, "Later")
    script = "treeward land 2>&1 | sed -n 's/^To undo: //p' | sh -e"
    assert "has ended" not in treeward("run", "x", "--", "sh", "-ec", script).stderr
    assert subjects(repo) == ["Later"]
    treeward("land", "x")
    assert subjects(repo) == ["Change a", "Later"]


@pytest.mark.parametrize("reverted", [False, True])
@pytest.mark.parametrize("style", ["--rebase", "--squash"])
def test_what_a_task_was_started_from_lands_once(repo, style, reverted):
    start("a", f"{committing('README', 'first')}; {committing('a')}")
    start("b", committing("README", "second"), "--from", "a")
    commit(repo, {"later": "x"})
    treeward("land", "a", style)
    if reverted:
        git(repo, "rm", "-q", "a")
        git(repo, "commit", "-qm", "Take a back")
    assert (tasks()["b"]["ahead"], tasks()["b"]["conflicts"]) == (1, [])
    treeward("land", "b")
    assert ((repo / "README").read_text(), (repo / "a").exists()) == ("second\n", not reverted)


def test_what_a_task_was_started_from_lands_with_it(repo):
    start("a", committing("a"))
    start("b", committing("b"), "--from", "a")
    commit(repo, {"later": "x"}, "Later")
    treeward("land", "b")
    assert (subjects(repo), tasks()) == (["Change b", "Change a", "Later"], {})


@pytest.mark.parametrize("moved", [False, True])
def test_a_task_that_has_yet_to_do_its_work_outlasts_the_one_that_it_started_from(repo, moved):
    start("a", committing("a"))
    path = start("d", "true", "--from", "a")
    if moved:
        commit(repo, {"later": "x"})
    treeward("land", "a")
    assert tasks()["d"]["work"] == "none"
    assert "nothing to land" in refused(repo, path, "d")


@pytest.mark.parametrize("parked", [False, True])
@pytest.mark.parametrize("event", ["land a", "land a --squash", "rename a z", "git branch -m a z"])
def test_a_child_follows_its_parent(repo, event, parked):
    start("a", committing("README", "first"))
    start("b", committing("README", "second"), "--base", "a")
    start("c", committing("c"), "--base", "b")
    commit(repo, {"later": "x"})
    if parked:
        treeward("park", "b")
    run(*event.split()) if event.startswith("git") else treeward(*event.split())
    base = "main" if event.startswith("land") else "z"
    if event.startswith("land"):
        start("a", committing("namesake"))
    assert [tasks()["b"][key] for key in ("base", "ahead", "error")] == [base, 1, ""]
    assert treeward("diff", "b", "--name-only").stdout == "README\n"
    treeward("land", "b", "c")
    assert subjects(repo, base)[:3] == ["Change c", "Change README", "Change README"]


def test_a_child_lands_on_a_parked_parent_only_if_that_can_come_back_with_it(repo):
    start("a", f"{committing('a')}; echo new > new")
    path = start("b", committing("b"), "--base", "a")
    treeward("park", "a")
    assert "treeward resume a" in refused(repo, path, "b")
    start("a", "rm new")
    treeward("park", "a")
    treeward("land", "b")
    assert tasks()["a"]["ahead"] == 2


def test_an_old_commit_of_the_base_is_no_proof_of_a_merge(repo):
    commit(repo, {"README": "two\n"})
    start("a", committing("a"))
    said = treeward("land", "a").stderr
    start("b", committing("README", "one"))  # as origin/main still has it
    undo(said)
    assert list(tasks()) == ["b"]


def test_a_local_base_that_is_behind_is_no_proof_of_a_merge(repo):
    start("x", committing("a"))
    git(repo, "merge", "-q", "--squash", "x")
    land(repo, {"later": "x"})
    git(other := clone(repo, "other"), "revert", "--no-edit", "HEAD")
    git(other, "push", "-q")
    git(repo, "fetch", "-q")
    assert list(tasks()) == ["x"]


def test_a_parent_cannot_be_put_on_its_child(repo):
    start("a", committing("a"))
    child = start("b", committing("b"), "--base", "a")
    assert "stacked on this task" in treeward("land", "a", "--base", "b", status=1).stderr
    start("b", "true", "--base", "main")
    assert "built on this task" in treeward("run", "a", "--base", "b", "--", "true", status=1).stderr
    git(child, "rebase", "-q", "--onto", "main", "a")
    treeward("land", "a", "--base", "b")
    treeward("land", "b")
    assert subjects(repo) == ["Change a", "Change b"]


def test_a_child_waits_for_a_local_base_that_lacks_its_parent(repo):
    start("a", committing("a"))
    path = start("b", committing("b"), "--base", "a")
    commit(repo, {"ours": "x"}, "Ours")
    squash_merge(repo, "a")
    git(repo, "fetch", "-q")
    run(*advice(refused(repo, path, "b"), "git "))
    treeward("land", "b")
    assert subjects(repo) == ["Change b", "Ours", "Merged a"]


def test_a_child_that_has_merged_its_parents_squash_shows_only_its_own_work(repo):
    start("a", committing("a"))
    path = start("b", committing("b"), "--base", "a")
    start("a", committing("a", "again"))
    treeward("land", "a", "--squash")
    git(path, "merge", "-q", "--no-edit", "-X", "theirs", "main")
    assert treeward("diff", "b", "--name-only").stdout == "b\n"


def test_a_conflict_with_the_parent_is_listed_once(repo):
    start("a")
    start("b", committing("README", "b"), "--base", "a")
    start("a", committing("README", "a"))
    assert tasks()["b"]["conflicts"] == [{"with": "a", "paths": ["README"]}]


def test_a_new_task_does_not_take_the_place_of_a_base_that_is_gone(repo):
    git(repo, "branch", "a")
    start("b", committing("b"), "--base", "a")
    git(repo, "branch", "-D", "a")
    run(*advice(treeward("run", "a", "--", "true", status=1).stderr.replace("BRANCH", "main")))
    start("a")
    assert tasks()["b"]["base"] == "main"


def test_the_advice_for_a_failed_check_rebases_only_the_tasks_own_commits(repo, home):
    start("a", committing("a"))
    said = treeward("land", "a").stderr
    path = start("b", committing("b"))
    undo(said)
    configure_user(home, '[hooks]\npre_land = ["false"]')
    run(*refused(repo, path, "b").split("`")[1].split(), cwd=path)
    assert subjects(repo, "b") == ["Change b"]


def test_a_child_leaves_what_its_parent_has_replaced(repo):
    parent = start("a", committing("a"))
    child = start("b", committing("b"), "--base", "a")
    commit(parent, {"mistake": "x"})
    git(child, "rebase", "-q", "a")
    git(parent, "reset", "-q", "--hard", "HEAD~")
    treeward("land", "a", "b")
    assert subjects(repo) == ["Change b", "Change a"]


def test_a_task_follows_the_default_branch_to_its_new_name(repo):
    start("x", committing("a"))
    git(repo, "branch", "-m", "main", "trunk")
    treeward("land", "x")
    assert (subjects(repo, "trunk"), git(repo, "branch")) == (["Change a"], "* trunk")


@pytest.mark.parametrize("parent", ["waiting", "parked", "returned", "ended"])
def test_a_child_lands_on_main_once_its_parent_is_merged_on_the_remote(repo, parent):
    start("a", f"{committing('a', 1)}; {committing('a', 2)}")
    start("b", committing("a", 3), "--base", "a")
    squash_merge(repo, "a", delete=True)
    if parent == "ended":
        git(repo, "fetch", "-q")
        assert list(tasks()) == ["b"]
    elif parent != "waiting":
        treeward(parent.removesuffix("ed"), "a")
    treeward("land", "b", "--push")
    origin = repo.parent / "origin.git"
    assert (subjects(origin), git(origin, "branch")) == (["Change a", "Merged a"], "* main")


@pytest.mark.parametrize("pruned", [False, True])
def test_a_push_does_not_make_a_deleted_branch_again(repo, pruned):
    git(repo, "branch", "feature")
    git(repo, "push", "-q", "-u", "origin", "feature")
    path = start("x", committing("a"), "--base", "feature")
    git(repo.parent / "origin.git", "branch", "-D", "feature")
    git(repo, "config", "fetch.prune", str(pruned))
    assert "origin/feature has been deleted" in refused(repo, path, "x", "--push")


@pytest.mark.parametrize("parked", [False, True])
@pytest.mark.parametrize("way", ["run", "land"])
def test_a_task_whose_base_is_gone_can_be_read_and_given_another(repo, way, parked):
    git(repo, "switch", "-qc", "feature")
    commit(repo, {"theirs": "x"})
    start("x", committing("a"), "--base", "feature")
    if parked:
        treeward("park", "x")
    git(repo, "switch", "-q", "main")
    git(repo, "branch", "-D", "feature")
    assert [tasks()["x"][key] for key in ("base_gone", "ahead", "files", "error")] == [True, 1, 1, ""]
    assert treeward("diff", "x", "--name-only").stdout == "a\n"
    said = (
        treeward("list").stdout.replace(")", "") if way == "run" else treeward("land", "x", status=3).stderr
    )
    run(*advice(said.replace("BRANCH", "main")))
    if way == "run":
        treeward("land", "x")
    assert subjects(repo) == ["Change a"]


@pytest.mark.parametrize("ending", ["merge", "return and merge", "land"])
@pytest.mark.parametrize("way", ["land", "sync"])
def test_the_name_of_a_task_that_has_merged_starts_afresh(repo, ending, way):
    start("fix", f"{committing('a', 1)}; {committing('a', 2)}; git push -q -u origin HEAD")
    if ending == "land":
        treeward("land", "fix", "--squash", "--push")
    else:
        if ending != "merge":
            treeward("return", "fix")
        squash_merge(repo, "fix")
        git(repo, "pull", "-q", "origin", "main")
    assert tasks() == {}
    tip = land(repo, {"a": "edited since\n"})
    # It has the author, date and subject of a commit on the old branch, as a changed cherry-pick would.
    path = start("fix", "echo 3 > a; git commit -qa --reuse-message origin/fix")
    assert git(path, "rev-parse", "HEAD~") == tip
    if way == "sync":
        tip = land(repo, {"later": "x"})
        treeward("sync", "fix")
        assert git(path, "rev-parse", "HEAD~") == tip
    treeward("land", "fix")
    assert (repo / "a").read_text() == "3\n"


def test_an_old_branch_that_a_task_only_looked_at_stays_where_it_is(repo):
    git(repo, "branch", "release")
    old, _ = git(repo, "rev-parse", "release"), land(repo, {"later": "x"})
    start("release")
    start("fix", committing("a"), "--base", "release")
    treeward("return", "release")
    assert tasks()["fix"]["base"] == "release"
    assert git(start("release"), "rev-parse", "HEAD") == old


def test_a_landing_on_another_base_that_is_refused_leaves_the_task_its_own(repo):
    path = start("x", committing("README"))
    git(repo, "switch", "-qc", "other")
    commit(repo, {"README": "theirs"})
    said = refused(repo, path, "x", "--base", "other")
    assert "conflicts with other" in said
    assert tasks()["x"]["base"] == "main"


def test_a_branch_that_has_gained_commits_since_its_merge_is_taken_as_it_is(repo):
    start("fix", committing("a"))
    git(repo, "merge", "-q", "fix")
    assert tasks() == {}
    git(repo, "switch", "-q", "fix")
    more = commit(repo, {"more": "x"})
    git(repo, "switch", "-q", "main")
    assert git(start("fix"), "rev-parse", "HEAD") == more


def test_commits_that_somebody_else_pushed_to_the_tasks_branch_are_not_left_out(repo):
    path = start("x", f"{committing('a')}; git push -q origin HEAD")
    git(other := clone(repo, "other"), "switch", "-q", "x")
    commit(other, {"theirs": "x"})
    git(other, "push", "-q")
    git(repo, "fetch", "-q")
    commit(path, {"b": "x"})
    said = refused(repo, path, "x")
    assert "origin/x has 1 commit that it lacks" in said
    run(*advice(said, "git "), cwd=path)
    treeward("land", "x")
    assert (repo / "theirs").exists() and (repo / "b").exists()


def test_its_own_commits_on_the_remote_may_have_been_replaced(repo):
    start("x", f"{committing('a')}; git push -q -u origin HEAD; echo 2 > a; git commit -qam Amended --amend")
    treeward("land", "x")
    assert subjects(repo) == ["Amended"]


def test_a_conflict_that_the_task_resolved_in_a_merge_stays_resolved(repo):
    path = start("x", committing("README", "mine"))
    commit(repo, {"README": "theirs\n"})
    git(path, "merge", "main", status=1)
    commit(path, {"README": "both\n"})
    old = commit(repo, {"later": "x"})
    assert tasks()["x"]["conflicts"] == []
    (landed,) = json.loads(treeward("land", "x", "--json").stdout)
    assert ((repo / "README").read_text(), landed["style"]) == ("both\n", "merge")
    assert git(repo, "rev-parse", "main^") == old


@pytest.mark.parametrize("style", ["rebase", "squash"])
def test_a_conflict_in_one_commit_alone_is_forecast_for_the_style_that_meets_it(repo, style):
    configure(repo, f'land_style = "{style}"')
    path = start("x", f"{committing('README', 'two')}; {committing('README', 'one')}; {committing('a')}")
    commit(repo, {"README": "theirs\n"})
    assert bool(tasks()["x"]["conflicts"]) == (style == "rebase")
    if style == "rebase":
        assert "conflicts with" in refused(repo, path, "x", "--dry-run")
        run(*advice(refused(repo, path, "x").partition("\nRebase")[0]))
    else:
        treeward("land", "x")
    assert len(subjects(repo)) == 2


def test_a_task_that_needs_the_remotes_commits_waits_for_a_base_that_has_diverged(repo):
    land(clone(repo, "other"), {"README": "theirs\n"}, "Theirs")
    commit(repo, {"ours": "x"}, "Ours")
    path = start("x", committing("README"))
    assert tasks()["x"]["conflicts"] == [{"with": "main", "paths": ["README"]}]
    run(*advice(refused(repo, path, "x"), "git "))
    treeward("land", "x")
    assert subjects(repo) == ["Change README", "Ours", "Theirs"]


def test_the_advice_for_a_conflict_rebases_only_the_tasks_own_commits(repo):
    start("a", committing("a"))
    said = treeward("land", "a").stderr
    path = start("b", committing("README"))
    undo(said)
    commit(repo, {"README": "theirs\n"}, "Theirs")
    run(*refused(repo, path, "b").split("`")[1].split(), cwd=path, status=1)
    write(path, {"README": "both\n"})
    git(path, "add", "README")
    git(path, "-c", "core.editor=true", "rebase", "--continue")
    treeward("land", "b")
    assert (subjects(repo), rescues()) == (["Change README", "Theirs"], [])


@pytest.mark.parametrize(("default", "flags"), [("main", ["--no-fetch"]), ("main", []), ("develop", [])])
def test_the_base_is_the_remotes_default_though_the_clone_has_not_noted_that(repo, default, flags):
    git(repo, "push", "-q", "origin", f"main:{default}")
    git(repo.parent / "origin.git", "symbolic-ref", "HEAD", f"refs/heads/{default}")
    git(repo, "remote", "set-head", "origin", "--delete")
    git(repo, "switch", "-qc", "feature")
    commit(repo, {"unfinished": "x"})
    start("x", committing("a"), *flags)
    treeward("land", "x")
    assert subjects(repo, default) == ["Change a"]


def test_a_run_that_is_refused_leaves_the_base_as_it_was(repo, spawn):
    git(repo, "branch", "other")
    running = Running(spawn, "x")
    assert "is being run" in treeward("run", "x", "--base", "other", "--", "true", status=1).stderr
    assert tasks()["x"]["base"] == "main"
    running.finish()
