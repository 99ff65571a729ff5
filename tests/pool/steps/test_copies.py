import json
import os
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.faults.disks import private_mounts
from tests.pool.steps import support
from tests.pool.steps.support import INSTALL, installed, runs, set_up
from tests.support import commit, git, require, run, script, treeward, wait_until, write
from tests.support.pool import configure, files_set_aside, get, land, rescues
from tests.support.terminal import Terminal
from tests.tasks.support import committing, start
from treeward import config
from treeward.pool.steps import digests

step = partial(support.step, shared=True)
SOUND = {"dep/index.js": "one"}
HELD_UP = "until [ -e ~/go ]; do sleep 0.02; done"


@pytest.fixture
def disk(request, home, repo, monkeypatch):
    """The pool's root, on a filesystem that clones."""
    kind, image, place = request.param, home / "image", home / "disk"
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


def copies():
    return list(Path.home().glob(".treeward/*/outputs/*"))


def used(disk):
    run("sync", "--file-system", disk)
    return shutil.disk_usage(disk).used


def getting(spawn):
    return spawn("treeward", "get", "--lease", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def waiting(spawn):
    process = getting(spawn)
    assert "Waiting for another slot" in process.stderr.readline()
    return process


def path_of(process):
    path, said = process.communicate()
    assert process.returncode == 0, said
    return Path(path.strip())


@pytest.mark.parametrize("disk", ["xfs", "btrfs"], indirect=True)
def test_a_clone_takes_no_room(repo, disk):
    set_up(repo, step(f"{INSTALL}; head -c 20000000 /dev/urandom > node_modules/big"))
    first, one = get(), used(disk)
    run("cmp", first / "node_modules/big", get() / "node_modules/big")
    assert runs() == 1
    assert used(disk) - one < 5e6


def test_nothing_that_a_holder_writes_reaches_the_copy_or_another_slot(repo):
    extras = "ln -s dep node_modules/link; ln node_modules/dep/index.js node_modules/twin"
    extras += "; chmod 750 node_modules/twin"
    set_up(repo, step(f'{INSTALL}; {extras}; ln -s "$PWD/node_modules/dep" node_modules/absolute'))
    first, second = get(), get()
    for path in (first, second):
        (path / "node_modules/absolute/index.js").write_text(f"edited in {path}")
    assert (first / "node_modules/link/index.js").read_text() == f"edited in {first}"
    treeward("return", first)
    for path in (get(), get()):
        assert (path / "node_modules/link/index.js").read_text() == "one"
        assert (path / "node_modules/twin").stat().st_mode & 0o777 == 0o750
    assert (runs(), rescues()) == (1, [])
    get("--fresh")
    assert runs() == 2


def test_slots_that_start_together_run_the_step_once_though_the_first_is_killed(repo, home, spawn):
    set_up(repo, step(f"{HELD_UP}; {INSTALL}"))
    first = getting(spawn)
    wait_until(runs)
    others = [waiting(spawn) for _ in range(3)]
    first.send_signal(signal.SIGKILL)
    wait_until(lambda: runs() == 2)
    (home / "go").touch()
    assert [installed(path_of(each)) for each in others] == [SOUND] * 3
    assert (runs(), len(copies())) == (2, 1)


def test_nobody_waits_in_line_for_a_step_that_leaves_no_copy(repo, home, spawn):
    together = "[ $(wc -l < ~/runs) = 1 ] || until [ $(wc -l < ~/runs) = 3 ]; do sleep 0.02; done"
    set_up(repo, step(f"{HELD_UP}; {together}; {INSTALL}; touch beside.log"))
    first = getting(spawn)
    wait_until(runs)
    others = [waiting(spawn) for _ in range(2)]
    (home / "go").touch()
    assert "run that step itself: it also writes beside.log" in first.communicate()[1]
    assert all((path_of(each) / "beside.log").exists() for each in others)
    assert "it also writes beside.log" in treeward("doctor", status=None).stdout


def test_a_script_that_names_its_slot_names_the_new_one_and_huskys_hooks_come_along(repo):
    hooks = "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo hook > .husky/_/pre-commit"
    set_up(
        repo,
        step(f'{INSTALL}; {hooks}; echo "echo $PWD/src" > node_modules/shim; chmod 555 node_modules/shim'),
    )
    for path in (get(), get()):
        assert run("sh", "-c", path / "node_modules/shim").stdout == f"{path}/src\n"
        assert (path / ".husky/_/pre-commit").read_text() == "hook\n"
    treeward("return", path)
    assert (runs(), rescues("--all")) == (1, [])


@pytest.mark.parametrize(
    "tie",
    [
        r'printf "\0%s" "$PWD" > node_modules/addon',
        "ln -s ../../outside node_modules/link",
        "touch node_modules/pyvenv.cfg",
        "echo more >> lock",
        "ln src/app.py node_modules/local",
    ],
)
def test_outputs_that_would_not_do_in_another_slot_are_not_kept(repo, tie):
    set_up(repo, step(f"{INSTALL}; {tie}"))
    get()
    assert (runs(), copies()) == (1, [])


@pytest.mark.parametrize("folder", ["node_modules/.cache/tool", "node_modules/dep/node_modules/.vite"])
def test_what_an_install_leaves_among_caches_is_copied_and_is_no_tasks_to_pass_on(repo, folder):
    making = f"{INSTALL}; mkdir -p {folder} node_modules/.tmp; echo whole > {folder}/engine"
    set_up(repo, step(making, outputs=["node_modules", "node_modules/dep"]))
    first, second = get(), start("one")
    write(first, {f"{folder}/warm": "a test run's"})
    treeward("return", first)
    assert (get(), (first / folder / "warm").exists(), rescues("--all")) == (first, True, [])

    assert (second / folder / "engine").read_text() == "whole\n"
    write(second, {f"{folder}/engine": "patched"})
    treeward("park", "one")
    assert (get(), (second / folder / "engine").read_text()) == (second, "whole\n")
    assert (start("one") / folder / "engine").read_text() == "patched"

    shutil.rmtree(first / folder)
    treeward("return", first)
    assert (get(), (first / folder / "engine").read_text(), runs()) == (first, "whole\n", 1)


def test_a_sync_that_is_killed_as_it_replaces_patched_packages_leaves_the_next_run_to_finish(repo, home):
    set_up(repo, step(f"{INSTALL}; touch node_modules/dep/other"))
    patched = start("one", "echo patch >> node_modules/dep/index.js") / "node_modules/dep/index.js"
    land(repo, {"lock": "two"})
    killer = script(
        home / "bin/git", f'[ -e {patched} ] || kill -s KILL $PPID; PATH=${{PATH#*:}} exec git "$@"'
    )
    treeward("sync", "one", env={**os.environ, "PATH": f"{killer.parent}:{os.environ['PATH']}"}, status=-9)
    assert installed(patched.parents[2]) == {"dep/other": ""}
    assert treeward("run", "one", "--", "cat", patched).stdout == "two"
    assert files_set_aside() == {"node_modules/dep/index.js": "onepatch\n"}


@pytest.mark.parametrize("command", ["sync", "land"])
def test_ctrl_c_leaves_no_copy_beside_a_task(repo, home, command):
    set_up(repo, f'[hooks]\npre_land = ["true"]\n{step()}')
    path = start("one", f"{committing('own')}; rm -r node_modules")
    land(repo, {"lock": "two"})
    get()
    interrupt = f"event == 'os.rename' and str(given[1]) == '{path}/node_modules' and os.kill(os.getpid(), 2)"
    write(home, {"sitecustomize.py": f"import os, sys; sys.addaudithook(lambda event, given: {interrupt})"})
    treeward(command, "one", env={**os.environ, "PYTHONPATH": str(home)}, status=130)
    assert list(path.parent.glob("**/index.js")) == []


def test_what_is_installed_among_somebodys_work_is_not_kept(repo):
    set_up(repo, step(f"{INSTALL}; cp README node_modules/"))
    write(repo, {"README": "unfinished"})
    treeward("run", "mine", "--with-changes", "--", "true")
    assert installed(get())["README"] == "one\n"


@pytest.mark.parametrize(("command", "count"), [("sh setup.sh", 2), ("npm ci", 1), ("cd ./src && npm ci", 1)])
def test_only_outputs_that_are_known_to_be_the_same_in_every_slot_are_shared(
    repo, home, monkeypatch, command, count
):
    making = "echo >> ~/runs; cd $TREEWARD_DIR; mkdir node_modules; echo $TREEWARD_PORT > node_modules/port"
    land(repo, {"setup.sh": making})
    monkeypatch.setenv("PATH", f"{script(home / 'bin/npm', making).parent}:{os.environ['PATH']}")
    set_up(repo, f'[[prepare]]\nrun = "{command}"\ninputs = ["lock"]\noutputs = ["node_modules"]')
    assert len({installed(get())["port"] for _ in range(2)}) == runs() == count


def test_a_copy_that_is_cut_short_is_replaced(repo):
    set_up(repo, step())
    get()
    (copy,) = copies()
    os.truncate(copy / "files/node_modules/dep/index.js", 0)
    assert [installed(get()) for _ in range(2)] == [SOUND] * 2
    assert runs() == 2


def test_a_copy_of_version_1_serves(repo):
    set_up(repo, step())
    (settings,) = config.load(str(repo)).steps
    name = f"{digests.of_step(settings)}-{digests.of_content(str(repo), ['lock'])}"
    copy = get().parent.parent / "outputs" / name
    stored = json.loads((copy / "copy.json").read_text())
    write(
        copy, {"copy.json": json.dumps({"version": 1, "paths": stored["paths"], "digest": stored["digest"]})}
    )
    assert (installed(get()), runs()) == (SOUND, 1)


def test_a_few_copies_are_kept_and_prune_leaves_the_last_used(repo):
    set_up(repo, step())
    for version in "1234":
        land(repo, {"lock": version})
        treeward("run", "true")
    assert len(copies()) == 3
    write(copies()[0].parent, {"partial-of-a-killed-command/lock": ""})
    assert "would drop 3 old copies" in treeward("prune").stdout
    treeward("prune", "--yes")
    assert (len(copies()), installed(get()), runs()) == (1, {"dep/index.js": "4"}, 4)


def test_the_copies_stay_within_their_limit_which_status_shows(repo, spawn):
    sized = step(f"{INSTALL}; head -c $(cat lock)000000 /dev/zero > node_modules/big")
    set_up(repo, f"max_shared_gb = 0.01\n{sized}")
    for megabytes in ("6", "7", "12"):
        land(repo, {"lock": megabytes})
        said = treeward("run", "true").stderr
    assert "larger than max_shared_gb" in said
    assert [(each / "files/node_modules/dep/index.js").read_text() for each in copies()] == ["7"]
    Terminal(spawn, "treeward", "status").expect(
        "1 copy of shared steps' outputs, 6.7 MiB of at most 0.01 GiB"
    )


def test_the_slot_with_the_least_to_do_is_taken(repo):
    set_up(repo, support.step())
    git(repo, "switch", "-qc", "other")
    commit(repo, {"lock": "two"})
    git(repo, "switch", "-q", "main")
    damaged, outdated, sound = get(), get("--base", "other"), get()
    write(damaged, {"node_modules/dep/index.js": "edited"})
    for path in (damaged, outdated, sound):
        treeward("return", path)
    assert get("--base", "other") == outdated
    treeward("return", outdated)
    assert (get(), runs()) == (sound, 3)


def test_parallel_steps_run_together_and_one_failure_spares_the_others(repo, home):
    def table(folder, then="true"):
        meet = f"touch ~/{folder}; until [ -e ~/web -a -e ~/api ]; do sleep 0.02; done"
        line = json.dumps(
            f"cd {folder} && echo >> ~/runs; {meet}; echo in {folder}; mkdir node_modules; {then}"
        )
        rest = f'inputs = ["lock"]\noutputs = ["{folder}/node_modules"]\nshared = true\nparallel = true'
        return f"[[prepare]]\nrun = {line}\n{rest}\n"

    land(repo, {"web/index.js": "", "api/index.js": ""})
    last = support.step("test -d web/node_modules -a -d api/node_modules", outputs=())
    set_up(repo, table("web", "touch node_modules/a") + table("api", "touch own.log; test -e ~/go") + last)
    said = treeward("get", "--lease", status=1).stderr
    assert "failed with status 1: cd api" in said
    assert "\nin api\n" in said
    (home / "go").touch()
    get()
    assert runs() == 4  # web once, api twice, and the last step
    assert (
        "Copied the outputs of: cd web" in treeward("get", "--lease").stderr
    )  # api's file is not put down to it
    configure(repo, '[[prepare]]\nrun = "true"\ninputs = []\nparallel = true')
    assert "must name its outputs" in treeward("get", "--lease", status=1).stderr
