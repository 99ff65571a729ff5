import json
import shutil

import pytest

from tests.guard.asking import check_shell, check_writes
from tests.guard.host import state
from tests.support import git, make_repo, write
from treeward.errors import TreewardError
from treeward.guard import reports
from treeward.guard.saved import Selection
from treeward.guard.session import Host
from treeward.process import confinement


def writes(session, *paths):
    return check_writes(session, list(map(str, paths)), session.origin)


def refused(words):
    return pytest.raises(TreewardError, match=words)


def reopened(session):
    saved = Selection.from_json(json.loads(json.dumps(session.selection().to_json())))
    session.close()
    return saved


def test_a_lazy_session_holds_nothing_until_it_writes(session, repo, home):
    one = session(repo / "src")
    check_shell(one, "git status && cat app.py", one.origin)
    writes(one, home.parent / "tmp/scratch")
    assert (one.state, state(repo)) == ("lazy", "free")
    assert writes(one, "../new/file") == [str(repo / "new/file")]
    assert (one.state, one.roots, state(repo)) == ("implement", [str(repo)], "held")


@pytest.mark.parametrize("command", ["touch file", "./build.sh"])
def test_any_command_but_a_reader_is_a_first_write(session, repo, command):
    one = session()
    check_shell(one, command, str(repo))
    assert one.roots == [str(repo)]


def test_the_start_state_is_configurable(session, repo, monkeypatch):
    write(repo, {"treeward.toml": '[guard]\nstart = "plan"\n'})
    assert session().state == "plan"
    monkeypatch.setenv("TREEWARD_GUARD_START", "implement")
    assert session().roots == [str(repo)]
    monkeypatch.setenv("TREEWARD_GUARD_START", "wrong")
    assert "plan mode" in (note := reports.note(session())) and "TREEWARD_GUARD_START" in note


def test_only_an_implicit_start_outside_git_is_unguarded(session, home):
    one = session(home)
    assert one.state == "unguarded" and "outside git" in reports.note(one)
    writes(one, home / "file")
    with refused("not the root of a worktree"):
        one.implement([str(home)])
    assert one.state == "plan"
    assert session(home, "plan").state == "plan"


def test_a_quote_in_the_worktrees_name_hides_no_write(session, home):
    place = make_repo(home.parent / "it's; here", origin=None)
    planner = session(place, "plan")
    check_shell(planner, "ls", str(place))
    with refused("`touch a` is refused"):
        check_shell(planner, "touch a", str(place))


def test_a_conflict_names_the_holder_and_clears_by_itself(session, repo):
    first, second = session(mode="implement"), session()
    with refused(r"held by Test session s0 \(pid \d+\).*treeward run"):
        writes(second, "file")
    assert reports.segment(second) == "conflict"
    check_shell(second, "git log", str(repo))
    with refused("held by"):
        check_shell(second, "git stash", str(repo))
    first.plan()
    assert (reports.segment(second), state(repo)) == ("lazy", "free")
    writes(second, "file")
    assert second.roots == [str(repo)]


def test_an_explicit_request_outlasts_its_conflict(session, repo, other):
    first, second = session(other, "implement"), session(repo, "plan")
    with refused("held by"):
        second.implement([str(repo), str(other)])
    assert (second.state, state(repo)) == ("conflict", "free")
    assert reports.leases(second)["requested"] == [str(repo), str(other)]
    with refused("in conflict"):
        writes(second, repo / "file")
    first.close()
    assert reports.segment(second) == "implement leases:2"


def test_an_addition_is_all_or_none_and_keeps_what_was_held(session, repo, other):
    third = make_repo(repo.parent / "kit", origin=None)
    one = session(repo, "implement")
    session(other, "implement")
    with refused("lib is held by"):
        writes(one, third / "file", other / "file")
    assert (one.state, one.roots, state(third)) == ("implement", [str(repo)], "free")
    assert "lib is held by" in reports.leases(one)["lastFailure"]
    with refused("needs a grant"):
        writes(one, third / "file", repo.parent / "loose")
    assert state(third) == "free"
    writes(one, third / "file")
    assert one.roots == [str(repo), str(third)]


def test_a_first_write_elsewhere_that_fails_leaves_the_session_lazy(session, repo, other):
    one = session(repo)
    session(other, "implement")
    with refused("held by"):
        writes(one, other / "file")
    assert (one.state, state(repo)) == ("lazy", "free")


def test_named_roots_do_not_add_the_working_directory(session, repo, other, home):
    (home / "link").symlink_to(other)
    one = session(repo, "plan")
    with refused("it is inside"):
        one.implement([str(other / "src")])
    one.implement(["~/link"])
    one.implement()
    assert one.roots == [str(other)]
    with refused("does not hold"):
        check_shell(one, "touch file", str(repo))


def test_a_write_is_judged_by_where_it_lands(session, repo, other):
    (repo / "link").symlink_to(other)
    (repo / "dangling").symlink_to(repo / "nothing")
    one = session(repo, "implement")
    session(other, "implement")
    for path in ("link/file", "../lib/file", "link/src/../new/file", "missing/../link/file"):
        with refused("held by"):
            writes(one, path)
    for path, words in (("dangling", "leads nowhere"), ("", "empty"), ("a\0", "NUL"), ("a" * 5000, "longer")):
        with refused(words):
            writes(one, path)


def test_plan_releases_everything_and_allows_only_scratch_files(session, repo, other, home):
    host = Host("Test", implement="/implement", grant="", own_files=(f"{home}/plans/*",))
    one = session(repo, "implement", host=host)
    writes(one, other / "file")
    one.grant([str(home / "notes")])
    assert one.plan() == [str(repo), str(other)]
    assert (state(repo), state(other), one.files) == ("free", "free", [])
    scratch = home.parent / "tmp"
    writes(one, home / "plans/plan.md", scratch / "scratch")
    (scratch / "link").symlink_to(repo)
    git(scratch, "init", "-q", "clone")
    for path in (repo / "file", home / "notes", scratch / "link/file", scratch / "clone/file"):
        with refused("plan mode.*/implement"):
            writes(one, path)


def test_a_guarded_shell_names_the_fault_and_offers_readonly_where_it_works(session, repo, monkeypatch):
    one = session(mode="plan")
    check_shell(one, "git log --oneline | head -3 2>/dev/null", str(repo))
    check_shell(one, "treeward readonly -- ./script.sh", str(repo))
    with refused("git commit") as writer:
        check_shell(one, "ls && git commit -am x", str(repo))
    assert "readonly" not in str(writer.value)
    for obstacle in ("", "no Landlock"):
        monkeypatch.setattr(confinement, "obstacle", lambda obstacle=obstacle: obstacle)
        with refused(r"script\.sh") as unknown:
            check_shell(one, "ls; ./script.sh", str(repo))
        for advice in (str(unknown.value), reports.note(one)):
            assert ("treeward readonly --" in advice) == (not obstacle)


def test_a_writers_shell_is_free_at_home_and_never_expands(session, repo, other, home):
    one = session(repo, "implement")
    git(repo, "init", "-q", "nested")
    git(home.parent / "tmp", "init", "-q", "clone")
    for command in (
        "for f in *; do cat $f > $f.copy 2>/dev/null; done; make >&2",
        f"cp {other}/README . && git -C {other} log > {home}/log",
        f"git -C nested commit -m x; touch {home.parent}/tmp/clone/file",
    ):
        check_shell(one, command, str(repo))
    for command in (f"touch {other}/file", "git -C ../lib commit -m x", "cd ../lib && echo > file"):
        with refused("does not hold"):
            check_shell(one, command, str(repo))
    assert one.roots == [str(repo)]
    session(repo / "nested", "implement")
    with refused("held by"):
        check_shell(one, "git -C nested commit -m x", str(repo))


@pytest.mark.parametrize("mode", ["lazy", "plan", "implement"])
def test_the_model_cannot_steer_the_guard(session, repo, home, mode):
    one = session(mode=mode)
    for command in (
        "treeward guard implement",
        "env X=1 treeward --root /x guard grant ~/file",
        "treeward readonly -- treeward guard implement",
        "sh -c 'treeward hook claude-code < event'",
        "treeward setup codex --remove",
        "treeward $(echo guard) implement",
    ):
        with refused("only the user"):
            check_shell(one, command, str(repo))
    with refused("own state"):
        writes(one, home / ".treeward/guard/saved/x.json")
    check_shell(one, "treeward guard leases; treeward guard who", str(repo))


def test_one_lost_lease_guards_the_session_and_releases_the_rest(session, repo, other):
    one = session(repo, "implement")
    writes(one, other / "file")
    other.rename(other.parent / "moved")
    make_repo(other, origin=None)
    with refused("lost its write lock"):
        writes(one, repo / "file")
    assert (one.state, state(repo), one.selection().mode) == ("lost", "free", "plan")
    one.implement()
    assert one.roots == [str(repo)]


def test_a_writer_cannot_remove_a_worktree_whose_lock_cannot_be_read(session, repo):
    git(repo, "worktree", "add", "--detach", inner := repo / "trees/fix")
    ours = session(mode="implement")
    inner.rename(repo.parent / "elsewhere")
    inner.symlink_to("fix")  # a loop, since root can open any real directory
    with pytest.raises(TreewardError, match="cannot be told"):
        check_shell(ours, "rm -rf trees", str(repo))


def test_a_writer_cannot_remove_the_folder_above_another_writer(session, repo):
    inner = repo / ".claude/worktrees/fix"
    git(repo, "worktree", "add", "--detach", inner)
    ours, theirs = session(mode="implement"), session(inner, "implement")
    removals = (
        "rm -rf .claude/worktrees/",
        "rm -rf .claude/*/f*",
        "mv .claude old",
        "cd .. && rm -r app/.c*",
    )
    for command in removals:
        with pytest.raises(TreewardError, match="fix is held by"):
            check_shell(ours, command, str(repo))
    for command in (
        "rm -rf *",
        "ls .claude/*; rm .claude/*.log",
        "mkdir -p .claude",
        "mv a .claude",
        "rm .cl",
    ):
        check_shell(ours, command, str(repo))
    theirs.plan()
    check_shell(ours, removals[0], str(repo))


def test_a_target_that_cannot_be_looked_into_is_judged_by_its_folder(session, repo, other):
    ours = session(mode="implement")
    for root in (repo, other):
        (root / "loop").symlink_to("loop")
    check_shell(ours, f"ln -sf README loop; touch {'x' * 300}", str(repo))
    with pytest.raises(TreewardError, match="does not hold"):
        check_shell(ours, f"ln -sf README {other}/loop", str(repo))


def test_deleting_an_extra_worktree_is_no_loss(session, repo, other):
    one = session(repo, "implement")
    writes(one, other / "file")
    shutil.rmtree(other)
    assert reports.segment(one) == "implement leases:1"


def test_a_subagents_worktree_can_come_and_go(session, repo):
    git(repo, "worktree", "add", "-q", "--detach", ".claude/worktrees/sub")
    one = session(repo)
    check_shell(one, "make", str(repo / ".claude/worktrees/sub"))
    assert (len(one.roots), state(repo)) == (1, "free")
    git(repo, "worktree", "remove", ".claude/worktrees/sub")
    assert reports.segment(one) == "lazy"


def test_the_hosts_plan_mode_suspends_the_selection(session, repo, other):
    one = session(repo, "implement")
    writes(one, other / "file")
    one.follow_host_plan(True)
    assert (one.state, state(repo), state(other)) == ("plan", "free", "free")
    with refused("leave that first"):
        one.implement()
    one.follow_host_plan(False)
    assert one.roots == [str(repo), str(other)]
    for steps in (
        (one.plan, lambda: one.follow_host_plan(True)),
        (lambda: one.follow_host_plan(True), one.plan),
    ):
        one.implement()
        for step in steps:
            step()
        one.follow_host_plan(False)
        assert one.state == "plan"


def test_a_selection_comes_back_unless_something_changed(session, repo, other, home):
    one = session(repo, "implement")
    writes(one, other / "file")
    one.grant([str(home / "notes")])
    saved = reopened(one)
    again = session(repo / "src", saved=saved)
    assert (again.roots, again.files) == ([str(repo), str(other)], [str(home / "notes")])
    again.close()
    assert session(other, saved=saved).state == "plan"
    (home / "notes").symlink_to(home / ".gitconfig")
    assert "symlink" in session(repo, saved=saved).reason
    (home / "notes").unlink()
    shutil.rmtree(other / ".git")
    assert (session(repo, saved=saved).state, state(repo)) == ("plan", "free")


@pytest.mark.parametrize("change", [{"version": 3}, {"mode": "x"}, {"roots": ["relative"]}, {"extra": 1}])
def test_a_selection_of_unknown_form_is_refused(change):
    with refused("version 3|damaged"):
        Selection.from_json(Selection("implement").to_json() | change)


def test_a_granted_file_is_all_that_a_planning_session_gains(session, repo, home):
    (home / "link").symlink_to(home / ".gitconfig")
    one = session(repo, "plan")
    granted = one.grantable(["~/link", "~/new"])
    assert (granted, one.files) == ([str(home / ".gitconfig"), str(home / "new")], [])
    one.grant(granted)
    assert writes(one, home / "link", home / "new") == granted
    assert reports.segment(one) == "implement grants:2"
    for path, words in ((home / "third", "needs a grant"), (repo / "file", "only what was granted")):
        with refused(words):
            writes(one, path)
    with refused("only what was granted"):
        check_shell(one, "touch ~/new", str(repo))
    with refused("held by"):
        session(repo).grant([str(home / "new")])
    assert state(repo) == "free"


def test_a_grant_is_revalidated_before_each_write(session, repo, home):
    one = session(repo, "implement")
    one.grant([str(home / "a"), str(home / "b")])
    (home / "a").hardlink_to(repo / "README")
    (home / "b").symlink_to(home / ".gitconfig")
    for name, words in (("a", "hard links"), ("b", "needs a grant")):
        with refused(words):
            writes(one, home / name)
    assert [bool(file["problem"]) for file in reports.grants(one)["inspected"]] == [True, True]


def test_what_cannot_be_granted(session, repo, home):
    (home / "objects").mkdir()
    one = session(repo)
    assert one.grantable(["~/file"])
    for path, words in {
        "README": "inside the worktree",
        ".git/config": "inside the worktree",
        "../origin.git/config": "git repository",
        "~/HEAD": "git repository",
        "~/.git": "git repository",
        "~/missing/file": "does not exist",
        "~": "too much to grant",
        "~/missing/": "not a folder",
        "/dev/null": "not a regular file",
    }.items():
        with refused(words):
            one.grantable([path])
    with refused("at most 32"):
        one.grant([str(home / f"file{number}") for number in range(33)])


def test_a_model_cannot_remove_the_guard_of_a_host_that_is_added_later(session, repo):
    one = session(repo)
    with refused("only the user"):
        check_shell(one, "treeward setup new-host --remove", str(repo))
    check_shell(one, "treeward setup treehouse --remove", str(repo))
