"""A landing is made by git's own commands, with the user's hooks and settings, and reports what has moved."""

import json
import os

import pytest

from tests.support import commit, git, run, script, treeward, write
from tests.support.pool import advice, configure, land, rescued_files, rescues
from tests.tasks.support import committing, refused, start, subjects, tasks, undo
from tests.vcs.git.support import clone
from tests.vcs.git.test_submodules import add_library, publish

STYLES = ["--rebase", "--squash", "--merge"]


@pytest.fixture
def path(repo):
    """The task x, with two commits, behind main."""
    path = start("x", f"{committing('a')}; {committing('b')}")
    commit(repo, {"later": "x"}, "Later")
    return path


def hook(repo, name, body):
    script(repo / ".git/hooks" / name, body)


def remote_tip(repo, name="origin.git"):
    return git(repo.parent / name, "rev-parse", "main")


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("--rebase", ["pre-rebase x", "post-rewrite x", "post-merge main"]),
        ("--squash", ["post-merge x", "pre-commit x", "commit-msg x", "post-merge main"]),
        ("--merge", ["pre-merge-commit x", "commit-msg x", "post-merge x", "post-merge main"]),
    ],
)
def test_the_hooks_run_where_they_would_for_the_user(repo, home, path, style, expected):
    for name in ("pre-rebase", "post-rewrite", "pre-commit", "pre-merge-commit", "commit-msg", "post-merge"):
        note = f'echo {name} "$(git branch | sed -n "s/^\\* //p" | sed "s/.*rebasing //; s/)//")"'
        hook(repo, name, f"{note} | tee -a ~/ran")
    assert "post-merge main" in treeward("land", "x", style).stderr
    assert (home / "ran").read_text().splitlines() == expected


@pytest.mark.parametrize(
    ("style", "name"), [("--rebase", "pre-rebase"), ("--squash", "commit-msg"), ("--merge", "commit-msg")]
)
def test_a_hook_can_refuse(repo, path, style, name):
    hook(repo, name, "echo not so; exit 1")
    assert "not so" in refused(repo, path, "x", style)
    assert rescues() == []


@pytest.mark.parametrize("style", STYLES)
def test_a_conflict_leaves_no_trace(repo, style):
    path = start("x", f"{committing('a')}; {committing('README')}")
    commit(repo, {"README": "theirs"})
    assert "conflicts with main in README" in refused(repo, path, "x", style)
    assert (rescues(), git(path, "status")) == ([], "On branch x\nnothing to commit, working tree clean")


@pytest.mark.parametrize("push", [[], ["--push"]])
def test_a_merge_commit_keeps_the_tasks_commits_and_can_be_undone(repo, path, push):
    configure(repo, 'land_style = "merge"')
    parents, tree = git(repo, "rev-parse", "main", "x"), git(repo, "rev-parse", "main^{tree}")
    said = treeward("land", "x", *push).stderr
    assert git(repo, "rev-parse", "main^1", "main^2") == parents
    assert (subjects(repo)[0], tasks(), rescues()) == ("Merge branch 'x'", {}, [])
    undo(said)
    assert git(repo, "rev-parse", "main^{tree}") == tree


def test_a_flag_outranks_the_setting(repo, path):
    configure(repo, 'land_style = "squash"')
    treeward("land", "x", "--squash", "--merge", status=1)
    treeward("land", "x", "--rebase")
    assert subjects(repo) == ["Change b", "Change a", "Later"]


@pytest.mark.parametrize("style", STYLES)
def test_a_file_that_git_wrongly_calls_modified_does_not_stop_the_landing(repo, style):
    commit(repo, {"dos.txt": "one\r\n"})
    write(repo, {".gitattributes": "*.txt text\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-qm", "Attributes")
    path = start("x", f"{committing('a')}; touch -t 200001010000 dos.txt")
    commit(repo, {"later": "x"})
    assert git(path, "status", "--porcelain") == " M dos.txt"
    hook(repo, "pre-push", "exit 1")
    assert "push was refused" in refused(repo, path, "x", style, "--push")
    treeward("land", "x", style)
    assert git(repo, "diff", "--name-only", "main~", "main") == "a"


def test_notes_and_encodings_are_kept(repo, path):
    git(repo, "config", "notes.rewriteRef", "refs/notes/commits")
    git(repo, "config", "i18n.commitEncoding", "ISO-8859-1")
    git(path, "commit", "-q", "--amend", "-F", "-", input="caf\udce9")
    git(path, "notes", "add", "-m", "reviewed")
    treeward("land", "x")
    assert git(repo, "log", "-1", "--encoding=UTF-8", "--format=%s %N %e") == "café reviewed\n ISO-8859-1"


def test_settings_that_would_reach_something_else_do_not(repo, path):
    git(path, "commit", "-q", "--allow-empty", "-m", "fixup! Change a")
    git(repo, "branch", "other", "x~")
    git(repo, "tag", "-am", "private", "private", "main")
    for setting in ("rebase.updateRefs", "rebase.autoSquash", "rebase.autoStash", "push.followTags"):
        git(repo, "config", setting, "true")
    git(repo, "config", "remote.origin.push", "refs/heads/*:refs/heads/*")
    git(repo, "config", "branch.main.mergeOptions", "--no-ff")
    other = git(repo, "rev-parse", "other")
    treeward("land", "x", "--push")
    assert subjects(repo) == ["fixup! Change a", "Change b", "Change a", "Later"]
    assert git(repo, "rev-parse", "other") == other
    assert git(repo.parent / "origin.git", "for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize("fails", [False, True])
def test_an_ignored_file_that_a_commit_once_had_outlasts_the_rebase(repo, home, fails):
    path = start(
        "x", "echo old > .env; git add -f .env; git commit -qm Oops; git rm -q .env; git commit -qm No"
    )
    commit(path, {"a": "x"})
    write(path, {".env": "secret", "arrives.log": "mine"})
    commit(repo, {"arrives.log": "theirs"})
    hook(repo, "pre-push", f"grep -q secret .env && exit {int(fails)}; exit 1")
    if fails:
        refused(repo, path, "x", "--push")
        assert rescues() == []
    else:
        treeward("land", "x", "--push")
        assert rescued_files() == {".env": "secret", "arrives.log": "mine"}


@pytest.mark.parametrize("how", ["stash pop", "merge --squash side"])
@pytest.mark.parametrize("flag", ["--push", "--dry-run"])
def test_unresolved_conflicts_are_not_committed(repo, how, flag):
    aside = "git stash -q" if "pop" in how else "git switch -qc side; git commit -qam side; git switch -q x"
    path = start("x", f"echo one side > README; {aside}; {committing('README')}; git {how} || true")
    assert "unresolved conflicts in README" in refused(repo, path, "x", "-m", "Work", flag)


@pytest.mark.parametrize("how", ["absolute", "relative", "committed"])
def test_a_link_into_a_checkout_does_not_land(repo, how):
    (repo / "cache").mkdir()
    path = start("x", "ln -s README fine; ln -s /usr/bin/env system")
    (path / "cache").symlink_to(
        os.path.relpath(repo / "cache", path) if how == "relative" else repo / "cache"
    )
    if how == "committed":
        git(path, "add", "cache")
        git(path, "commit", "-qm", "Link")
    for flags in ([], ["--dry-run"]):
        assert "would commit cache, a link to" in refused(repo, path, "x", "-m", "Work", *flags)
    (path / "cache").unlink()
    treeward("land", "x", "-m", "Work", "--squash")
    assert git(repo, "ls-files", "cache", "fine", "system").split() == ["fine", "system"]


@pytest.mark.parametrize("when", ["before", "meanwhile"])
def test_a_clone_that_was_made_bare_is_mended_first(repo, path, when):
    old = git(repo, "rev-parse", "main")
    if when == "before":
        git(repo, "config", "core.bare", "true")
    else:
        hook(repo, "post-rewrite", "git config core.bare true; rm $0")
    said = treeward("land", "x", status=3, cwd=path).stderr
    assert git(repo, "rev-parse", "main") == old
    run(*advice(said, "git "))
    treeward("land", "x")
    assert (git(repo, "status", "--porcelain"), (repo / "a").exists()) == ("", True)


def test_the_push_hook_sees_what_is_pushed(repo, path):
    hook(repo, "pre-push", "test -e later && test ! -e b")
    old = remote_tip(repo)
    assert "push was refused" in refused(repo, path, "x", "--push")
    assert remote_tip(repo) == old
    git(path, "reset", "-q", "--hard", "HEAD~")
    treeward("land", "x", "--push")


@pytest.mark.parametrize("setting", ["remote.pushDefault", "branch.main.pushRemote"])
def test_the_push_goes_where_gits_would(repo, path, setting):
    git(repo, "remote", "add", "fork", clone(repo, "fork.git", "--bare"))
    git(repo, "config", setting, "fork")
    old = remote_tip(repo)
    assert "pushed to fork/main" in treeward("land", "x", "--push").stderr
    assert (remote_tip(repo), remote_tip(repo, "fork.git")) == (old, git(repo, "rev-parse", "main"))


@pytest.mark.parametrize("obstacle", ["index.lock", "--skip-worktree", "--assume-unchanged"])
def test_nothing_is_pushed_if_the_base_cannot_follow(repo, obstacle):
    start("x", committing("README"))
    if obstacle == "index.lock":
        (repo / ".git/index.lock").touch()
    else:
        git(repo, "update-index", obstacle, "README")
        write(repo, {"README": "local"})
    old = remote_tip(repo)
    assert "was not landed" in treeward("land", "x", "--push", status=3).stderr
    assert (remote_tip(repo), list(tasks())) == (old, ["x"])


def test_a_push_that_the_base_could_not_follow_is_reported(repo, path):
    hook(repo, "pre-push", f"touch {repo}/.git/index.lock")
    result = treeward("land", "x", "--push", "--json", status=1)
    (report,) = json.loads(result.stdout)
    assert (report["landed"], report["pushed"], report["pushed_to"]) == (False, True, "origin/main")
    assert "was pushed to origin/main" in result.stderr
    assert (subjects(repo.parent / "origin.git")[0], subjects(repo)[0]) == ("Change b", "Later")


def test_a_remote_may_be_a_relative_path(repo, path):
    git(repo, "remote", "set-url", "origin", "../origin.git")
    assert "took along 1 earlier commit" in treeward("land", "x", "--push").stderr
    assert remote_tip(repo) == git(repo, "rev-parse", "main")


@pytest.mark.parametrize("cloned", [False, True])
def test_a_push_does_not_publish_again_what_a_force_push_took_off(repo, monkeypatch, cloned):
    land(repo, {"secret": "x"})
    monkeypatch.chdir(place := clone(repo, "other") if cloned else repo)
    path = start("x", committing("a"))
    git(repo.parent / "origin.git", "update-ref", "refs/heads/main", "main~")
    assert "a force-push has taken off" in refused(place, path, "x", "--push")


def test_the_undo_moves_the_base_and_not_what_is_checked_out_by_then(repo, path):
    said = treeward("land", "x").stderr
    git(repo, "switch", "-qc", "mine")
    mine = commit(repo, {"mine": "x"})
    undo(said)
    assert (subjects(repo), git(repo, "rev-parse", "mine")) == (["Later"], mine)


@pytest.mark.parametrize("ended", [False, True])
def test_the_undo_of_a_landing_on_a_task_touches_no_other(repo, path, ended):
    start("child", committing("c"), "--base", "x")
    said = treeward("land", "child").stderr
    if ended:
        treeward("land", "x")
        assert start("next", committing("d")) == path
    before = git(path, "rev-parse", "HEAD" if ended else "HEAD~")
    run("sh", "-c", said.rpartition("To undo: ")[2], status=128 if ended else 0)
    assert git(path, "rev-parse", "HEAD") == before


@pytest.mark.parametrize("checked_out", ["main", "other"])
def test_the_undo_does_nothing_once_the_base_has_gained_a_commit(repo, path, checked_out):
    said = treeward("land", "x").stderr
    commit(repo, {"mine": "x"})
    git(repo, "switch", "-qC", checked_out)
    before = git(repo, "for-each-ref")
    assert "but expected" in run("sh", "-c", said.rpartition("To undo: ")[2], status=128).stderr
    assert git(repo, "for-each-ref") == before and (repo / "mine").exists()


def test_an_undo_that_is_cut_short_leaves_the_work_on_a_branch(repo, path):
    words = treeward("land", "x").stderr.rpartition("To undo: ")[2].split()
    subject, landed = subjects(repo)[0], git(repo, "rev-parse", "main")
    for count in range(1, len(words)):
        run("sh", "-c", " ".join(words[:count]), status=None)
        assert subject in git(repo, "log", "--branches", "--format=%s").splitlines(), words[:count]
        git(repo, "reset", "-q", "--hard", landed)
        git(repo, "update-ref", "-d", "refs/heads/x")


def test_the_undo_leaves_the_branch_of_a_later_task_of_that_name(repo, path):
    base, head = git(repo, "rev-parse", "main", "x").split()
    said = treeward("land", "x").stderr
    start("x", committing("other"))
    treeward("park", "x")
    later = git(repo, "rev-parse", "x")
    run("sh", "-c", said.rpartition("To undo: ")[2], status=128)
    assert git(repo, "rev-parse", "main", "x", f"x-{head[:7]}").split() == [base, later, head]


def test_the_undo_keeps_staged_and_ignored_files_and_can_be_run_again(repo):
    commit(repo, {".env": "tracked", "mine": "0"})
    before = git(repo, "rev-parse", "main")
    start("x", "git rm -q .env; echo .env > .gitignore; git add .; git commit -qm untrack")
    said = treeward("land", "x").stderr
    run("sh", "-c", "echo secret > .env; echo staged > mine; git add mine; echo edited > mine")
    assert ".env" in run("sh", "-c", said.rpartition("To undo: ")[2], status=1).stderr
    assert (repo / ".env").read_text() == "secret\n"
    (repo / ".env").unlink()
    undo(said)
    assert git(repo, "rev-parse", "main", "x~").split() == [before, before]
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["main", "x"]
    assert (git(repo, "show", ":mine"), (repo / "mine").read_text()) == ("staged", "edited\n")


def test_a_push_with_an_empty_commit_can_be_undone(repo, path):
    git(path, "commit", "-q", "--allow-empty", "-m", "Empty")
    undo(treeward("land", "x", "--push").stderr)
    assert git(repo, "diff", "main", "main~5") == ""
    start("y", "git commit -q --allow-empty -m Empty")
    assert "To undo" not in treeward("land", "y", "--push", "--merge").stderr


def test_a_push_can_be_undone_where_no_checkout_has_the_base(repo, path):
    git(repo, "switch", "-qc", "elsewhere")
    undo(treeward("land", "x", "--push").stderr)
    assert git(repo, "diff", "main", "elsewhere") == ""


def test_commits_that_the_base_gains_from_the_remote_are_reported(repo):
    land(clone(repo, "other"), {"theirs": "x"})
    start("x", committing("a"))
    assert "main also got 1 commit" in treeward("land", "x").stderr


@pytest.fixture
def pinned(repo):
    """A task that has committed in its submodule, and committed the pointer."""
    add_library(repo, "lib")
    publish(repo)
    return start("x", f"git submodule update -q --init; (cd lib; {committing('a')}); git commit -qam Pin")


@pytest.mark.parametrize("flags", [[], ["--push"], ["--dry-run"]])
def test_a_submodule_commit_that_nobody_can_fetch_does_not_land(repo, pinned, flags):
    assert "points the submodule lib at" in refused(repo, pinned, "x", *flags)


def test_a_submodule_that_has_not_followed_its_pin_is_not_moved_back(repo, pinned):
    git(pinned / "lib", "push", "-q", "origin", "HEAD:main")
    git(pinned / "lib", "checkout", "-q", "HEAD~")
    run(*advice(refused(repo, pinned, "x", "-m", "Rest"), "git "), cwd=pinned)
    treeward("land", "x", "-m", "Rest")
    assert subjects(repo) == ["Pin", "pin"]


@pytest.mark.parametrize("to", ["origin HEAD:refs/heads/topic", "URL HEAD:refs/tags/only"])
def test_a_submodule_commit_lands_once_it_is_pushed(repo, pinned, to):
    git(pinned / "lib", "push", "-q", *to.replace("URL", str(repo.parent / "lib.git")).split())
    treeward("land", "x", "--push")
    git(repo, "submodule", "update", "-q")
    assert (repo / "lib/a").exists()


def test_a_submodule_commit_that_only_the_bases_checkout_has_is_never_pushed(repo, pinned):
    git(repo / "lib", "fetch", "-q", pinned / "lib", "HEAD")
    refused(repo, pinned, "x", "--push")
    treeward("land", "x")
    git(repo, "submodule", "update", "-q")
    assert "main points the submodule" in refused(repo, start("y", committing("b")), "y", "--push")
