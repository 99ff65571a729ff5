import json
import os
import re
import site
import sys
from pathlib import Path

import pytest

from tests.support import BAD_BYTE, git, make_repo, require, run, script, treeward, write
from tests.support.pool import configure_user, get, land
from treeward import Pool

DUMP = (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")


def seen(slot, **variables):
    """What a shell has after it has read `treeward env`."""
    line = 'eval "$(treeward env "$0")" && exec "$@"'
    given = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return json.loads(run("sh", "-c", line, slot, *DUMP, env=given).stdout)


def virtualenv(path, source):
    """A real one with pytest, and with the files that an editable install of `source` leaves."""
    run(sys.executable, "-m", "venv", "--without-pip", path)
    (packages,) = path.glob("lib/*/site-packages")
    origin = {"url": source.as_uri(), "dir_info": {"editable": True}}
    places = "\n".join([f"{source}/src", *site.getsitepackages()])
    write(packages, {"app.pth": places, "app-1.dist-info/direct_url.json": json.dumps(origin)})
    script(path / "bin/check", f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec {path}/bin/python -m pytest -q")
    return {"VIRTUAL_ENV": str(path), "PATH": f"{path}/bin:{os.environ['PATH']}", "VIRTUAL_ENV_PROMPT": "v"}


@pytest.mark.parametrize("place", ["app/.venv", "home/.virtualenvs/app"])
def test_broken_code_does_not_pass_against_the_main_checkout(repo, place):
    test = "import app\ndef test(): assert app.OK\n"
    land(repo, {"src/app.py": "OK = True\n", "test_app.py": test, ".gitignore": ".venv\n__pycache__\n"})
    activated = {**os.environ, **virtualenv(repo.parent / place, repo)}
    run("check", env=activated)
    broken = ("run", "--discard", "--", "sh", "-c", "echo OK = False > src/app.py; check")
    treeward(*broken, env=activated, status=127)
    slot = get()
    assert not {"VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT"} & seen(slot, **activated).keys()
    if place == "app/.venv":
        virtualenv(slot / ".venv", slot)
        assert seen(slot, **activated)["VIRTUAL_ENV"] == f"{slot}/.venv"
        treeward("return", slot)
        assert "1 failed" in treeward(*broken, env=activated, status=1).stdout


def test_a_virtualenv_of_another_project_stays(repo, home):
    activated = virtualenv(home / "v", make_repo(home / "other", origin=None))
    assert activated.items() <= seen(get(), **activated).items()


def test_every_way_into_a_slot_is_moved(repo, home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{repo}/src")
    show = 'echo "<$PYTHONPATH $TREEWARD_MAIN>"'
    configure_user(home, f"[hooks]\npost_create = ['{show}']")
    started = treeward("run", "job", "--", "sh", "-c", show)
    slot = treeward("enter", "job", "--print-path").stdout.strip()
    wanted = f"<{slot}/src {repo}>"
    assert wanted in started.stdout and wanted in started.stderr
    assert wanted in treeward("exec", "job", "--", "sh", "-c", show).stdout
    assert wanted in treeward("enter", "job", input=show).stdout
    assert seen("job")["TREEWARD_TASK"] == "job"
    assert treeward("get", input='test "$PYTHONPATH" = "$PWD/src" && echo same').stdout == "same\n"
    with Pool(repo).lease() as lease:
        assert lease.environment["PYTHONPATH"] == f"{lease.path}/src"


@pytest.mark.parametrize("kind", ["main", "slot", "worktree", "link", "pool inside"])
def test_paths_into_any_other_checkout_are_moved(repo, home, kind):
    flags = ("--root", ".") if kind == "pool inside" else ()
    slot, other = get(*flags), repo if kind == "main" else home / "other"
    if kind == "worktree":
        git(repo, "worktree", "add", "--detach", other)
    elif kind == "link":
        other.symlink_to(repo)
    elif kind != "main":
        other = get(*flags)
    moved = seen(
        slot,
        PYTHONPATH=f"/usr/x:{other}/src:{slot}/lib:rel",
        CARGO_TARGET_DIR=other / "target",
        BUNDLE_GEMFILE=other / "README",
        GOWORK=other / "go.work",
        DIRENV_DIR=f"-{other}",
        DIRENV_DIFF="x",
    )
    assert moved["PYTHONPATH"] == f"/usr/x:{slot}/src:{slot}/lib:rel"
    assert (moved["CARGO_TARGET_DIR"], moved["BUNDLE_GEMFILE"]) == (f"{slot}/target", f"{slot}/README")
    assert not {"GOWORK", "DIRENV_DIR", "DIRENV_DIFF"} & moved.keys()


def test_what_only_lives_in_the_main_checkout_still_works(repo):
    script(repo / "cache/sdk/compiler", "echo compiled")
    script(repo / "node_modules/.bin/claude", 'echo "$0" "$@"')
    script(repo / "node_modules/.bin/vite", "true")
    kept = {"KEY_FILE": f"{repo}/README", "GOWORK": str(make_repo(repo / "cache/nested", origin=None))}
    path = f"{repo}/node_modules/.bin:{repo}/cache/sdk:{os.environ['PATH']}"
    moved = seen(get(), PATH=path, **kept)
    assert kept.items() <= moved.items()
    assert run("compiler", env=moved).stdout == "compiled\n"
    assert run("claude", "a b", env=moved).stdout == f"{repo}/node_modules/.bin/claude a b\n"
    assert f"{repo}/node_modules/.bin" not in moved["PATH"].split(":")
    assert seen(moved["TREEWARD_DIR"], **moved)["PATH"] == moved["PATH"]


def test_a_home_that_is_the_repository_keeps_its_tools(repo, home, monkeypatch):
    write(repo, {".gitconfig": (home / ".gitconfig").read_text(), ".venv/pyvenv.cfg": "", ".venv/bin/x": ""})
    monkeypatch.setenv("HOME", str(repo))
    kept = {"PATH": f"{repo}/.venv/bin:{os.environ['PATH']}", "VIRTUAL_ENV": f"{repo}/.venv"}
    kept |= {"BUNDLE_PATH": f"{repo}/gems", "HOME": str(repo)}
    moved = seen(slot := get(), PYTHONPATH=repo / "src", **kept)
    assert kept.items() <= moved.items() and moved["PYTHONPATH"] == f"{slot}/src:{repo}/src"


def test_each_slot_is_a_compose_project_unless_the_user_names_one(repo, home):
    name = "COMPOSE_PROJECT_NAME"
    first, second = get(), get()
    odd = make_repo(home / "_Ünï Code.v2", origin=None)
    names = [seen(each)[name] for each in (first, second, get("--root", home / "b"), get(cwd=odd))]
    assert len(set(names)) == 4 and all(re.fullmatch("[a-z0-9][a-z0-9_-]*", each) for each in names)
    assert seen(second, **seen(first))[name] == names[1]
    assert seen(second, **seen(first) | {name: "mine"})[name] == "mine"
    write(second, {".env": f"{name}=own\n"})
    assert name not in seen(second, **seen(first))


def test_compose_agrees(repo):
    compose = require("docker-compose")
    land(repo, {"compose.yaml": "services: {db: {image: x}}\n", ".worktreeinclude": ".env\n"})
    write(repo, {".env": "COMPOSE_PROJECT_NAME=shop\n"})

    def project(place, variables):
        return json.loads(run(compose, "config", "--format=json", cwd=place, env=variables).stdout)["name"]

    first, second = get(), get()
    assert len({project(repo, None), project(first, seen(first)), project(second, seen(second))}) == 3
    write(second, {".env": 'export COMPOSE_PROJECT_NAME="own" # by a hook\n'})
    assert project(second, seen(second)) == "own"


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
def test_env_carries_any_path_and_unsets_what_is_dropped(repo, home, monkeypatch, shell):
    slot = get("--root", home / f"a'b\"c\\' `x`;*\n{BAD_BYTE}!")
    monkeypatch.setenv("VIRTUAL_ENV", f"{repo}/.venv")
    monkeypatch.setenv("PYTHONPATH", f"{repo}/src:/x y")
    monkeypatch.setenv("WHERE", str(slot))
    read = (
        'treeward env --shell fish "$WHERE" | source'
        if shell == "fish"
        else 'eval "$(treeward env "$WHERE")"'
    )
    moved = json.loads(run(require(shell), "-c", f"{read}; {DUMP[0]} -c '{DUMP[2]}'").stdout)
    assert (moved["TREEWARD_DIR"], moved["PYTHONPATH"]) == (str(slot), f"{slot}/src:/x y")
    assert "VIRTUAL_ENV" not in moved and Path(moved["PWD"]) == repo
    data = json.loads(treeward("env", "--json", slot).stdout)
    assert data["unset"] == ["VIRTUAL_ENV"] and data["set"].items() <= moved.items()
