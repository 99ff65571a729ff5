"""Outputs with so many folders that several cores share the work, against a plain walk and `cp`."""

import os
import random
import stat
from pathlib import Path

import pytest

import treeward as api
from tests.pool.steps.support import runs, set_up, step
from tests.support import treeward, write
from tests.support.pool import configure, get, rescues
from treeward.pool.steps import digests

INSTALL = "cp -RPp ~/packages node_modules"


@pytest.fixture
def packages(home):
    chance, top = random.Random(1), home / "packages"
    folders = [top / "alone/inner/deep", *(top / f"store/p{number}" for number in range(130))]
    folders += [chance.choice(folders) / name for name in ("lib", "lib/deep", "é x", "empty") * 20]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    for number, folder in enumerate(each for each in [top, *folders] if each.name != "empty"):
        (file := folder / f"f{number}").write_bytes(chance.randbytes(chance.choice([0, 9, 5000])))
        file.chmod(chance.choice([0o644, 0o755, 0o444, 0o666, 0o600]))
        (folder / f"link{number}").symlink_to(chance.choice([file.name, "absent", "."]))
    (top / "store/p7/big").write_bytes(chance.randbytes(3 << 20))
    for folder in chance.sample(folders, 20):
        folder.chmod(chance.choice([0o700, 0o777, 0o750]))
    return top


def described(top):
    def describe(path):
        found = path.lstat()
        if stat.S_ISREG(found.st_mode):
            return found.st_mode, found.st_mtime_ns, path.read_bytes()
        return os.readlink(path) if path.is_symlink() else found.st_mode

    paths = (top / place / name for place, inner, names in os.walk(top) for name in inner + names)
    return {path.relative_to(top): describe(path) for path in paths}


def from_python(repo):
    return Path(api.Pool(repo).lease().path)


@pytest.mark.parametrize("take", [lambda _: get(), from_python], ids=["processes", "threads"])
def test_a_copy_is_what_cp_makes_and_its_stamp_is_what_a_walk_finds(repo, packages, take):
    set_up(repo, step(INSTALL, shared=True))
    first, second = take(repo), take(repo)
    assert described(second / "node_modules") == described(first / "node_modules")

    (listing,) = second.parent.glob("*.steps-*")
    walked = [(path, digests.state(found)) for path, found in digests.walk(str(second), ["node_modules"])]
    assert listing.read_text().split("\0") == [word for row in walked for word in row]

    treeward("return", "--force", second)
    assert (get(), runs(), rescues("--all")) == (second, 1, [])


def test_one_edit_among_many_packages_is_found_and_set_aside(repo, packages):
    set_up(repo, step(INSTALL, shared=True))
    for number in (0, 1, 129):
        path = get()
        assert described(path / "node_modules") == described(packages)
        write(path, {f"node_modules/store/p{number}/patch": "mine"})
        treeward("return", path)
    assert len(rescues("--all")) == 3


def test_what_a_neighbouring_step_writes_in_a_copy_is_part_of_the_set_up(repo, packages):
    later = "until [ -e node_modules ]; do sleep 0.02; done; touch node_modules/built"
    first = step(INSTALL, shared=True) + "parallel = true\n"
    set_up(repo, first)
    get()
    configure(repo, first + step(later, outputs=[]) + "parallel = true\n")
    treeward("trust")
    treeward("return", path := get())
    assert (get(), runs(), rescues("--all")) == (path, 2, [])


def test_a_copy_with_one_file_cut_short_is_not_used(repo, home, packages):
    set_up(repo, step(INSTALL, shared=True))
    get()
    os.truncate(next(home.glob(".treeward/*/outputs/*/files/node_modules/store/p7/big")), 0)
    path = get()
    assert (described(path / "node_modules"), runs()) == (described(packages), 2)
    assert len(list(home.glob(".treeward/**/p7"))) == 3  # two slots and the new copy
