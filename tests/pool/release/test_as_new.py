"""After a return, the files are as a new checkout would have them, even where git sees no difference."""

import os
import time

import pytest

from tests.support import commit, git, make_repo, require_pid_namespace, run, treeward, wait_until, write
from tests.support.pool import build_cache, configure_user, get, land, rescues
from treeward.vcs.git.state import as_new, entries, status
from treeward.vcs.git.state.tree import Tree

CRLF = "*.py text eol=crlf\n"
CHECK_OUT = "rm src/app.py; git checkout -q -- src/app.py"
UNTIDY = "chmod 400 README; mkdir -p a/b/c src/new cache/empty; chmod 500 a/b src"


def looks(root):
    return {
        str(each.relative_to(root)): (each.is_file() and each.read_bytes(), oct(each.lstat().st_mode))
        for each in [root, *root.rglob("*")]
        if {".git", ".jj"}.isdisjoint(each.relative_to(root).parts)
    }


def assert_as_new(path):
    assert get() == path and not git(path, "status", "--porcelain")
    assert looks(path) == looks(get())


def age(path):
    """git trusts an entry only if it is older than the index."""
    second = int(time.time())
    wait_until(lambda: time.time() > second + 1.05)
    git(path, "-c", "core.autocrlf=input", "status")


@pytest.mark.parametrize(
    "script",
    [
        f"echo '{CRLF}' > .gitattributes; {CHECK_OUT}",
        f"echo '{CRLF}' > src/.gitattributes; git add .; git commit -qm x; {CHECK_OUT}",
        f"echo '{CRLF}' > .gitattributes; echo d >> src/app.py; git add .; git commit -qm x",
        "rm src/app.py; git -c core.autocrlf=true checkout -q -- src/app.py",
        UNTIDY,
        "chmod 700 .; mkdir src/x; touch src/x/a; git add .; git commit -qm x; mkdir src/x/y",
    ],
    ids=["untracked", "committed", "edited", "setting", "modes and folders", "folder that goes"],
)
def test_the_next_holder_has_the_files_of_a_new_checkout(repo, script):
    path = get()
    run("sh", "-ec", script, cwd=path)
    if script != UNTIDY:
        age(path)
    treeward("return", "--force", path)
    assert_as_new(path)


@pytest.mark.parametrize("setting", ["index.version=2", "index.version=4", "core.splitIndex=true"])
def test_a_change_long_after_the_checkout_is_found_in_any_index(repo, setting):
    git(repo, "config", *setting.split("="))
    path = get()
    age(path)
    run("sh", "-ec", UNTIDY, cwd=path)
    treeward("return", path)
    assert_as_new(path)
    assert not rescues()


def test_the_search_of_the_index_agrees_with_git(repo):
    commit(repo, {f"d/{'n' * length}": "x" * length for length in range(1, 40)})
    write(repo, {"intended": ""})
    git(repo, "add", "-N", "intended")
    (repo / "README").chmod(0o755)
    git(repo, "update-index", "--chmod=+x", "README")
    git(repo, "update-index", "--skip-worktree", "d/nn")
    tree = Tree(str(repo), f"{repo}/.git")
    listed = entries.changed_since(tree, 0, 40)
    assert listed.pop("intended") and len(listed) == 42 and listed["README"].executable
    for second in (1, 0x01FFFFFF, int(time.time()) - 300):
        assert entries.changed_since(tree, second, 40) == listed


def test_attributes_that_the_base_changes_are_followed(repo):
    land(repo, {"other.txt": "x\n"})
    path = get()
    age(path)
    before = (path / "other.txt").stat().st_mtime_ns
    treeward("return", path)
    land(repo, {".gitattributes": CRLF + "*.txt text\n"})
    assert_as_new(path)
    assert b"\r\n" in (path / "src/app.py").read_bytes()
    assert (path / "other.txt").stat().st_mtime_ns == before


def test_a_slot_of_an_earlier_release_is_tidied(repo):
    path = get()
    run("sh", "-ec", UNTIDY, cwd=path)
    (repo / ".git/worktrees").joinpath(os.listdir(repo / ".git/worktrees")[0], "treeward-tidy").unlink()
    treeward("return", path)
    assert_as_new(path)


def test_submodules_are_tidied_and_keep_their_folders(repo, home):
    library = make_repo(home / "library", origin=None)
    for name in ("used", "vendor/unused"):
        git(repo, "submodule", "add", "-q", library, name)
    land(repo, {"README": "with submodules"})
    path = get()
    git(path, "submodule", "update", "--init", "used")
    before = looks(path)
    run("sh", "-ec", f"mkdir vendor/x; cd used; {UNTIDY}", cwd=path)
    treeward("return", path)
    assert looks(path) == before


def test_caches_and_the_times_of_right_files_stay(repo):
    path = get()
    build_cache(path).with_name("empty").mkdir()
    (path / "README").chmod(0o600)
    os.utime(path / "README", (1e9, 1e9))
    treeward("return", path)
    assert (path / "cache/empty").is_dir() and (path / "README").stat().st_mtime == 1e9


def test_what_a_hook_has_done_once_stays(repo, home):
    once = "[ $TREEWARD_NEW = 0 ] || { mkdir -p tmp/pids; chmod 600 README; chmod 700 src; }"
    configure_user(home, f'[hooks]\npost_create = ["{once}"]\n')
    path = get()
    run("sh", "-ec", "mkdir tmp/pids/x src/x; chmod 666 README", cwd=path)
    treeward("return", path)
    assert_as_new(path)
    assert (path / "tmp/pids").is_dir()


def test_what_a_filter_hides_from_git_is_not_overwritten(repo):
    git(repo, "config", "filter.strip.clean", "grep -v output")
    land(repo, {".gitattributes": "README filter=strip\n"})
    path = get()
    write(path, {"README": "one\noutput\n"})
    git(path, "add", "README")
    treeward("return", path)
    assert (path / "README").read_text() == "one\noutput\n"


def test_an_edit_that_comes_after_the_verdict_is_not_overwritten(repo):
    path = get()
    tree = Tree(str(path), git(path, "rev-parse", "--absolute-git-dir"))
    os.utime(path / "README", (1e9, 1e9))
    seen = status.inspect(tree, exclusive=True)
    write(path, {"README": "two\n"})
    as_new.restore(seen, seen.head, (), held=True)
    assert (path / "README").read_text() == "two\n"


def test_nothing_is_changed_behind_a_mount_point(repo, home):
    path = get()
    (home / "volume/empty").mkdir(parents=True)
    script = f'mkdir "$1/cache"; mount --bind {home}/volume "$1/cache"; treeward return "$1"'
    run(*require_pid_namespace(), "sh", "-ec", script, "sh", path)
    assert (home / "volume/empty").is_dir()
