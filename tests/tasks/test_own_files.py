"""A living task is its owner's: no hook, step, check or parking loses what its holder wrote."""

import os
import signal
import subprocess
import sys

import pytest

from tests.pool.steps.support import INSTALL, installed, runs, set_up, step
from tests.support import (
    commit,
    git,
    make_repo,
    require,
    require_pid_namespace,
    run,
    script,
    treeward,
    write,
)
from tests.support.pool import (
    configure_user,
    files_set_aside,
    get,
    land,
    read_pid,
    rescued_files,
    rescues,
    restore_latest,
    snapshot,
    start_ready,
)
from tests.tasks.support import committing, refused, start, tasks

PACKAGES = f"{INSTALL}; echo 1 > node_modules/other; echo 1 > node_modules/unwanted; echo fresh > db.log"
RUIN = (
    "echo example > .env; rm -rf dist; mkdir -p data.log; echo empty > data.log/rows; "
    "echo empty > data.log/more; echo hook > node_modules/dep/index.js; touch notes.log-wal"
)
RUIN_TRACKED = "echo hook > a; echo hook > README; echo hook > new; touch src/app.py stray"
WAIT = "import signal; signal.pause()"
EMPTY = ("empty/inner", "ignored.log/inner")
OWN = {
    ".env": "mine",
    "notes.log": "mine",
    "data.log/rows": "mine",
    "dist/.env": "mine",
    "db.log": "mine",
    "node_modules/dep/index.js": "patched",
    "node_modules/extra/index.js": "added",
}


def project(repo, hooks, outputs=("node_modules", "db.log")):
    set_up(repo, f"[hooks]\n{hooks}\n{step(PACKAGES, outputs)}")
    land(repo, {"package.json": "{}", ".gitignore": "node_modules/\ndist/\n*.log\n*.log-wal\n*.pid\n.env\n"})


def at_work():
    path = start("x", f"{committing('a')}; rm -rf node_modules/unwanted data.log notes.log-wal")
    write(path, OWN)
    return path


@pytest.mark.parametrize("slot", ["same", "other", "new"])
@pytest.mark.parametrize("hook", ["post_create", "pre_return", "post-checkout"])
def test_a_task_comes_back_exactly_as_it_was_parked(repo, home, slot, hook):
    ruining = f"[ ! -e ~/ruin ] || {{ {RUIN}; {RUIN_TRACKED}; }}"
    project(repo, "" if hook == "post-checkout" else f"{hook} = ['{ruining}']")
    if hook == "post-checkout":
        script(
            repo / ".git/hooks/post-checkout", ruining.replace("echo hook > node_modules/dep/index.js", ":")
        )
    other = get() if slot == "other" else None
    path = at_work()
    write(path, {"README": "edited", "new": "new"})
    (path / "src/app.py").unlink()
    (path / "lock").chmod(0o400)
    for folder in EMPTY:
        (path / folder).mkdir(parents=True)
    before = snapshot(path)
    if other:
        treeward("return", other)
    write(home, {"ruin": ""})
    treeward("park", "x")
    if slot != "same":
        treeward("lease", path)
    assert "mine" not in map(os.fsdecode, (each for each, _ in snapshot(path)[3].values()))
    path = start("x")
    assert snapshot(path) == before and rescues() == []
    assert all((path / folder).is_dir() for folder in EMPTY)


def test_each_line_of_a_hook_sees_the_tasks_own_files_and_the_next_holder_gets_the_hooks(repo, home):
    lines = "'[ $TREEWARD_NEW = 0 ] || echo example > .env', 'cat .env >> ~/seen'"
    configure_user(home, f"[hooks]\npost_create = [{lines}]")
    start("x", "echo mine > .env")
    treeward("park", "x")
    assert "Put .env back" in treeward("run", "x", "--", "true").stderr
    treeward("return", "x")
    get()
    assert (home / "seen").read_text().split() == ["example", "mine", "example"]


@pytest.mark.parametrize("way", ["restore", "with-changes"])
def test_a_hook_does_not_overwrite_work_that_comes_another_way(repo, home, way):
    if way == "restore":
        write(path := get(), {"README": "mine"})
        treeward("return", "--force", path)
    write(repo, {"README": "mine"})
    configure_user(home, "[hooks]\npost_create = ['echo hook > README']")
    path = restore_latest() if way == "restore" else start("x", "true", "--with-changes")
    assert (path / "README").read_text() == "mine"


def test_what_a_hook_built_from_a_tasks_work_does_not_reach_the_next(repo):
    project(repo, "post_create = ['[ -e dist ] || { mkdir dist; cp README dist; }']")
    start("x", "echo mine > README; rm -r dist")
    treeward("park", "x")
    assert (start("x") / "dist/README").read_text() == "mine\n"
    treeward("return", "--force", "x")
    assert (get() / "dist/README").read_text() == "one\n"


def test_a_hook_that_fails_does_not_keep_a_task_parked(repo, home):
    start("x", "echo mine > .env")
    treeward("park", "x")
    configure_user(home, "[hooks]\npost_create = ['rm .env; false']")
    assert (start("x") / ".env").read_text() == "mine\n" and rescues() == []


def test_a_step_that_is_trusted_late_does_not_overwrite_the_tasks_files(repo):
    set_up(repo, step(f"{INSTALL}; echo step > .env; echo step > new"), trust=False)
    start("x", "echo mine > .env; echo mine > new")
    treeward("trust")
    path = start("x")
    assert [(path / name).read_text() for name in (".env", "new")] == ["mine\n"] * 2 and runs() == 1


SERVER = "echo $$ > server.pid; exec 3>> data.log/rows; echo served >&3; echo; exec sleep 100 >/dev/null"


def test_a_servers_files_are_not_changed_under_it_and_no_old_pid_comes_back(repo, home):
    project(repo, "")
    write(start("x"), {"data.log/rows": "mine\n", "server.pid": "1\n"})
    treeward("park", "x")
    script(home / "server", SERVER)
    configure_user(home, "[hooks]\npost_create = ['{ ~/server 2>/dev/null & } | head -n 1']")
    result = treeward("run", "x", "--", "cat", "data.log/rows", "server.pid")
    assert result.stdout.split()[:2] == ["mine", "served"] and result.stdout.split()[2] != "1"
    assert "A running program" in result.stderr and files_set_aside()["data.log/rows"] == "mine\n"


def test_a_server_in_a_container_counts_too(repo, home, spawn):
    """Its files have other paths there. It tidies them as the hook stops it, and that must stand."""
    project(repo, "pre_return = ['kill $(cat ~/server); while [ -e data.log/lock ]; do sleep 0.01; done']")
    write(path := start("x"), {"data.log/rows": "mine\n", "data.log/lock": ""})
    write(home, {"inner/empty": ""})
    serving = (
        f"mount --bind {path}/data.log ~/inner; cd ~/inner; exec 3>> rows; echo $$ > ~/server; "
        "trap 'echo closed >&3; exec rm lock 3>&-' TERM; echo; while :; do sleep 0.01; done"
    )
    require_pid_namespace()
    start_ready(spawn, 'exec unshare -Urm sh -c "$SERVING"', env={**os.environ, "SERVING": serving})
    treeward("park", "x")
    assert treeward("run", "x", "--", "sh", "-c", "cat data.log/*").stdout == "mine\nclosed\n"


def test_a_virtualenv_that_the_holder_changed_runs_the_code_of_its_new_slot(repo):
    set_up(repo, step(f"{sys.executable} -m venv --without-pip made", ["made"]))
    site = "made/lib/python%d.%d/site-packages" % sys.version_info[:2]  # noqa: UP031
    first = start("x", f'echo "$PWD/src" > {site}/app.pth; echo "print(__file__)" > src/app.py')
    treeward("park", "x")
    assert get() == first
    place = treeward("run", "x", "--", "made/bin/python", "-Bc", "import app").stdout.strip()
    assert place == f"{tasks()['x']['path']}/src/app.py"


@pytest.mark.parametrize("outputs", [["node_modules", "db.log"], None], ids=["named", "unnamed"])
@pytest.mark.parametrize("lock", ["one", "two"])
def test_a_landing_that_fails_gives_every_file_back(repo, home, outputs, lock):
    project(repo, f"pre_land = ['cat node_modules/dep/index.js > ~/seen; {RUIN}; false']", outputs)
    path = at_work()
    commit(repo, {"lock": lock, "later": ""})
    assert "The other version is in" in refused(repo, path, "x")
    assert (home / "seen").read_text() == lock and rescues() == []
    treeward("return", "x")
    assert OWN.items() <= (files_set_aside() | rescued_files()).items()


def test_a_landing_that_succeeds_saves_the_holders_version(repo):
    project(repo, f"pre_land = ['{RUIN}']")
    at_work()
    treeward("land", "x")
    saved = [
        path.read_text() for path in repo.parent.glob("home/.treeward/rescue/*/files/**/*") if path.is_file()
    ]
    assert rescued_files()[".env"] == "mine" and saved.count("mine") == 5 and "patched" in saved


def test_the_packages_of_what_has_landed_stay_for_the_next_task(repo):
    set_up(repo, "[hooks]\npre_land = ['true']\n" + step())
    start("x", committing("a"))
    commit(repo, {"lock": "two"})
    treeward("land", "x")
    assert installed(get()) == {"dep/index.js": "two"} and (runs(), rescues("--all")) == (2, [])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_check_gives_the_task_its_own_packages_back(repo, home, spawn, how):
    project(
        repo,
        f"pre_land = ['{RUIN}; echo $$ > ~/check; exec {sys.executable} -c \"{WAIT}\"']",
    )
    path = at_work()
    before = snapshot(path)
    commit(repo, {"lock": "two"})
    landing = spawn("treeward", "land", "x", stderr=subprocess.DEVNULL)
    read_pid(home / "check")
    landing.send_signal(how)
    landing.wait()
    said = treeward("list").stderr
    assert installed(path) == {"dep/index.js": "patched", "extra/index.js": "added", "other": "1\n"}
    assert (path / "dist/.env").read_text() == (path / "db.log").read_text() == "mine"
    if how != signal.SIGKILL:
        assert snapshot(path) == before and rescues() == []
    else:  # somebody may have written these since
        assert ".env" in said and rescued_files()[".env"] == rescued_files()["data.log/rows"] == "mine"


BUILD = "app.o: app.c config.h\n\tcat app.c config.h > app.o\n"
BUILD += "dist/app: app.o notes\n\tmkdir -p dist; cat $^ > $@\n"


@pytest.fixture
def built(repo):
    """Builds in a task, and returns the result."""
    require("make")
    sources = {
        "Makefile": BUILD,
        "app.c": "good\n",
        "notes": "old\n",
        "config.h.in": "",
        "package.json": "{}",
    }
    land(repo, {**sources, ".gitignore": "*.o\ndist\nconfig.h\n"})

    def build(name, first=":", *flags):
        command = f"{first}; [ -e config.h ] || echo {name} > config.h; make -s dist/app >&2; cat dist/app"
        return treeward("run", name, *flags, "--", "sh", "-ec", command).stdout.split()

    return build


def test_what_comes_back_is_newer_than_what_another_task_has_built(repo, built):
    start("x", "echo broken > app.c; echo x > config.h")
    start("y", "echo y > config.h")
    treeward("park", "x", "y")
    write(repo, {"app.c": "copied\n"})
    for name, source, flags in (("x", "broken", ()), ("y", "good", ()), ("z", "copied", ["--with-changes"])):
        assert built(f"before-{name}") == ["good", f"before-{name}", "old"]
        treeward("return", f"before-{name}")
        assert built(name, f"echo {name} | cmp - config.h || :", *flags) == [source, name, "old"]
        treeward("park", name)
    assert rescues() == []


def test_a_seed_is_newer_than_what_was_built_from_an_edited_copy_unless_it_was_built_too(repo, built):
    land(repo, {".worktreeinclude": "config.h\n"})
    write(repo, {"config.h": "seed\n", "dist/app": "the user's build\n"})
    assert built("x", "echo edited > config.h")[1] == "edited"
    treeward("return", "x")
    assert built("y")[1] == "seed"
    land(repo, {".worktreeinclude": "config.h\ndist/\n"})
    treeward("return", "y")
    assert (start("z") / "dist/app").stat().st_mtime_ns == (repo / "dist/app").stat().st_mtime_ns


def test_output_that_was_out_of_date_still_is_after_parking(repo, built):
    land(repo, {"config.h": "tracked\n"})
    path = start("x")
    assert built("x", "echo edited > notes")[-1] == "edited"
    git(path, "checkout", "notes")
    treeward("park", "x")
    assert built("x")[-1] == "old"


def test_nothing_that_a_failed_check_has_built_passes_for_the_tasks(repo, home, built):
    configure_user(home, "[hooks]\npre_land = ['echo check > config.h; make dist/app; false']")
    built("x", committing("a"))
    start("x", "echo newer > notes; git commit -qam Notes")
    treeward("land", "x", status=3)
    assert built("x") == ["good", "x", "newer"]


def test_a_new_file_whose_name_begins_as_an_ignored_ones_is_work_of_a_parked_task(repo):
    start("x", "echo secret > .env; echo example > .env.example")
    treeward("park", "x")
    assert tasks()["x"]["work"] == "uncommitted"
    assert treeward("diff", "x", "--name-only").stdout == ".env.example\n"
    treeward("return", "x", status=3)


FULL_DISK = """
mkdir -p ~/.treeward && mount -t tmpfs -o size=6m none ~/.treeward || exit 9
treeward run x -- sh -c 'head -c 2500000 /dev/urandom > big.log; cksum big.log' && treeward park x
head -c 2000000 /dev/zero > ~/.treeward/ballast
treeward run x -- true; echo $?
treeward run y -- sh -c 'head -c 1000000 /dev/zero > room.log && rm room.log'; echo $?
treeward rescue list --json
rm ~/.treeward/ballast
treeward run x -- cksum big.log
"""


def test_a_disk_that_fills_while_a_task_comes_back_is_left_as_it_was(repo):
    first, *between, last = run(*require_pid_namespace(), "sh", "-c", FULL_DISK).stdout.splitlines()
    assert (between, last) == (["1", "0", "[]"], first)


@pytest.mark.parametrize("warm", [False, True])
def test_changes_in_a_submodule_are_copied(repo, warm):
    git(repo, "submodule", "add", "-q", make_repo(repo.parent / "library", origin=None), "lib")
    land(repo, {"README": "with a submodule"})
    if warm:
        treeward("run", "--", "git", "submodule", "update", "--init")
    made = commit(repo / "lib", {"mine": "committed"})
    write(repo, {"lib/README": "edited", "lib/new": "new"})
    (repo / "lib/src/app.py").unlink()
    make_repo(repo / "clone", origin=None)
    path = start("x", "true", "--with-changes")
    assert git(path / "lib", "rev-parse", "HEAD") == made and snapshot(path)[3] == snapshot(repo)[3]


def test_a_task_starts_with_no_network_and_a_lease_does_not(repo):
    fetched = land(repo, {"a": "fetched"})
    git(repo, "reset", "-q", "--hard", "HEAD~")
    git(repo, "remote", "set-url", "origin", repo.parent / "unreachable")
    result = treeward("run", "x", "--", "git", "rev-parse", "HEAD")
    assert (
        result.stdout.strip() == fetched
        and "fetch failed" in result.stderr
        and "last fetched" in result.stderr
    )
    assert "--no-fetch" in treeward("get", "--lease", status=1).stderr
