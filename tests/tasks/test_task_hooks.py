"""What a task has outside its checkout lasts as long as the task."""

import json
import os
import re
import shutil
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import pytest

from tests.support import git, require, run, script, treeward, write
from tests.support.pool import (
    advice,
    configure,
    configure_user,
    get,
    land,
    record_file,
    rescued_files,
    rescues,
)
from tests.tasks.support import committing, start, tasks

HOOKS = ("post_create", "task_start", "task_end", "pre_return")
LOGGING = "[hooks]\n" + "".join(f"{hook} = ['echo {hook} $TREEWARD_TASK_ID >> ~/log']\n" for hook in HOOKS)


def logged(home, hooks=("task_start", "task_end")):
    rows = (
        [line.split() for line in (home / "log").read_text().splitlines()] if (home / "log").exists() else []
    )
    return [" ".join(row) for row in rows if row[0] in hooks]


def variable(name, task):
    return treeward("run", *filter(None, [task]), "--", "printenv", name).stdout.strip()


@pytest.mark.parametrize("ending", ["land", "return", "merge", "destroy", "parked", "taken", "gone"])
def test_each_hook_runs_once_with_one_id_through_parking_and_renaming(repo, home, ending):
    configure_user(home, LOGGING)
    start("x", committing("a"))
    own = variable("TREEWARD_TASK_ID", "x")
    treeward("park", "x")
    assert variable("TREEWARD_TASK_ID", None) == "" and get()
    treeward("rename", "x", "y")
    assert tasks()["y"]["id"] == own
    path = start("y")
    assert variable("TREEWARD_TASK_ID", "y") == own and logged(home) == [f"task_start {own}"]
    if ending == "merge":
        git(repo, "merge", "-q", "y")
    elif ending in ("parked", "taken"):
        treeward("park", "y")
        git(repo, "switch", "-q", "y" if ending == "taken" else "main")
    elif ending == "gone":
        shutil.rmtree(path)
    commands = {
        "land": "land y",
        "merge": "list",
        "destroy": "destroy y --yes --include-leased --include-unlanded",
    }
    treeward(*commands.get(ending, "return y").split())
    assert tasks() == {} and logged(home) == [f"task_start {own}", f"task_end {own}"]
    order = [line.split()[0] for line in logged(home, HOOKS)]
    assert order[:2] == ["post_create", "task_start"] and order[-1] == (
        "task_end" if ending == "gone" else "pre_return"
    )
    git(repo, "switch", "-q", "main")
    assert re.fullmatch("[0-9a-f]{12}", other := variable("TREEWARD_TASK_ID", "x")) and other != own


def test_task_end_sees_a_parked_tasks_files_and_never_the_users(repo, home):
    configure_user(home, "[hooks]\ntask_end = ['cat .env > ~/seen; rm .env']")
    write(repo, {".env": "the user's"})
    start("x", "echo mine > .env; echo work > new")
    treeward("park", "x")
    run(*advice(treeward("return", "x", status=3).stderr))
    assert ((home / "seen").read_text(), (repo / ".env").read_text()) == ("mine\n", "the user's")
    assert rescued_files() == {"new": "work\n"}


def test_a_task_that_is_kept_has_not_had_its_end(repo, home):
    configure_user(home, LOGGING.replace("[hooks]", "[hooks]\npre_land = ['false']"))
    start("x", f"{committing('a')}; touch new")
    treeward("return", "x", status=3)
    treeward("land", "x", "-m", "New", status=3)
    assert len(logged(home)) == 1


def test_what_task_start_writes_goes_with_its_task_and_makes_no_rescue(repo, home):
    land(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "seed\n"})
    configure_user(
        home, "[hooks]\ntask_start = ['echo $TREEWARD_TASK >> .env; echo $TREEWARD_TASK >> db.log']"
    )
    start("x")
    treeward("park", "x")
    for name in ("y", "x"):
        assert treeward("run", name, "--", "cat", ".env", "db.log").stdout.split() == ["seed", name, name]
        treeward("return", name)
    assert rescues() == []
    start("z", "echo mine >> db.log")
    treeward("return", "z")
    assert rescued_files() == {"db.log": "z\nmine\n"}


def test_a_task_start_that_fails_is_tried_again_until_it_succeeds(repo, home):
    configure_user(home, "[hooks]\ntask_start = ['mkdir ~/once', 'grep -q right .env', 'echo made >> .env']")
    said = treeward("run", "x", "--", "touch", "ran", status=1).stderr
    assert advice(said) == ["treeward", "return", "x"] and tasks()["x"]["state"] == "stopped"
    start("x", "echo right > .env")
    start("x")
    assert (start("x") / ".env").read_text() == "right\nmade\n" and not (start("x") / "ran").exists()


def test_task_start_waits_for_trust_and_is_not_for_a_task_that_began_without_it(repo, home):
    start("old")
    configure(repo, "[hooks]\ntask_start = ['echo $TREEWARD_TASK >> ~/started; echo hook > .env']")
    assert "task_start hook was not run" in treeward("run", "x", "--", "sh", "-c", "echo mine > .env").stderr
    treeward("trust")
    for name in ("old", "x", "x"):
        path = start(name)
    assert ((home / "started").read_text(), (path / ".env").read_text()) == ("x\n", "mine\n")


def test_a_step_is_not_told_the_task_since_its_outputs_outlast_that(repo, home):
    configure_user(home, "[[prepare]]\nrun = 'echo $TREEWARD_TASK$TREEWARD_TASK_ID > ~/seen'\ninputs = []")
    start("x")
    assert (home / "seen").read_text() == "\n"


def project(task=None):
    return variable("COMPOSE_PROJECT_NAME", task)


def test_a_task_has_a_compose_project_of_its_own_for_its_whole_life(repo):
    of_slot, own = project(), project("x")
    treeward("park", "x")
    other = project("y")
    treeward("rename", "x", "z")
    assert project("z") == own and len({of_slot, own, other}) == 3
    treeward("return", "y")
    assert project() == of_slot and project("y") != other


@pytest.mark.parametrize("source", [".env", ".env.example"])
def test_a_name_that_every_checkout_gets_does_not_replace_the_tasks_project(repo, home, source):
    (land if "example" in source else write)(repo, {source: "COMPOSE_PROJECT_NAME=shop\n"})
    configure_user(home, f"[hooks]\npost_create = ['cp $TREEWARD_MAIN/{source} .env']")
    own = project("x")
    write(repo, {".env": "COMPOSE_PROJECT_NAME=renamed\n"})
    assert project("x") == own


@pytest.mark.parametrize("parked", [False, True])
def test_a_task_that_was_stored_without_a_project_keeps_its_slots(repo, home, parked):
    of_slot = project()
    file = record_file(start("x"))
    if parked:
        treeward("park", "x")
        file = next(home.glob(".treeward/rescue/*/task.json"))
    stored = json.loads(file.read_text())
    del stored["lease"]["task"]["project"]
    file.write_text(json.dumps(stored))
    treeward("park", "x")
    assert parked or project() != of_slot
    start("other")
    assert project("x") == of_slot


class Docker(BaseHTTPRequestHandler):
    """As much of Docker's daemon as Compose needs, with one volume for each project."""

    def do_GET(self):
        path = unquote(self.path)
        asked = re.findall(r"com\.docker\.compose\.project=([\w-]+)", path)
        labelled = [
            {
                "Name": name,
                "Labels": {"com.docker.compose.project": owner, "com.docker.compose.volume": "data"},
            }
            for name, owner in self.server.volumes.items()
        ]
        if "/volumes/" in path:
            self.answer(next((each for each in labelled if path.endswith(each["Name"])), None))
        elif "/volumes" in path:
            self.answer(
                {"Volumes": [each for each in labelled if self.server.volumes[each["Name"]] in asked]}
            )
        else:
            self.answer([] if "/json" in path or "/networks" in path else {"ApiVersion": "1.47"})

    do_HEAD = do_GET

    def do_DELETE(self):
        del self.server.volumes[self.path.partition("?")[0].rpartition("/")[2]]
        self.answer({})

    def answer(self, content):
        self.send_response(404 if content is None else 200)
        self.send_header("Api-Version", "1.47")
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def test_inits_hooks_remove_a_tasks_volumes_at_its_end_and_nobody_elses(repo, home, monkeypatch):
    script(home / "bin/docker", f'shift; echo "$@" >> ~/calls; exec {require("docker-compose")} "$@"')
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("TREEWARD_KEEP_READY", "0")
    services = "services: {db: {image: x, volumes: ['data:/d', 'fixed:/f']}}\n"
    land(repo, {"compose.yaml": services + "volumes: {data: {}, fixed: {name: fixed}}\n"})
    run(*advice(treeward("init").stderr), "--yes")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Docker) as daemon:
        threading.Thread(target=daemon.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{daemon.server_address[1]}")
        own = project("x")
        daemon.volumes = {f"{own}_data": own, "app_data": "app", "fixed": "app"}
        assert "failed" not in treeward("park", "x").stderr
        assert len(daemon.volumes) == 3 and (home / "calls").read_text() == f"-p {own} stop\n"
        treeward("return", "x")
        monkeypatch.setenv("COMPOSE_PROJECT_NAME", "app")
        start("named")
        treeward("return", "named")
        daemon.shutdown()
    assert list(daemon.volumes) == ["app_data", "fixed"]
