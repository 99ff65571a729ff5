"""Files that are read-only or not ours, a clone that git cannot read, and names that git would misread."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.faults.invariants import assert_clone_works
from tests.support import commit, git, require, run, script, treeward, write
from tests.support.pool import get, land, rescued_files, rescues, statuses

NOBODY = 65534


@pytest.fixture
def unprivileged(repo):
    """Runs treeward as a root that has lost its way past file modes, and so is an owner like any other."""
    if os.geteuid() != 0:
        pytest.skip("only root can make another user's files")
    dropped = "--bounding-set=-dac_override,-dac_read_search,-fowner,-chown"
    return lambda *arguments, **options: run(require("setpriv"), dropped, "treeward", *arguments, **options)


def test_a_rescue_that_holds_another_users_folder(unprivileged):
    path = get()
    write(path, {"volumes/db/table": "rows", "volumes/notes": "mine", "README": "edited"})
    os.chown(path / "volumes/db", NOBODY, NOBODY)
    (path / "volumes/db").chmod(0o700)
    unprivileged("return", "--force", path)

    (entry,) = json.loads(unprivileged("rescue", "list", "--json").stdout)
    assert entry["unreadable"] == [f"{entry['directory']}/files/volumes/db"]
    assert "not yours to read" in unprivileged("rescue", "list").stdout
    assert f"unreadable  {entry['unreadable'][0]}" in unprivileged("rescue", "show", entry["id"]).stdout
    unprivileged("doctor")

    result = unprivileged("rescue", "restore", entry["id"])
    restored = Path(result.stdout.strip())
    assert [(restored / name).read_text() for name in ("volumes/notes", "README")] == ["mine", "edited"]
    run("sh", "-c", re.search("To copy it: sudo (.*)", result.stderr)[1])
    assert (restored / "volumes/db/table").read_text() == "rows"

    result = unprivileged("rescue", "drop", entry["id"], "--yes")
    assert rescues() == []
    assert [each.name for each in Path(entry["directory"]).rglob("*") if each.is_file()] == ["table"]
    run("sh", "-c", re.search("To delete them: sudo (.*)", result.stderr)[1])
    assert not os.path.exists(entry["directory"])


@pytest.mark.parametrize("ending", ["return", "destroy --yes --include-leased"])
@pytest.mark.parametrize("place", ["cache", "src/cache"])
def test_a_volume_that_only_its_owner_could_move_stops_nothing(unprivileged, ending, place):
    path = get()
    write(path, {f"{place}/table": "rows", "notes.log": "mine"})
    os.chown(path / place, NOBODY, NOBODY)
    result = unprivileged(*ending.split(), path)
    left = Path(re.search("They are now in (.*)", result.stderr)[1]).expanduser()
    assert (left / "table").read_text() == "rows" and rescued_files() == {"notes.log": "mine"}
    assert git(get(), "status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("ending", ["return --force", "destroy --yes --include-leased --include-unlanded"])
def test_read_only_folders_stop_no_rescue(unprivileged, ending):
    path = get()
    work = {"mod/pkg/code.go": "code", "whole/inner/file": "whole", "src/app.py": "edited", "src/new": "new"}
    write(path, {**work, "mod/pkg/build.log": "ignored"})
    for name in ("mod/pkg", "mod", "whole/inner", "whole", "src", ""):
        (path / name).chmod(0o555)
    unprivileged(*ending.split(), path)
    assert work.items() <= rescued_files().items()
    assert {each["status"] for each in statuses()} <= {"available"}

    (entry,) = rescues()
    restored = Path(unprivileged("rescue", "restore", entry["id"]).stdout.strip())
    assert {name: (restored / name).read_text() for name in work} == work
    assert (restored / "whole").stat().st_mode & 0o777 == 0o555
    unprivileged("rescue", "drop", entry["id"], "--yes")
    assert not os.path.exists(entry["directory"])


def test_a_read_only_tracked_folder_stops_no_reset(unprivileged, repo):
    path = get()
    (path / "src").chmod(0o555)
    land(repo, {"src/app.py": "moved\n"})
    unprivileged("return", path)
    assert (path / "src/app.py").read_text() == "moved\n"


def behind(repo, body):
    """An environment in which `body` runs before each git call."""
    shim = script(repo.parent / "shim" / "git", f'PATH=${{PATH#*:}}\n{body}\nexec git "$@"')
    return {**os.environ, "PATH": f"{shim.parent}:{os.environ['PATH']}"}


def test_dropping_many_rescues_asks_git_twice(repo):
    path = get()
    head = commit(path, {"work": "x"})
    treeward("return", "--force", path)
    (kept,) = rescues()
    ids = [f"{kept['id']}-{number}" for number in range(300)]
    for name in ids:
        shutil.copytree(kept["directory"], Path(kept["directory"]).with_name(name))
    pins = git(repo, "for-each-ref", "refs/treeward/rescue")
    orders = "".join(f"create refs/treeward/rescue/{name}/head {head}\n" for name in ids)
    git(repo, "update-ref", "--stdin", input=orders)
    treeward("rescue", "drop", "--yes", *ids, env=behind(repo, f"echo >> {repo.parent}/calls"))
    assert len((repo.parent / "calls").read_text()) <= 4  # two more find the repository
    assert rescues() == [kept] and git(repo, "for-each-ref", "refs/treeward/rescue") == pins


def test_rescue_says_how_to_find_past_commits(repo):
    command = "git log --no-walk --oneline --glob=refs/treeward/past"
    assert command in treeward("rescue", "list").stderr
    assert command in treeward("rescue", "--help").stdout
    assert treeward("rescue", "list", "--json").stderr == ""


def broken(**options):
    checks = json.loads(treeward("doctor", "--json", status=None, **options).stdout)
    return [check for check in checks if check["status"] == "broken"]


def loose(repo, name):
    found = git(repo, "rev-parse", name)
    return repo / ".git" / "objects" / found[:2] / found[2:]


def empty_pinned_commit(repo, path, pin):
    return [loose(repo, pin)]


def empty_pinned_tree(repo, path, pin):
    return [loose(repo, f"{pin}^{{tree}}")]


def missing_pinned_commit(repo, path, pin):
    loose(repo, pin).unlink()
    return []


def empty_refs(repo, path, pin):
    return [repo / ".git" / ref for ref in (pin, "refs/heads/task", "refs/remotes/origin/main")]


def empty_registration(repo, path, pin):
    private = Path(git(path, "rev-parse", "--git-dir"))
    return [path / ".git", *(private / name for name in ("commondir", "HEAD", "index", "logs/HEAD"))]


def stranded_lock(repo, path, pin):
    lock = repo / ".git" / "refs/remotes/origin/main.lock"
    lock.touch()
    os.utime(lock, (1, 1))
    land(make_clone(repo), {"later": "x"})
    return []


def make_clone(repo):
    git(repo.parent, "clone", "-q", "origin.git", "other")
    return repo.parent / "other"


@pytest.mark.parametrize(
    "harm",
    [
        empty_pinned_commit,
        empty_pinned_tree,
        missing_pinned_commit,
        empty_refs,
        empty_registration,
        stranded_lock,
    ],
)
def test_doctor_finds_a_clone_that_git_cannot_read_and_its_advice_mends_it(repo, harm):
    write(path := get(), {"staged": "work"})
    git(path, "add", "staged")
    treeward("return", "--force", path)
    path = get("-b", "task")
    pin = git(repo, "for-each-ref", "--format=%(refname)", "refs/treeward/rescue/*/staged")
    for file in harm(repo, path, pin):
        file.unlink()
        file.touch()
    with pytest.raises(AssertionError):
        assert_clone_works(repo)

    (finding,) = (check for check in broken() if check["name"] == "clone")
    run("sh", "-c", finding["next_step"], cwd="/")
    assert_clone_works(repo)
    assert git(repo, "rev-parse", "task") == git(repo, "rev-parse", "main")
    treeward("return", path)
    assert (
        Path(treeward("rescue", "restore", rescues()[0]["id"]).stdout.strip()) / "staged"
    ).read_text() == "work"


def test_doctor_leaves_a_users_broken_branch_to_the_user(repo):
    write(repo / ".git", {"refs/heads/mine": "1" * 40 + "\n"})
    assert "refs/heads/mine names a missing" in treeward("doctor", "--repair", status=1).stdout
    assert (repo / ".git/refs/heads/mine").read_text() == "1" * 40 + "\n"


def test_doctor_calls_no_slot_broken_that_is_being_pruned(repo):
    treeward("return", get())
    prune = f'case "$*" in *porcelain=v2*) cd {repo} && treeward prune --yes >&2;; esac'
    assert broken(env=behind(repo, prune)) == []
    assert statuses() == []


@pytest.mark.parametrize(
    "name",
    ["origin/topic", "refs/heads/topic", "heads/topic", "remotes/origin/topic", "refs/remotes/origin/topic"],
)
def test_a_ref_given_as_a_branch_is_refused_with_the_branchs_name(repo, name):
    tip = commit(other := make_clone(repo), {"topic": "x"})
    git(other, "push", "-q", "origin", "HEAD:refs/heads/topic")
    refusal = treeward("get", "--lease", "-b", name, status=1).stderr
    assert git(repo, "for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"
    assert git(get("-b", refusal.split()[-1]), "rev-parse", "HEAD") == tip


@pytest.mark.parametrize("name", ["origin", "origin/HEAD", "FETCH_HEAD", "head", "stash", "v1", "ab" * 20])
def test_no_branch_is_made_that_git_would_misread(repo, name):
    git(repo, "tag", "v1")
    refusal = treeward("get", "--lease", "-b", name, status=1).stderr
    get("-b", refusal.split()[-1])


def test_a_branch_that_exists_is_taken_whatever_its_name(repo):
    git(repo, "branch", "origin/topic")
    assert git(get("-b", "origin/topic"), "symbolic-ref", "HEAD") == "refs/heads/origin/topic"
