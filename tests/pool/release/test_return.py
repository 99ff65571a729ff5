import os
import signal
import subprocess

import pytest

from tests.support import commit, git, require, require_linux, require_pid_namespace, run, treeward, write
from tests.support.pool import (
    Holder,
    assert_clean,
    configure,
    get,
    get_json,
    is_running,
    land,
    read_pid,
    rescued_files,
    rescues,
    restore_latest,
    snapshot,
    start_ready,
    status_of,
    statuses,
)
from tests.support.terminal import Terminal

SLEEP = "echo; exec sleep 100"


def test_a_dirty_slot_is_kept_when_nobody_can_be_asked(repo, spawn):
    path = get()
    write(path, {"README": "edited", "stray": "x"})
    sleeper, before = start_ready(spawn, SLEEP, cwd=path), snapshot(path)
    errors = treeward("return", path, input="y\n", status=3).stderr
    assert errors.startswith("worktree not returned") and "README" in errors and "stray" in errors
    assert f"treeward return --force {path}" in errors
    assert snapshot(path) == before and sleeper.poll() is None
    assert status_of(path)["status"] == "leased"


@pytest.mark.parametrize(("keys", "status"), [("y\n", 0), ("\n", 0), ("n\n", 3), ("\x04", 3)])
def test_a_dirty_slot_asks_on_a_terminal(repo, spawn, keys, status):
    path = get()
    write(path, {"stray": "x"})
    terminal = Terminal(spawn, "treeward", "return", path)
    terminal.expect("[Y/n]")
    terminal.send(keys)
    assert terminal.finish() == status
    assert rescued_files() == ({} if status else {"stray": "x"})


def test_an_answer_does_not_apply_to_a_later_lease(repo, spawn):
    path = get()
    write(path, {"stray": "x"})
    terminal = Terminal(spawn, "treeward", "return", path)
    terminal.expect("[Y/n]")
    treeward("return", "--force", path)
    assert get() == path
    write(path, {"next": "holder"})
    terminal.send("y\n")
    assert terminal.finish() == 1
    assert (path / "next").exists()


def test_a_process_on_another_terminal_needs_force(repo, spawn):
    path = get()
    editor = Terminal(spawn, "sh", "-c", "echo ready; exec sleep 100", cwd=path)
    editor.expect("ready")
    assert "on another terminal" in treeward("return", path, status=3).stderr
    assert editor.process.poll() is None
    treeward("return", "--force", path)
    assert editor.finish() == -signal.SIGTERM


def test_a_live_holder_keeps_its_slot_from_strangers_but_not_from_itself(repo, spawn):
    holder = Holder(spawn)
    assert "is still running" in treeward("return", holder.path, status=3).stderr
    treeward("return", "--force", holder.path)
    assert holder.process.poll() is None
    treeward("return", get("--lease-holder-pid", os.getpid()))


def test_a_stale_id_changes_nothing_and_signals_nobody(repo, spawn):
    first = get_json()
    treeward("return", "--if-lease-id", first["lease_id"], first["path"])
    stale = ("return", "--force", "--if-lease-id", first["lease_id"], first["path"])
    assert "is not leased" in treeward(*stale, status=1).stderr
    path = get("--lease-holder", "second")
    write(path, {"work": "x"})
    sleeper = start_ready(spawn, SLEEP, cwd=path)
    assert "lease precondition failed: lease identity does not match" in treeward(*stale, status=1).stderr
    for label in ("first", ""):
        errors = treeward("return", "--force", "--if-lease-holder", label, path, status=1).stderr
        assert "lease holder does not match" in errors
    treeward("return", "--force", "--if-lease-id", "", path, status=1)
    assert sleeper.poll() is None and (path / "work").exists()
    treeward("return", "--force", "--if-lease-holder", "second", path)


def test_every_way_of_naming_a_slot(repo, home):
    bystander, path = get(), get()
    (repo.parent / "alias").symlink_to(home)
    inherited = {**os.environ, "TREEWARD_DIR": str(bystander), "TREEHOUSE_DIR": str(bystander)}
    for arguments, options in [
        (["2"], {}),
        (["2"], {"cwd": bystander}),
        ([f"{path}/"], {"cwd": "/"}),
        ([repo.parent / "alias" / path.relative_to(home)], {}),
        (["../2/app/src/.."], {"cwd": bystander.parent}),
        ([], {"cwd": path / "src", "env": inherited}),
        ([], {"env": {**os.environ, "TREEHOUSE_DIR": str(path)}}),
    ]:
        treeward("return", *arguments, **options)
        assert [each["status"] for each in statuses()] == ["leased", "available"]
        assert get("--no-fetch") == path


@pytest.mark.parametrize("name", ["", "typo", "9", "../nowhere"])
def test_a_wrong_name_never_means_the_slot_one_stands_in(repo, name):
    path = get()
    treeward("return", "--force", name, cwd=path, status=1)
    assert status_of(path)["status"] == "leased"


def test_the_main_checkout_is_not_a_slot(repo):
    write(repo, {"README": "edited"})
    assert "is not managed by" in treeward("return", "--force", repo, status=1).stderr
    assert "is not managed by" in treeward("return", "--force", status=1).stderr
    assert (repo / "README").read_text() == "edited"


RESISTERS = """
cd "$1"
sh -c 'trap "" TERM; echo; while :; do echo x >> written; sleep 0.05; done' > "$2/a" &
cat > "$2/phoenix" <<'END'
trap 'sh "$0" & exit' TERM; echo; while :; do sleep 0.05; done
END
sh "$2/phoenix" > "$2/b" &
sh -c 'trap "cd /; trap : TERM" TERM; echo; while :; do sleep 0.05; done' > "$2/c" &
sh -c 'echo; kill -STOP $$' > "$2/d" &
cd "$2"
until [ -s a ] && [ -s b ] && [ -s c ] && [ -s d ]; do sleep 0.01; done
treeward return --force "$1" || exit
ps -e -o stat=,comm= > left
"""


def test_return_ends_processes_that_resist(repo):
    require("ps")
    path = get()
    init = (*require_pid_namespace(), "sh", "-c", '"$@"; exit', "init")
    run(*init, "sh", "-c", RESISTERS, "sh", path, repo.parent)
    left = [line.split()[1] for line in (repo.parent / "left").read_text().splitlines() if line[0] != "Z"]
    assert [name for name in left if name != "sleep"] == ["sh", "sh", "ps"]
    assert_clean(path, git(repo, "rev-parse", "main"))
    assert "written" in rescued_files()


def test_neighbours_are_not_signalled(repo, spawn):
    path = get()
    write(path.parent.parent, {"10/app/x": "", "1/app-sibling/x": ""})
    places = (path, path.parent.parent / "10/app", path.parent / "app-sibling", repo)
    victim, *bystanders = (start_ready(spawn, SLEEP, cwd=place) for place in places)
    assert f"({victim.pid})" in treeward("return", path).stderr
    assert victim.wait(10) == -signal.SIGTERM
    assert [each.poll() for each in bystanders] == [None] * 3


def test_the_caller_and_its_pipeline_are_spared_but_not_its_background_jobs(repo):
    require("ps")
    path = get()
    script = """
        sleep 100 & echo $! > "$1/job"
        until ps -o comm= -p $! | grep -q 'sleep$'; do :; done; sleep 0.2
        treeward status --json | cat | cat
        yes | treeward return 2>&1 | (cat; echo pipeline lived)
        echo shell lived
    """
    lines = run("sh", "-c", script, "sh", repo.parent, cwd=path).stdout.splitlines()
    job = read_pid(repo.parent / "job")
    assert f'"processes":[{{"pid":{job},"name":"sleep"}}]' in lines[0]
    assert lines[1:] == [
        f"Ended sleep ({job}).",
        "Worktree returned to pool.",
        "pipeline lived",
        "shell lived",
    ]
    assert not is_running(job)


def test_the_spare_list_is_honoured(repo, spawn):
    configure(repo, 'spare = ["cat"]')
    path = get()
    daemon = spawn("cat", cwd=path, stdin=subprocess.PIPE)
    assert f"Spared cat ({daemon.pid})" in treeward("return", path).stderr
    assert daemon.poll() is None
    assert status_of(path)["status"] == "in-use"


def test_return_ends_tagged_processes_that_left_the_directory(repo, spawn):
    require_linux("the tags of system programs")
    ours, theirs = get_json(), get_json()
    tagged = [
        start_ready(spawn, SLEEP, env={**os.environ, "TREEWARD_TAGS": lease["lease_id"]})
        for lease in (ours, theirs)
    ]
    treeward("return", ours["path"])
    assert tagged[0].wait(10) == -signal.SIGTERM and tagged[1].poll() is None


def test_a_survivor_keeps_the_lease(repo, spawn):
    require_linux("setpriv")
    if os.geteuid() != 0:
        pytest.skip("only root can start a process as another user")
    path = get()
    write(path, {"work": "x"})
    survivor = start_ready(spawn, f"exec setpriv --reuid 65534 sh -c '{SLEEP}'", cwd=path)
    errors = run("setpriv", "--bounding-set=-kill", "treeward", "return", "--force", path, status=1).stderr
    assert "cannot end" in errors and survivor.poll() is None
    assert status_of(path)["status"] == "leased" and (path / "work").exists()


@pytest.mark.parametrize("name", ["index.lock", "HEAD.lock"])
def test_only_an_abandoned_git_lock_is_cleared(repo, spawn, name):
    path = get()
    write(path, {"README": "edited"})
    lock = git(path, "rev-parse", "--git-path", name)
    owner = start_ready(spawn, f"exec 3>'{lock}'; {SLEEP}")
    german = {**os.environ, "LANGUAGE": "de"}
    assert (
        f"Unable to create '{lock}': File exists"
        in treeward("return", "--force", path, status=1, env=german).stderr
    )
    assert os.path.exists(lock) and (path / "README").read_text() == "edited"
    owner.kill()
    owner.wait()
    treeward("return", "--force", path, env=german)
    assert status_of(path)["status"] == "available"


def test_return_all(repo):
    clean, dirty, idle = get(), get(), get()
    treeward("return", idle)
    write(dirty, {"stray": "x"})
    assert (
        "Returned 1 of 2 held worktree(s); 1 skipped; 1 not held."
        in treeward("return", "--all", status=3).stderr
    )
    assert (status_of(clean)["status"], status_of(dirty)["status"]) == ("available", "leased")
    treeward("return", "--all", "1", status=1)
    treeward("return", "--all", "--force")
    assert {each["status"] for each in statuses()} == {"available"}


def test_other_programs_files_beside_the_checkout_survive(repo):
    path = get()
    write(path.parent, {".fm-slot-owner": "task=1"})
    treeward("return", path)
    treeward("return", get())
    treeward("destroy", "--yes", path)
    assert os.listdir(path.parent) == [".fm-slot-owner"]
    assert get() == path


def test_the_pipeline_of_the_calling_script_is_spared(repo):
    script = "sh -c 'said=$(treeward return 2>&1); echo $said' | cat; echo $?"
    assert run("sh", "-c", script, cwd=get()).stdout == "Worktree returned to pool.\n0\n"


def test_work_done_after_a_failed_reset_is_saved_when_it_is_finished(repo):
    path = get()
    land(repo, {".gitattributes": "big filter=flaky\n", "big": "x"})
    for key, value in (("smudge", "false"), ("clean", "cat"), ("required", "true")):
        git(repo, "config", f"filter.flaky.{key}", value)
    assert "tries the reset again" in treeward("return", path, status=1).stderr
    write(path, {"late": "only staged"})
    git(path, "add", "late")
    (path / "late").unlink()
    statuses()
    saved = rescues()
    statuses()
    assert rescues() == saved
    git(repo, "config", "filter.flaky.smudge", "cat")
    assert "Freed slot 1" in treeward("status").stderr
    assert git(restore_latest(), "show", ":late") == "only staged"


@pytest.mark.parametrize("case", ["moved base", "pushed branch", "edits", "new ignore rules"])
def test_an_everyday_reset_walks_the_tree_once(repo, home, monkeypatch, case):
    path = get("-b", "task")
    if case == "moved base":
        treeward("return", path)
        land(repo, {"src/app.py": "newer\n", "added/file": "x"})
    elif case == "edits":
        write(path, {"README": "edited", "new/file": "x"})
        (path / "src/app.py").unlink()
    else:
        commit(path, {"src/.gitignore" if "rules" in case else "work": "hidden\n"})
        git(path, "push", "-q", "origin", "task")
    monkeypatch.setenv("GIT_TRACE", str(home / "trace"))
    treeward(*(["get", "--lease"] if case == "moved base" else ["return", "--force", path]))
    calls = (home / "trace").read_text().splitlines()
    walks = [call for call in calls if "--reset" in call or ("git status" in call and " -- " not in call)]
    assert len(walks) == (2 if "rules" in case else 1), walks
    assert_clean(path, git(repo, "rev-parse", "main"))
