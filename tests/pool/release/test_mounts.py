"""What is mounted inside a slot belongs to somewhere else."""

import pytest

from tests.support import git, require_pid_namespace, run, write
from tests.support.pool import configure_user, get, land, rescues
from tests.vcs.git.support import clone


@pytest.fixture
def shared(home):
    """A directory that is large enough to be taken for a cache."""
    write(home / "shared data", {"notes": "x", "build.log": "x", "large": "x" * (11 << 20)})
    return home / "shared data"


def with_mount(shared, place, command):
    place.mkdir(parents=True)
    script = f'mount --bind "$1" "$2" || exit 9; treeward {command}'
    result = run(*require_pid_namespace(), "sh", "-c", script, "sh", shared, place, status=None)
    assert sorted(each.name for each in shared.iterdir()) == ["build.log", "large", "notes"]
    return result


@pytest.mark.parametrize(
    ("place", "command"),
    [
        ("cache/my data", "destroy 1 --yes --include-leased"),
        ("my data", "destroy 1 --yes --include-leased --include-unlanded"),
        ("my data", "return --force 1"),
    ],
)
def test_nothing_is_deleted_or_moved_through_a_mount(repo, shared, place, command):
    path = get()
    result = with_mount(shared, path / place, command)
    assert result.returncode == 1 and f"{place} is a mount point" in result.stderr
    assert (path / "README").exists() and rescues() == []


def test_an_ignored_mount_stays_through_a_return(repo, shared):
    path = get()
    write(path, {"README": "edited"})
    assert with_mount(shared, path / "cache", "return --force 1").returncode == 0


def test_an_empty_ignored_mount_stays_through_a_return(repo, home):
    path = get()
    write(path, {"README": "edited"})
    script = 'mkdir "$1/cache" && mount -t tmpfs none "$1/cache" || exit 9; treeward return --force 1'
    run(*require_pid_namespace(), "sh", "-c", script, "sh", path)
    assert (path / "README").read_text() == "one\n"


def test_a_hook_can_unmount_in_time(repo, home, shared):
    configure_user(home, '[hooks]\npre_destroy = ["umount cache"]')
    path = get()
    assert with_mount(shared, path / "cache", "destroy 1 --yes --include-leased").returncode == 0
    assert not path.exists()


def test_dropping_a_rescue_deletes_nothing_through_a_mount(repo, shared):
    write(get(), {"draft": "x"})
    run("treeward", "return", "--force", "1")
    (entry,) = rescues()
    result = with_mount(shared, repo / entry["directory"] / "files/data", f"rescue drop --yes {entry['id']}")
    assert result.returncode == 1 and "is a mount point" in result.stderr


def test_a_seed_is_not_removed_through_a_mount_of_its_source(repo):
    write(repo, {"cache/.env": "secret", "../seeds": "cache/"})
    path = get("--include-file", repo.parent / "seeds")
    script = 'mount --bind cache "$1/cache" || exit 9; treeward return 1'
    result = run(*require_pid_namespace(), "sh", "-c", script, "sh", path, status=None)
    assert (repo / "cache/.env").exists() and "is a mount point" in result.stderr


def test_a_reuse_passes_over_a_slot_whose_tracked_files_are_a_mount(repo):
    path = get()
    run("treeward", "return", path)
    land(clone(repo, "other"), {"src/app.py": "newer\n"})
    script = 'mount --bind src "$1/src" || exit 9; treeward get --lease'
    result = run(*require_pid_namespace(), "sh", "-c", script, "sh", path)
    assert git(repo, "status", "--porcelain") == ""
    assert "src is a mount point" in result.stderr and result.stdout.strip() != str(path)
