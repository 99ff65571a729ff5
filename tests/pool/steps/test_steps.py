import os
import shutil
import subprocess
import sys

import pytest

from tests.pool.steps.support import INSTALL, installed, runs, set_up, step
from tests.support import ROOT, commit, git, make_repo, require_linux, run, script, treeward, write
from tests.support.pool import (
    configure,
    configure_user,
    get,
    is_running,
    land,
    read_pid,
    rescued_files,
    rescues,
    restore_latest,
)
from tests.support.terminal import Terminal
from tests.tasks.support import committing, start
from treeward import config
from treeward.errors import TreewardError
from treeward.pool import hooks, operations

EITHER = pytest.mark.parametrize("outputs", [["node_modules"], None], ids=["named", "unnamed"])
SOUND = {"dep/index.js": "one"}


@EITHER
def test_a_step_runs_again_only_for_new_inputs_or_damaged_outputs(repo, outputs):
    set_up(repo, step(outputs=outputs))
    path = get()
    write(path, {"node_modules/.cache/x": "", "node_modules/dep/__pycache__/x.pyc": ""})
    treeward("return", path)
    assert get() == path and runs() == 1

    def edit_keeping_size_and_time():
        file = path / "node_modules/dep/index.js"
        before = file.stat()
        file.write_text("eno")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    for damage in (
        edit_keeping_size_and_time,
        lambda: write(path, {"node_modules/extra/index.js": ""}),
        lambda: shutil.rmtree(path / "node_modules"),
    ):
        damage()
        treeward("return", path)
        assert installed(get()) == SOUND
    treeward("return", path)
    land(repo, {"lock": "two"})
    assert installed(get()) == {"dep/index.js": "two"}
    assert (runs(), rescues()) == (4, [])  # an added package leaves with its holder


@EITHER
def test_what_a_killed_step_left_is_not_trusted(repo, home, spawn, outputs):
    require_linux("the tags of system programs")
    hang = "mkdir -p node_modules/dep; echo half > node_modules/dep/index.js; echo $$ > ~/pid; exec sleep 170"
    set_up(repo, step(f"[ -e ~/pid ] || {{ {hang}; }}; {INSTALL}", outputs))
    taker = spawn("treeward", "get", "--lease", stderr=subprocess.DEVNULL)
    installer = read_pid(home / "pid")
    taker.kill()
    taker.wait()
    path = get()
    assert (path.parent.name, installed(path), is_running(installer)) == ("1", SOUND, False)


def test_a_failed_step_fails_the_get_and_runs_again_even_for_the_old_inputs(repo):
    set_up(repo, step("cp lock ~/installed; grep -q one lock", []))
    treeward("return", get())
    land(repo, {"lock": "broken"})
    assert "step failed with status 1" in treeward("get", "--lease", status=1).stderr
    land(repo, {"lock": "one"})
    assert get().parent.name == "1" and runs() == 3


def test_outputs_with_any_name_stay_and_only_their_ignored_files_are_replaced(repo):
    set_up(repo, step("mkdir made; cp lock made/x; cp lock src/x.log", ["mad*", "src"], ["**/lock"]))
    path = get()
    write(path, {"made/junk": "", "src/junk.log": ""})
    git(make_repo(path / "made/clone", origin=None), "status")
    treeward("return", path)
    assert get() == path and os.listdir(path / "made") == ["x"]
    assert sorted(os.listdir(path / "src")) == ["app.py", "x.log"]
    assert {name.rpartition("made/clone/")[1] for name in rescued_files()} == {"made/clone/"}


def test_later_steps_and_hooks_may_write_in_an_earlier_steps_outputs(repo):
    hook = '[hooks]\npost_create = ["echo >> node_modules/hooked"]\n'
    set_up(repo, hook + step() + step("cp README node_modules/client", ["node_modules"], ["README"]))
    treeward("return", get())
    treeward("return", get())
    assert runs() == 2
    land(repo, {"README": "two"})
    assert installed(get()) == {**SOUND, "client": "two", "hooked": "\n\n\n"} and runs() == 3


def test_a_broken_step_does_not_keep_anybody_from_their_rescued_work(repo):
    set_up(repo, step("grep -q one lock", []))
    path = get()
    write(path, {"lock": "half edited"})
    treeward("return", "--force", path)
    assert (restore_latest() / "lock").read_text() == "half edited" and runs() == 2


def test_untrusted_steps_do_not_run_and_the_slot_stays_new_for_its_hook(repo):
    set_up(repo, '[hooks]\npost_create = ["echo new=$TREEWARD_NEW"]\n' + step(), trust=False)
    assert "steps were not run" in treeward("run", "true").stderr and runs() == 0
    assert "prepare" in treeward("doctor", status=None).stdout
    assert "(replaces node_modules)" in treeward("trust").stdout
    assert "new=1" in treeward("run", "true").stderr and runs() == 1
    assert "new=0" in treeward("run", "true").stderr
    configure(repo, '[hooks]\npost_create = ["echo new=$TREEWARD_NEW"]\n' + step(outputs=["made"]))
    assert "steps were not run" in treeward("run", "true").stderr and runs() == 1


def test_trust_from_before_there_were_steps_still_holds(repo):
    stored = (ROOT / "tests/formats/v1/treeward-trust.json").read_text()
    write(repo, {".git/treeward-trust.json": stored.replace("/scratch/app", str(repo))})
    configure(repo, '[hooks]\npre_destroy = ["true"]')
    assert hooks.is_trusted(operations.SlotPool.at(str(repo), None, print))


@pytest.mark.parametrize(("answer", "count"), [("y", 1), ("n", 0)])
def test_a_terminal_is_offered_the_steps_once(repo, spawn, answer, count):
    set_up(repo, step(), trust=False)
    first = Terminal(spawn, "treeward", "run", "true")
    first.expect(INSTALL)
    first.expect("[y/N]")
    first.send(f"{answer}\n")
    assert first.finish() == 0
    second = Terminal(spawn, "treeward", "run", "true")
    assert second.finish() == 0 and "[y/N]" not in second.seen and runs() == count


def test_land_checks_with_the_bases_packages_and_gives_a_refused_task_its_own_back(repo, home):
    set_up(repo, step(f"{INSTALL}; grep -qv broken lock"))
    configure_user(home, "[hooks]\npre_land = ['cat node_modules/dep/index.js >> ~/seen; test -e ~/pass']")
    path = start("x", f"{committing('a')}; echo notes > mine.log")
    for lock, reason in (("two", "a check failed"), ("broken", "make this command pass")):
        commit(repo, {"lock": lock})
        assert reason in treeward("land", "x", status=3).stderr
        assert installed(path) == {"dep/index.js": "one"}
    commit(repo, {"lock": "three"})
    write(home, {"pass": ""})
    treeward("trust", "--remove")
    assert "treeward trust" in treeward("land", "x", status=3).stderr
    treeward("trust")
    treeward("land", "x")
    assert (home / "seen").read_text() == "twothree"
    assert rescued_files() == {"mine.log": "notes\n"}


def test_a_repository_with_no_steps_loads_none_of_their_code(repo):
    traced = [sys.executable, "-X", "importtime", "-m", "treeward"]
    taken = run(*traced, "get", "--lease")
    loaded = taken.stderr + run(*traced, "return", taken.stdout.strip()).stderr
    assert "treeward.pool.hooks" in loaded and "treeward.pool.steps" not in loaded


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("inputs = []", "run must be a command"),
        ('run = "x"', "inputs must be a list"),
        ('run = "x"\ninputs = ["../lock"]', "inside the checkout"),
        ('run = "x"\ninputs = ["!a"]', "cannot leave paths out"),
        ('run = "x"\ninputs = []\noutputs = ["/etc"]', "inside the checkout"),
        ('run = "x"\ninputs = []\noutputs = [".git/hooks"]', "inside the checkout"),
        ('run = "x"\ninputs = []\noutputs = ["**"]', "not the whole checkout"),
        ('run = "x"\ninputs = []\nkeep_ready = 1', "move it above"),
    ],
)
def test_a_bad_step_is_named_with_its_cause(repo, table, cause):
    configure(repo, f"[[prepare]]\n{table}")
    with pytest.raises(TreewardError, match=f"step 1.*{cause}"):
        config.load(str(repo))


def test_a_task_that_began_before_the_steps_gets_them_and_keeps_what_it_installed_itself(repo):
    set_up(repo, step(), trust=False)
    bare, own = (
        start("bare", "echo notes > mine.log"),
        start("own", "mkdir node_modules; echo mine > node_modules/x"),
    )
    treeward("trust")
    start("bare", "echo patched > node_modules/dep/index.js; echo two > lock")
    start("bare"), start("own")
    assert (
        runs() == 1 and installed(bare) == {"dep/index.js": "patched\n"} and installed(own) == {"x": "mine\n"}
    )
    configure(repo, step() + step("mkdir made", ["made"]))
    treeward("trust")
    start("bare")
    assert installed(bare) == {"dep/index.js": "patched\n"}
    treeward("return", "--force", "bare")
    assert rescued_files()["mine.log"] == "notes\n"


UPDATE = "git submodule update --init --recursive"


@pytest.mark.parametrize(
    "settings",
    [step(UPDATE, [], [".gitmodules"]), f"[hooks]\npost_create = ['{UPDATE}']", ""],
    ids=["step", "hook", "git's hook"],
)
def test_setting_a_slot_up_leaves_a_returning_tasks_submodule_at_its_own_commit(repo, settings):
    library = make_repo(repo.parent / "library", origin=None)
    git(repo, "submodule", "add", "-q", "--name", "a library", library, "lib")
    git(repo, "submodule", "add", "-q", library, "other")
    set_up(repo, settings, trust=bool(settings))
    if not settings:
        script(repo / ".git/hooks/post-checkout", UPDATE)
    first = start("x", f"cd lib; {committing('mine')}")
    made = git(first / "lib", "rev-parse", "HEAD")
    treeward("park", "x")
    assert get() == first and not (first / "lib/mine").exists()
    path = start("x")
    assert git(path / "lib", "rev-parse", "HEAD") == made and (path / "other/README").exists()
