"""`pi install` of this repository, in place of `treeward setup pi`."""

import json
import os
import shutil
import sys

import pytest

from tests.agents.pi.driver import EXTENSION, Rpc, is_held
from tests.support import ROOT, git, script, treeward, write
from tests.support.agents import NODE, program
from tests.support.model import shell, tool, write_file
from treeward.agents.installer import Status
from treeward.agents.pi import install

ADDRESS = "git.example.invalid/tools/treeward"


@pytest.fixture
def checkout(home):
    place = home.parent / "tree'ward"
    shutil.copytree(ROOT / "src", place / "src")
    for name in ("package.json", ".gitignore"):
        shutil.copy(ROOT / name, place)
    return place


@pytest.fixture
def bare_path(agents, home):
    """A PATH on which Python has no treeward, and Pi's installer finds npm."""
    (tools := home / "bin").mkdir()
    (tools / "python3").symlink_to(os.path.realpath(sys.executable))
    agents.environment["PATH"] = f"{tools}:{NODE.parent}:/usr/bin:/bin"
    return tools


def test_a_tag_installed_by_git_guards_with_no_treeward_installed(agents, checkout, bare_path, repo, home):
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "release"], ["tag", "v1"]):
        git(checkout, *step)
    git(home, "config", "--global", f"url.{checkout}.insteadOf", f"https://{ADDRESS}")
    agents.run(*program("pi"), "install", f"git:{ADDRESS}@v1", env={"npm_config_offline": "true"})
    shutil.rmtree(checkout)
    assert install.Installer().status() is Status.CURRENT

    session = Rpc(agents, "--plan")
    results = session.run(write_file("new"), shell("touch new"), shell("cat README")).results
    assert [result.failed for result in results] == [True, True, False]
    session.command("/implement")
    session.run(write_file("new"))
    assert (repo / "new").exists() and is_held(repo)
    assert f"pi remove git:{ADDRESS}@v1" in treeward("setup", "pi", "--remove").stderr


def test_a_checkout_without_python_fails_closed_and_its_advice_works(agents, checkout, bare_path, repo, home):
    agents.run(*program("pi"), "install", os.path.relpath(checkout))
    (bare_path / "python3").unlink()
    script(bare_path / "python3", "exit 1")
    session = Rpc(agents)
    advice = session.refusal(shell("touch new")).split("`")[1]
    script(bare_path / "uv", f'test -f "$3/package.json" && ln -s {shutil.which("treeward")} {bare_path}')
    agents.run("sh", "-c", advice)
    session.command("/again")
    session.run(write_file("new"))
    assert session.status == "implement leases:1 (app)"
    session.quit()

    # The package now leaves the work to that copy, so it must notice when Pi does not load the copy.
    settings = json.loads((home / ".pi/agent/settings.json").read_text())
    off = {**settings, "extensions": [f"-{home / EXTENSION}/index.js"]}
    write(home, {".pi/agent/settings.json": json.dumps(off)})
    results = Rpc(agents).run(write_file("more"), tool("read", path="README")).results
    assert "is not loaded" in results[0].text and not results[1].failed and not (repo / "more").exists()
