"""Build folders and virtualenvs that a variable or a config file places outside the checkouts."""

import os
import sys
from pathlib import Path

import pytest

from tests.pool.test_environment import seen
from tests.support import commit, require, run, treeward, write
from tests.support.pool import configure_user, get, land
from tests.tasks.support import start
from treeward import Pool

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
CRATE = {"Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'}
# A build backend that needs no download. Its editable install leads to `src`.
BACKEND = """
import os, zipfile

def build_editable(directory, *_, **__):
    with zipfile.ZipFile(f"{directory}/app-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("app.pth", os.path.abspath("src"))
        wheel.writestr("app-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n")
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("app-1.dist-info/RECORD", "app.pth,,\\n")
    return "app-1-py3-none-any.whl"
"""
PYPROJECT = """
[project]
name = "app"
version = "1"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


def saying(word):
    return f'fn main() {{ println!("{word}"); }}\n'


@pytest.fixture
def crate(repo, monkeypatch):
    require("cargo")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    land(repo, {**CRATE, "src/main.rs": saying("main"), ".gitignore": "target\nCargo.lock\n"})


@pytest.mark.parametrize(
    "setting",
    [
        "CARGO_TARGET_DIR",
        "CARGO_BUILD_TARGET_DIR",
        "CARGO_BUILD_BUILD_DIR",
        {".cargo/config.toml": 'build.target-dir = "shared"'},
        {".cargo/config.toml": 'build.build-dir = "{cargo-cache-home}/built"'},
        {
            ".cargo/config.toml": 'include = ["in/a.toml"]',
            ".cargo/in/a.toml": 'build.target-dir = "../shared"',
        },
    ],
    ids=["target", "build-target", "build", "config", "template", "include"],
)
def test_code_that_does_not_compile_does_not_pass_on_another_tasks_build(crate, home, monkeypatch, setting):
    write(home, setting) if isinstance(setting, dict) else monkeypatch.setenv(setting, f"{home}/shared")
    configure_user(home, '[hooks]\npre_land = ["cargo build"]\n')
    start("broken", "echo nonsense > src/main.rs; git commit -qam Break")
    write(start("good"), {"src/main.rs": saying("good")})
    assert treeward("exec", "good", "--", "cargo", "run", "-q").stdout == "good\n"
    assert "could not compile" in treeward("land", "broken", status=3).stderr


@pytest.mark.parametrize("top", [False, True])
def test_the_config_of_a_project_inside_the_checkout_counts(repo, home, top):
    (home / ".cargo").mkdir()
    inner = {"a/b/c/d/.cargo/config": f'build.target-dir = "{home}/shared"'}
    land(repo, {**inner, **(CRATE if top else {})})
    slot = get()
    own = Path(seen(slot)["CARGO_BUILD_TARGET_DIR"])
    assert own == slot / "target" if top else own.parent == home / "shared"


def test_a_program_that_keeps_running_sees_a_config_that_is_added_later(repo, home):
    (home / ".cargo").mkdir()
    lease = Pool(repo).lease()
    assert "CARGO_BUILD_TARGET_DIR" not in lease.environment
    commit(Path(lease.path), {"inner/.cargo/config": f'build.target-dir = "{home}/shared"'})
    assert Path(lease.environment["CARGO_BUILD_TARGET_DIR"]).parent == home / "shared"


@pytest.mark.parametrize(
    "setting",
    ['target-dir = "out"', 'build-dir = "{cargo-cache-home}/{workspace-path-hash}"', "target-dir = ["],
)
def test_a_config_that_shares_nothing_is_left_to_cargo(repo, home, setting):
    write(home, {".cargo/config.toml": 'build.target-dir = "shared"' if "out" in setting else ""})
    land(repo, {".cargo/config.toml": f"[build]\n{setting}"})
    assert not [name for name in seen(get()) if name.startswith("CARGO_")]


def test_a_command_from_one_slot_gets_the_others_folder_and_not_one_inside_its_own(repo, home):
    write(home, {".cargo/config.toml": 'build.build-dir = "built"'})
    given = {"GOBIN": f"{home}/bin", "CARGO_TARGET_DIR": f"{home}/target/", "BUNDLE_PATH": f"{home}/gems"}
    given |= {"PATH": f"{home}/bin:{os.environ['PATH']}", "PIPENV_CUSTOM_VENV_NAME": "app"}
    one, other = get(), get()
    inside, direct = seen(one, **given), seen(other, **given)
    assert direct["PATH"].startswith(f"{direct['GOBIN']}:{home}/bin:")
    assert direct["BUNDLE_PATH"] == f"{home}/gems" and "PIPENV_CUSTOM_VENV_NAME" not in direct
    for name, folder in (
        ("GOBIN", "bin"),
        ("CARGO_TARGET_DIR", "target"),
        ("CARGO_BUILD_BUILD_DIR", "built"),
    ):
        assert Path(direct[name]).parent == Path(inside[name]).parent == home / folder
        assert direct[name] != inside[name]
    assert seen(other, **inside) == direct and seen(one, **inside) == inside


def test_a_task_has_its_own_part_of_the_folder_that_go_installs_into(repo, home, monkeypatch):
    require("go")
    run("go", "env", "-w", f"GOBIN={home}/bin")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    place = treeward("run", "x", "--", "go", "env", "GOBIN").stdout.strip()
    assert Path(place).parent == home / "bin" and seen(start("x"))["PATH"].startswith(f"{place}:{home}/bin:")


def test_a_subfolder_stays_warm_and_goes_with_its_slot(repo, home, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(shared := home / "shared"))
    write(shared, {"debug/app": "the user's"})
    build = 'mkdir -p "$CARGO_TARGET_DIR"; echo >> "$CARGO_TARGET_DIR/app"; wc -l < "$CARGO_TARGET_DIR/app"'
    slot, _ = start("x", build), start("y", build)
    treeward("return", "x")
    assert treeward("run", "--", "sh", "-c", build).stdout.strip() == "2"
    assert treeward("run", "--fresh", "--", "sh", "-c", build).stdout.strip() == "1"
    monkeypatch.delenv("CARGO_TARGET_DIR")
    with open(slot.parent / "treeward-slot.json.outside", "a") as listed:
        listed.write(f"\0{shared}/debug")
    treeward("destroy", slot, "--yes")
    assert sorted(each.name[:10] for each in shared.iterdir()) == ["debug", "treeward-2"]


def test_a_slot_has_its_own_virtualenv_and_leaves_the_users_alone(repo, home, monkeypatch):
    require("uv")
    users = home / "venv"
    settings = {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable, "UV_PROJECT_ENVIRONMENT": str(users)}
    for name, value in {**settings, "PATH": f"{users}/bin:{os.environ['PATH']}"}.items():
        monkeypatch.setenv(name, value)
    land(repo, {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "src/app.py": "print(__file__)\n"})
    run("uv", "sync")
    monkeypatch.setenv("VIRTUAL_ENV", str(users))
    slot = start("x", "uv sync")
    assert run("python", "-c", "import app").stdout == f"{repo}/src/app.py\n"
    assert treeward("exec", "x", "--", "python", "-c", "import app").stdout == f"{slot}/src/app.py\n"
    assert seen(slot)["VIRTUAL_ENV"] == f"{slot}/.venv" and str(users) not in seen(slot)["PATH"]


def test_a_prefix_that_uv_installs_into_stays_on_the_path(repo, home):
    slot, path = get(), f"{home}/prefix/bin:{os.environ['PATH']}"
    moved = seen(slot, UV_PROJECT_ENVIRONMENT=home / "prefix", PATH=path)
    assert moved["PATH"].startswith(f"{slot}/.venv/bin:{home}/prefix/bin:")
    assert "UV_PROJECT_ENVIRONMENT" not in moved
