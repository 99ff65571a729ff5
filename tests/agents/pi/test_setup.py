import json
import shlex
import sys

import pytest

from tests.support import treeward, write
from tests.support.agents import program
from treeward.agents.pi import install
from treeward.errors import TreewardError


def test_setup_is_idempotent_and_removal_keeps_what_is_not_ours(home, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "~/elsewhere")
    extension = home / "elsewhere/extensions/treeward"
    assert "There is no guard" in treeward("setup", "pi", "--remove").stderr
    assert "Installed" in treeward("setup", "pi").stderr
    assert "up to date" in treeward("setup", "pi").stderr
    (extension / "index.js").write_text("old")
    assert "Installed" in treeward("setup", "pi").stderr
    assert "export default" in (extension / "index.js").read_text()
    treeward("setup", "pi", "--remove")
    assert not extension.exists()

    treeward("setup", "pi")
    write(extension, {"notes": "mine"})
    treeward("setup", "pi", "--remove")
    assert [path.name for path in extension.iterdir()] == ["notes"]


def test_somebody_elses_extension_of_that_name_is_left_alone(home):
    extension = home / ".pi/agent/extensions/treeward"
    write(extension, {"index.js": "mine"})
    for flags in ((), ("--remove",)):
        assert "was not made by treeward" in treeward("setup", "pi", *flags, status=1).stderr
    assert (extension / "index.js").read_text() == "mine"


def test_a_guard_that_would_not_start_is_not_installed(home, monkeypatch):
    monkeypatch.setattr(install, "COMMAND", [sys.executable, "-m", "gone"])
    with pytest.raises(TreewardError, match="No module named gone"):
        list(install.Installer().add())
    assert not (home / ".pi").exists()


def test_setup_finds_pi_session_mode_wherever_pi_would(home, repo):
    source, manifest = "git:github.com/flurdy/pi-session-mode@v0.5.0", '{"name": "@flurdy/pi-session-mode"}'
    packages = [{"source": source}, "npm:pi-session-model", "npm:@other/session-mode-tools"]
    write(home, {".pi/agent/settings.json": json.dumps({"packages": packages, "extensions": ["~/fork"]})})
    write(home, {"fork/package.json": manifest, ".pi/agent/extensions/flurdy-session-mode/index.ts": ""})
    write(repo, {".pi/settings.json": '{"packages": ["npm:@flurdy/pi-session-mode"]}'})
    assert treeward("setup", "pi", status=1).stderr.splitlines()[1:] == [
        f"  pi remove {source}",
        """  delete '~/fork' from "extensions" in ~/.pi/agent/settings.json""",
        "  move ~/.pi/agent/extensions/flurdy-session-mode out of its folder",
        "  pi remove --local npm:@flurdy/pi-session-mode",
    ]
    assert not (home / ".pi/agent/extensions/treeward").exists()


def test_the_advice_removes_it(agents, home):
    write(home, {"my copy/package.json": '{"name": "@flurdy/pi-session-mode"}', "my copy/index.js": ""})
    agents.run(*program("pi"), "install", home / "my copy")
    advice = treeward("setup", "pi", status=1).stderr.splitlines()[-1]
    agents.run(*program("pi"), *shlex.split(advice)[1:])
    assert "Installed" in treeward("setup", "pi").stderr
