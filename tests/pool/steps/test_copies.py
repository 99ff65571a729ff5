import os
import shutil
from functools import partial

import pytest

from tests.faults.disks import private_mounts
from tests.pool.steps import support
from tests.pool.steps.support import INSTALL, installed, runs, set_up
from tests.support import require, run, script, treeward, write
from tests.support.pool import get, land

step = partial(support.step, shared=True)
SOUND = {"dep/index.js": "one"}
BOTH = pytest.mark.parametrize("disk", ["xfs", "btrfs"], indirect=True)


@pytest.fixture
def disk(request, home, repo, monkeypatch):
    """The pool's root, on a filesystem that clones."""
    kind, image, place = getattr(request, "param", "xfs"), home / "image", home / "disk"
    maker = require(f"mkfs.{kind}")
    place.mkdir()
    image.touch()
    os.truncate(image, 400 << 20)
    with private_mounts():
        run(maker, "-q", image)
        if run("mount", "-o", "loop", image, place, status=None).returncode:
            pytest.skip(f"this kernel cannot mount an image of {kind}")
        monkeypatch.setenv("TREEWARD_ROOT", str(place))
        yield place
        run("umount", place)
    image.unlink()


def copies(disk):
    return list(disk.glob(".treeward/*/outputs/*"))


def used(disk):
    run("sync", "--file-system", disk)
    return shutil.disk_usage(disk).used


@BOTH
def test_later_slots_get_a_clone_of_what_no_holder_has_touched(repo, disk):
    set_up(
        repo, step(f"{INSTALL}; head -c 20000000 /dev/urandom > node_modules/big; ln -s dep node_modules/l")
    )
    first = get()
    one = used(disk)
    (first / "node_modules/dep/index.js").write_text("edited")
    second = get()
    treeward("return", first)
    assert get() == first and runs() == 1 and used(disk) - one < 5e6
    for path in (first, second):
        assert (path / "node_modules/l/index.js").read_text() == "one"
        assert (path / "node_modules/big").stat().st_nlink == 1
    get("--fresh")
    assert runs() == 2


def test_slots_that_were_made_side_by_side_end_up_sharing(repo, disk):
    together = "until [ $(wc -l < ~/runs) = 2 ]; do sleep 0.02; done"
    set_up(repo, step(f"{together}; {INSTALL}; head -c 20 /dev/urandom > node_modules/random"))
    paths = treeward("warm", 2).stdout.split()
    run("cmp", *(f"{path}/node_modules/random" for path in paths))
    assert len(copies(disk)) == 1


@pytest.mark.parametrize(
    "tie",
    [
        "pwd > node_modules/shim",
        'ln -s "$PWD/src" node_modules/link',
        "touch node_modules/pyvenv.cfg",
        "touch beside.log",
    ],
)
def test_outputs_that_would_not_do_in_another_slot_are_not_kept(repo, disk, tie):
    set_up(repo, step(f"{INSTALL}; {tie}"))
    get()
    assert runs() == 1 and copies(disk) == []


@pytest.mark.parametrize(("command", "count"), [("sh setup.sh", 2), ("npm ci", 1), ("cd ./src && npm ci", 1)])
def test_only_outputs_that_are_known_to_be_the_same_in_every_slot_are_shared(
    repo, home, disk, monkeypatch, command, count
):
    making = "echo >> ~/runs; cd $TREEWARD_DIR; mkdir node_modules; echo $TREEWARD_PORT > node_modules/port"
    land(repo, {"setup.sh": making})
    monkeypatch.setenv("PATH", f"{script(home / 'bin/npm', making).parent}:{os.environ['PATH']}")
    set_up(repo, f'[[prepare]]\nrun = "{command}"\ninputs = ["lock"]\noutputs = ["node_modules"]')
    assert len({installed(get())["port"] for _ in range(2)}) == runs() == count


def test_a_copy_that_is_cut_short_is_replaced(repo, disk):
    set_up(repo, step())
    get()
    (copy,) = copies(disk)
    os.truncate(copy / "files/node_modules/dep/index.js", 0)
    assert installed(get()) == SOUND and runs() == 2
    assert installed(get()) == SOUND and runs() == 2


def test_a_few_copies_are_kept_and_prune_leaves_the_last_used(repo, disk):
    set_up(repo, step())
    for version in "1234":
        land(repo, {"lock": version})
        treeward("run", "true")
    assert len(copies(disk)) == 3
    write(copies(disk)[0].parent, {"partial-of-a-killed-command/files/x": ""})
    assert "would drop 3 old copies" in treeward("prune").stdout and len(copies(disk)) == 4
    treeward("prune", "--yes")
    assert len(copies(disk)) == 1 and installed(get()) == {"dep/index.js": "4"} and runs() == 4
