"""What makes a step run again, besides the inputs that it names."""

import json
import os

import pytest

from tests.pool.steps.support import runs, set_up
from tests.support import script, treeward
from tests.support.pool import land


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
        "generate": "node scripts/make",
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
    land(repo, {"web/scripts/make.js": "changed"})
    assert installs()
    (home / "version").write_text("v22")
    assert installs()
    monkeypatch.setenv("NODE_ENV", "production")
    assert installs()
    monkeypatch.delenv("NODE_ENV")
    assert "Copied" in treeward("run", "true").stderr
