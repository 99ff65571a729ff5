"""The steps that `init` writes, run by the real tools with no network."""

import json
import os
import sys
import tarfile
import zipfile

import pytest

from tests.support import git, make_repo, require, run, treeward, write
from tests.support.pool import advice, get, land, rescues
from tests.support.terminal import Terminal
from tests.tasks.support import start
from treeward import config

IGNORED = "node_modules/\n.pnp.*\n.yarn/\ntarget/\ntreeward.toml\n"
GEMSPEC = 'Gem::Specification.new("a", "1") { |s| s.summary = "a"; s.authors = ["a"] }'
# Where rustup's `cargo` finds its toolchains, which the scratch home has none of.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["dep"]\n'
POETRY = '[tool.poetry]\npackage-mode=false\n[tool.poetry.dependencies]\npython="^3.9"\n'
BACKEND = """\
import glob, os, shutil, zipfile
def build_wheel(folder, *_, **__):
    os.makedirs("build/lib", exist_ok=True)
    for module in glob.glob("dep*.py"):  # as setuptools does
        shutil.copy(module, "build/lib")
    with zipfile.ZipFile(f"{folder}/dep-1-py3-none-any.whl", "w") as wheel:
        for module in os.listdir("build/lib"):
            wheel.write(f"build/lib/{module}", module)
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: dep\\nVersion: 1\\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("dep-1.dist-info/RECORD", "dep.py,,\\n")
    return "dep-1-py3-none-any.whl"
"""
NODE = {
    "npm": "npm install",
    "pnpm": "pnpm install",
    "yarn-classic": "yarn install",
    "yarn": "yarn install",
    "bun": "bun install",
}


@pytest.fixture(autouse=True)
def offline(home, monkeypatch):
    settings = {
        "npm_config_offline": "true",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
    }
    settings |= {"pnpm_config_update_notifier": "false", "pnpm_config_offline": "true", "UV_OFFLINE": "1"}
    settings |= {"UV_PYTHON": sys.executable, "GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}
    settings |= {"YARN_ENABLE_TELEMETRY": "0", "DO_NOT_TRACK": "1"}
    for name, value in {**settings, "RUSTUP_HOME": RUSTUP_HOME, "TREEWARD_KEEP_READY": "0"}.items():
        monkeypatch.setenv(name, value)


def initialised(repo):
    git(repo, "add", "--all")
    land(repo, {"README": "locked"})
    assert "treeward trust" in treeward("init").stderr
    treeward("trust")
    taken = treeward("get", "--lease")
    assert "Preparing" in taken.stderr and "count as your work" not in taken.stderr
    return repo / taken.stdout.strip()


def prepares_again(path):
    treeward("return", path)
    said = treeward("get", "--lease").stderr
    return "Preparing" in said or "Copied" in said


def make_tarball(home, path):
    manifest = json.dumps({"name": path.stem, "version": "1.0.0"})
    write(home, {"package/package.json": manifest, "package/index.js": "exports.n=1"})
    with tarfile.open(path, "w:gz") as archive:
        archive.add(home / "package", "package")
    return path


def make_wheel(folder):
    with zipfile.ZipFile(path := folder / "dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "n = 1\n")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr(
            "dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("dep-1.dist-info/RECORD", "dep.py,,\n")
    return path


def use_node(home, monkeypatch, tool):
    require("node")
    (home / "bin").mkdir()
    if tool == "yarn-classic":
        (home / "bin/yarn").symlink_to(require(tool))
        write(home, {".yarnrc": "disable-self-update-check true\n"})
    require(tool)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")


@pytest.mark.parametrize("tool", NODE)
def test_node(repo, home, monkeypatch, tool):
    use_node(home, monkeypatch, tool)
    command = NODE[tool].split()
    make_tarball(home, repo / "dep.tgz")
    manifest = {"name": "app", "dependencies": {"dep": "file:./dep.tgz"}}
    write(repo, {"package.json": json.dumps(manifest), ".gitignore": IGNORED})
    run("env", "-u", "CI", *command)  # in CI, some refuse to write a first lock file
    path = initialised(repo)
    node = ["yarn", "node"] if tool == "yarn" else ["node"]
    assert run(*node, "-p", "require('dep').n", cwd=path).stdout == "1\n"
    assert not prepares_again(path)
    second = treeward("get", "--lease")
    assert "Copied" in second.stderr
    assert run(*node, "-p", "require('dep').n", cwd=second.stdout.strip()).stdout == "1\n"
    (path / (".pnp.cjs" if tool == "yarn" else "node_modules/dep/index.js")).write_text("broken(")
    assert prepares_again(path)
    assert run(*node, "-p", "require('dep').n", cwd=path).stdout == "1\n" and rescues() == []


@pytest.mark.parametrize("tool", NODE)
def test_a_copied_local_package_is_followed(repo, home, monkeypatch, tool):
    use_node(home, monkeypatch, tool)
    for folder, name, needs in (
        (".", "app", {"outer": "file:libs/outer"}),
        ("libs/outer", "outer", {"inner": "file:../inner"}),
        ("libs/inner", "inner", {}),
    ):
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        write(repo, {f"{folder}/package.json": json.dumps(manifest)})
    write(repo, {"libs/outer/index.js": "exports.n=require('inner').n", "libs/inner/index.js": "exports.n=1"})
    write(repo, {".gitignore": IGNORED, ".npmrc": "install-links=true\n" if tool == "npm" else ""})
    run("env", "-u", "CI", *NODE[tool].split())
    path = initialised(repo)
    # npm links to the inner one whatever its settings, and bun leaves it out.
    land(repo, {f"libs/{'outer' if tool in ('npm', 'bun') else 'inner'}/index.js": "exports.n=2"})
    if tool == "yarn":  # its lock file has a digest of each such package
        assert "YN0028" in treeward("get", "--lease", status=1).stderr
        run("env", "-u", "CI", "yarn", "install")
        land(repo, {"yarn.lock": (repo / "yarn.lock").read_text()})
    assert prepares_again(path) and not prepares_again(path)
    node = ["yarn", "node"] if tool == "yarn" else ["node"]
    assert run(*node, "-p", "require('outer').n", cwd=path).stdout == "2\n"


@pytest.mark.parametrize("edit", ["echo exports.n={} > lib/index.js", "sed -i s/[0-9]/{}/ lib/index.js"])
def test_a_task_runs_its_own_edits_to_a_package_that_pnpm_has_linked(repo, home, monkeypatch, edit):
    use_node(home, monkeypatch, "pnpm")
    write(repo, {"package.json": '{"dependencies": {"lib": "file:lib"}}', ".gitignore": IGNORED})
    write(repo, {"lib/package.json": '{"name": "lib", "version": "1.0.0"}', "lib/index.js": "exports.n=1"})
    run("env", "-u", "CI", "pnpm", "install")
    treeward("return", initialised(repo))
    for number in (2, 3, 4):
        start("x", edit.format(number))
        if number == 2:
            treeward("park", "x")
        assert treeward("run", "x", "--", "node", "-p", "require('lib').n").stdout == f"{number}\n"


@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_a_built_local_package_is_followed(repo, tool):
    require(tool)
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    package = f'[project]\nname = "dep"\nversion = "1"\n{backend}'
    write(repo, {"lib/pyproject.toml": package, "lib/backend.py": BACKEND, "lib/dep.py": "n = 1"})
    write(repo, {"lib/dep_old.py": ""})
    source = 'dep = { path = "lib" }\n'
    manifests = {"uv": f"{PROJECT}[tool.uv.sources]\n{source}", "poetry": f"{POETRY}{source}"}
    write(repo, {"pyproject.toml": manifests[tool], ".gitignore": f"{IGNORED}build/\n__pycache__/\n"})
    run(tool, "lock")
    path = initialised(repo)
    assert not prepares_again(path)
    assert list(path.glob(".venv/lib/*/site-packages/dep_old.py"))
    git(repo, "rm", "-q", "lib/dep_old.py")
    land(repo, {"lib/dep.py": "n = 2"})
    assert prepares_again(path) and not list(path.glob(".venv/lib/*/site-packages/dep_old.py"))
    assert run(path / ".venv/bin/python", "-c", "import dep; print(dep.n)").stdout == "2\n"


@pytest.mark.parametrize(
    ("tool", "settings"),
    [
        *((tool, {}) for tool in ("uv", "pnpm", "bun")),
        ("pnpm", {"pnpm-workspace.yaml": "packageImportMethod: hardlink"}),
        ("pnpm", {"pnpm-workspace.yaml": "enableGlobalVirtualStore: true"}),
        ("pnpm", {".npmrc": "enable-global-virtual-store=true"}),
        ("yarn", {".yarnrc.yml": "nodeLinker: node-modules\nnmMode: hardlinks-global"}),
    ],
)
def test_an_edit_to_an_installed_package_reaches_no_other_task(repo, home, monkeypatch, tool, settings):
    use_node(home, monkeypatch, tool)
    monkeypatch.delenv("CI", raising=False)  # there, pnpm has no global virtual store
    write(repo, settings)
    if tool == "uv":
        write(repo, {"pyproject.toml": f'{PROJECT}[tool.uv.sources]\ndep.path = "{make_wheel(home)}"'})
        install, module = "uv sync", ".venv/lib/*/site-packages/dep.py"
    else:
        make_tarball(home, repo / "dep.tgz")
        write(repo, {"package.json": '{"dependencies": {"dep": "file:./dep.tgz"}}'})
        install, module = f"{tool} install", "node_modules/dep/index.js"
    write(repo, {".gitignore": IGNORED})
    run(*install.split())
    treeward("return", initialised(repo))
    by_hand = f"rm -rf .venv node_modules; {install} >&2"
    one, two = start("one", by_hand), start("two", by_hand)
    for each in (one, start("by-the-step")):
        with next(each.glob(module)).open("a") as file:
            file.write("# edited")
    # The next install may mend a shared file, and so hide the leak.
    assert not any("edited" in next(each.glob(module)).read_text() for each in (repo, two))
    treeward("return", "one", "--force")
    assert start("three", by_hand) == one
    assert not any("edited" in next(each.glob(module)).read_text() for each in (repo, one, two))


@pytest.mark.parametrize("has_shim", [False, True])
def test_pnpm_copies_when_a_package_script_calls_it(repo, home, monkeypatch, has_shim):
    use_node(home, monkeypatch, "pnpm")
    make_tarball(home, repo / "dep.tgz")
    manifest = {"dependencies": {"dep": "file:./dep.tgz"}, "scripts": {"bootstrap": "pnpm install"}}
    write(repo, {"package.json": json.dumps(manifest), ".gitignore": IGNORED})
    write(repo, {"pnpm-workspace.yaml": "packageImportMethod: hardlink"})
    run("env", "-u", "CI", "pnpm", "install")
    if has_shim:  # where it has no version of its own to run, mise's looks along PATH
        (home / "bin/pnpm").symlink_to(require("mise"))
    treeward("return", initialised(repo))
    path = start("one", "rm -rf node_modules; pnpm run bootstrap >&2")
    assert (path / "node_modules/dep/index.js").stat().st_nlink == 1


@pytest.mark.parametrize("tool", ["uv", "poetry"])
def test_python(repo, tool):
    require(tool)
    make_wheel(repo)
    source = 'dep = { path = "dep-1-py3-none-any.whl" }\n'
    manifests = {"uv": f"{PROJECT}[tool.uv.sources]\n{source}", "poetry": f"{POETRY}{source}"}
    write(repo, {"pyproject.toml": manifests[tool], ".gitignore": IGNORED})
    write(repo, {"poetry.toml": "[virtualenvs]\nin-project = false\n"})
    if tool == "uv":  # only a member of the workspace needs the package
        root = '[project]\nname = "top"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["app"]\n'
        write(
            repo, {"pyproject.toml": root, "app/pyproject.toml": manifests[tool].replace('"dep-', '"../dep-')}
        )
    run(tool, "lock")
    path = initialised(repo)
    check = ["sh", "-c", f'eval "$(treeward env)"; {tool} run python -c "import dep; print(dep.n)"']
    assert run(*check, cwd=path).stdout == "1\n" and not prepares_again(path)
    next(path.glob(".venv/lib/*/site-packages/dep.py")).write_text("n = 2\n")
    assert prepares_again(path) and run(*check, cwd=path).stdout == "1\n" and rescues() == []


@pytest.mark.parametrize(
    ("command", "project"),
    [
        ("cargo generate-lockfile", {"Cargo.toml": '[package]\nname="a"\nversion="1.0.0"', "src/lib.rs": ""}),
        ("go mod tidy", {"go.mod": "module a\n", "go.sum": "", "a.go": "package a\n"}),
        ("bundle lock --local", {"Gemfile": 'gem "a", path: "."', "a.gemspec": GEMSPEC}),
    ],
    ids=["cargo", "go", "bundler"],
)
def test_a_project_in_a_subdirectory(repo, command, project):
    require(command.split()[0])
    write(repo / "the service", project)
    run(*command.split(), cwd=repo / "the service")
    assert not prepares_again(initialised(repo))


def test_submodules_come_back_after_a_holder_removes_them(repo):
    git(repo, "submodule", "add", "-q", make_repo(repo.parent / "library", origin=None), "lib")
    path = initialised(repo)
    assert not prepares_again(path)
    git(path, "submodule", "deinit", "-q", "lib")
    assert prepares_again(path) and (path / "lib/README").exists()


def test_workspaces_are_listed_and_stale_or_ignored_lock_files_are_passed_over(repo):
    workspace = "packages:\n  # ours\n  - 'apps/*'\n  - ./lib\n  - '!apps/old'\nother:\n  - no\n"
    land(repo, {"pnpm-workspace.yaml": workspace, "pnpm-lock.yaml": "", "package-lock.json": ""})
    write(repo, {"Cargo.lock": "", ".gitignore": "Cargo.lock"})
    treeward("init")
    (step,) = config.load(str(repo)).steps
    assert step.run.startswith("pnpm") and "apps/*/package.json" in step.inputs
    assert step.outputs == ("node_modules", "apps/*/node_modules", "lib/node_modules")
    assert "\nkeep_ready = 1\n" in (repo / "treeward.toml").read_text()


def test_the_first_run_with_a_lock_file_mentions_init(repo):
    assert "treeward init" not in treeward("run", "true").stderr
    land(repo, {"uv.lock": ""})
    assert treeward("run", "true").stderr.count("treeward init") == 1
    assert "treeward init" not in treeward("run", "true").stderr


def test_a_config_with_no_steps_is_left_alone_and_the_steps_to_add_are_printed(repo):
    land(repo, {"package-lock.json": "{}", "package.json": "{}", "treeward.toml": "max_trees = 3\n"})
    printed = treeward("init", status=1).stdout
    assert (repo / "treeward.toml").read_text() == "max_trees = 3\n"
    write(repo, {"treeward.toml": f"max_trees = 3\n{printed}"})
    assert [each.run for each in config.load(str(repo)).steps] == ["npm ci"]
    assert treeward("init", status=1).stdout == ""


def test_projects_are_found_at_any_depth_and_independent_ones_run_side_by_side(repo):
    manifests = {
        "apps/site/web": {"workspaces": ["ui"], "scripts": {"prepare": "husky"}},
        "apps/site/web/ui": {},
        "apps/admin": {"scripts": {"postinstall": "cd ../site/web && npm run build"}},
        "libs/linked": {"dependencies": {"web": "file:../../apps/site/web"}},
        "libs/a/fixtures/case": {},
    }
    files = {f"{folder}/package.json": json.dumps(each) for folder, each in manifests.items()}
    files |= {f"{folder}/package-lock.json": "" for folder in manifests}
    land(repo, {**files, "services/a/api/uv.lock": ""})
    treeward("init")
    assert [(each.run.split()[1], each.shared, each.parallel) for each in config.load(str(repo)).steps] == [
        ("./apps/site/web", True, True),
        ("./services/a/api", None, True),
        ("./apps/admin", True, None),
        ("./libs/linked", True, None),
    ]


def test_a_project_is_installed_after_those_that_it_depends_on(repo):
    needs = {
        ".": ["app"],
        "app": ["../zlib"],
        "other": [],
        "ying": ["../yang"],
        "yang": ["../ying"],
        "zlib": [],
    }
    for folder, paths in needs.items():
        manifest = {"dependencies": {path: f"file:{path}" for path in paths}}
        write(repo / folder, {"package.json": json.dumps(manifest), "package-lock.json": ""})
    assert "outside" not in treeward("init").stderr
    assert [(os.path.dirname(each.inputs[0]), each.parallel) for each in config.load(str(repo)).steps] == [
        *[("other", True), ("zlib", True)],
        *[(folder, None) for folder in ("app", "", "yang", "ying")],
    ]


@pytest.mark.parametrize("tool", ["npm", "uv", "poetry"])
def test_init_names_a_local_package_that_no_slot_would_find(repo, tool):
    require(tool)
    write(
        repo.parent / "lib",
        {"package.json": '{"name":"dep"}', "pyproject.toml": '[project]\nname="dep"\nversion="1"'},
    )
    source = 'dep = { path = "../lib" }\n'
    manifests = {"uv": f"{PROJECT}[tool.uv.sources]\n{source}", "poetry": f"{POETRY}{source}"}
    if tool == "npm":
        run("npm", "install", "--prefix", repo, "../lib")
    else:
        write(repo, {"pyproject.toml": manifests[tool]})
        run(tool, "lock")
    assert "lie outside the repository: ../lib." in treeward("init").stderr


def test_init_offers_to_seed_ignored_settings(repo, spawn):
    land(
        repo,
        {".gitignore": ".env*\n.npmrc\nnode_modules/\n", ".worktreeinclude": ".env.test\n", "[w]eb/a": ""},
    )
    wanted = [".env", ".npmrc", "[w]eb/.env.local"]
    write(repo, dict.fromkeys([*wanted, ".env.test", "node_modules/pkg/.env"], "secret"))
    said = treeward("init").stderr
    assert f"ignored files: {', '.join(wanted)}. " in said
    run(*advice(said))
    assert sorted(git(get(), "ls-files", "--others").splitlines()) == sorted([*wanted, ".env.test"])
    write(repo, {".env.new": ""})
    terminal = Terminal(spawn, "treeward", "init")
    terminal.expect("Copy them into each slot?")
    terminal.send("y\n")
    assert terminal.finish() == 0
    assert (get() / ".env.new").exists()
