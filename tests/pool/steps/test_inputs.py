"""What makes a step run again, besides the inputs that it names."""

import json
import os

import pytest

from tests.pool.steps.support import runs, set_up
from tests.support import git, script, treeward
from tests.support.pool import configure, get, land
from tests.tasks.support import committing, start
from treeward.pool.steps import digests


@pytest.fixture(autouse=True)
def tools(home, monkeypatch):
    script(home / "bin/yarn", "echo >> ~/runs; mkdir node_modules; touch node_modules/a")
    script(home / "bin/node", "cat ~/version")  # as a version manager's shim, which itself never changes
    (home / "version").write_text("v20")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")


def installs():
    before = runs()
    treeward("run", "true")
    return runs() > before


def test_an_installer_follows_all_that_decides_its_result(repo, home, monkeypatch):
    manifest = {"dependencies": {"dep": "file:../dep", "@prisma/client": "5"}}
    manifest["scripts"] = {
        "postinstall": "yarn generate",
        "generate": "node node_modules/a scripts/make",
        "test": "node t.js",
    }
    land(repo, {"web/package.json": json.dumps(manifest), "web/scripts/make.js": "", "dep/index.js": ""})
    table = 'run = "cd ./web && yarn install --frozen-lockfile"\ninputs = ["web/package.json"]'
    set_up(repo, f'[[prepare]]\n{table}\noutputs = ["web/node_modules"]')
    assert installs()
    land(repo, {"web/t.js": "changed", "web/src/app.js": "changed"})
    assert not installs()
    for path in ("web/patches/a.patch", "web/.npmrc", "web/.nvmrc", "dep/index.js", "web/db/schema.prisma"):
        land(repo, {path: "changed"})
        assert installs(), path
    land(repo, {"web/scripts/make.js": "require('dotenv')", ".worktreeinclude": ".env"})
    assert installs()
    for changed in (repo / "web/.env", home / ".npmrc"):
        changed.write_text("omit=dev")
        assert installs()
    (home / "version").write_text("v22")
    assert installs()
    monkeypatch.setenv("NODE_ENV", "production")
    assert installs()
    monkeypatch.delenv("NODE_ENV")
    assert "Copied" in treeward("run", "true").stderr


def test_what_an_install_script_builds_follows_its_sources(repo, home):
    script(
        home / "bin/npm", "echo >> ~/runs; mkdir -p node_modules lib/dist; cp lib/index.ts lib/dist/index.js"
    )
    table = 'run = "npm ci"\ninputs = ["lock"]\noutputs = ["node_modules"]'
    set_up(repo, f'[[prepare]]\n{table}\n[hooks]\npre_land = ["grep good lib/dist/index.js"]')
    land(repo, {"lib/package.json": "{}", "lib/index.ts": "old", "lib/.gitignore": "dist"})
    assert installs()
    land(repo, {"README": "changed"})
    assert not installs()
    land(repo, {"lib/index.ts": "good"})
    assert (start("task", committing("lib/index.ts", "bad")) / "lib/dist/index.js").read_text() == "good"
    assert "a check failed" in treeward("land", "task", status=3).stderr


def test_what_an_install_script_built_for_one_task_is_not_the_nexts(repo, home):
    script(home / "bin/npm", "mkdir -p node_modules lib/dist; cp lib/*.ts lib/dist")
    set_up(repo, '[[prepare]]\nrun = "npm ci"\ninputs = ["lock"]\noutputs = ["node_modules"]')
    land(repo, {"lib/package.json": "{}", "lib/index.ts": "", "lib/.gitignore": "dist"})
    built = start("one", f"{committing('lib/extra.ts')}; {committing('lock')}") / "lib/dist"
    treeward("sync", "one")
    assert (built / "extra.ts").exists()
    treeward("return", "one")
    assert start("two", "touch lib/dist/mine") / "lib/dist" == built and not (built / "extra.ts").exists()
    land(repo, {"lock": "changed"})
    treeward("sync", "two")
    assert sorted(each.name for each in built.iterdir()) == ["index.ts", "mine"]


def test_a_file_that_was_put_in_an_idle_slots_build_is_not_lost_with_it(repo, home):
    script(home / "bin/npm", "mkdir -p node_modules lib/dist; cp lib/*.ts lib/dist")
    set_up(repo, '[[prepare]]\nrun = "npm ci"\ninputs = ["lock"]\noutputs = ["node_modules"]')
    land(repo, {"lib/package.json": "{}", "lib/index.ts": "", "lib/.gitignore": "dist"})
    treeward("return", path := get())
    (path / "lib/dist/mine").touch()
    assert get() == path and list(home.glob(".treeward/rescue/*/files/lib/dist/mine"))


def test_a_project_that_has_moved_stops_no_task(repo):
    land(repo, {"old/yarn.lock": "", "old/package.json": "{}"})
    set_up(repo, "")
    configure(repo, treeward("init", status=1).stdout)
    treeward("trust")
    git(repo, "mv", "old", "new")
    land(repo, {"README": "moved"})
    assert "Passing over cd ./old" in treeward("run", "task", "--", "true").stderr
    assert "cd ./new" in treeward("init", status=1).stdout


def test_a_task_with_a_stamp_of_version_1_keeps_its_packages(repo):
    set_up(
        repo,
        '[[prepare]]\nrun = "yarn install --frozen-lockfile"\ninputs = ["lock"]\noutputs = ["node_modules"]',
    )
    path = start("old", "echo patched > node_modules/a")
    stamps = path.parent / "treeward-slot.json.steps"
    stored = json.loads(stamps.read_text()) | {"version": 1}
    for stamp in stored["steps"].values():
        stamp["inputs"] = digests.of_content(str(path), ["lock"])
        del stamp["sources"]
    stamps.write_text(json.dumps(stored))
    land(repo, {"README": "later"})
    treeward("sync", "old")
    assert ((path / "node_modules/a").read_text(), runs()) == ("patched\n", 1)
