import json
import os
import re
import shutil
import sys

import pytest

from tests.support import ROOT, git, run, script, treeward, write
from tests.support.terminal import Terminal
from treeward.agents.hooks.json_file import JsonFile
from treeward.agents.registry import HOSTS

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit caf\xe9"}]}
SETTINGS = {"model": "x", "hooks": {"PreToolUse": [THEIRS], "PreCompact": []}}


@pytest.mark.parametrize("host", FILES)
def test_setup_is_idempotent_and_keeps_the_users_settings(home, host):
    real, path = home / "dotfiles.json", home / FILES[host]
    real.write_text("\ufeff" + json.dumps(SETTINGS) + "\r\n")
    real.chmod(0o600)
    path.parent.mkdir()
    path.symlink_to(real)
    assert "Checked" in treeward("setup", host).stderr
    first = real.stat()
    theirs, ours = json.loads(path.read_bytes())["hooks"]["PreToolUse"]
    assert theirs == THEIRS and ours["hooks"][0]["command"].endswith(f"/treeward hook {host}")
    assert "already" in treeward("setup", host).stderr
    assert (real.stat().st_ino, first.st_mode & 0o777) == (first.st_ino, 0o600)
    treeward("setup", host, "--remove")
    assert (json.loads(path.read_bytes()), path.is_symlink()) == (SETTINGS, True)
    assert os.listdir(path.parent) == [path.name]
    assert not (home / ".treeward").exists()


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff{\r\n    "model": "x"\r\n}\r\n',
        '{\n\t"allow": ["a", "}"],\n\n\t"n": 1.10, "u": "\\u00e9", "env": {"A": "1"}, "env": {}\n}',
        '{\n    "hooks": {\n        "PreCompact": []\n    },\n    "z": [1, 2]\n}\n',
    ],
)
def test_setup_and_removal_give_back_the_very_same_file(home, content):
    path = home / ".codex/hooks.json"
    path.parent.mkdir()
    path.write_bytes(content.encode())
    path.chmod(0o664)
    run("sh", "-c", "umask 077; treeward setup codex")
    added = path.read_bytes()
    assert "PreToolUse" in json.loads(added)["hooks"]
    assert added.count(b"\r\n") == (added.count(b"\n") if "\r" in content else 0)
    treeward("setup", "codex", "--remove")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content.encode(), 0o664)


@pytest.mark.parametrize("host", FILES)
def test_setup_upgrades_the_last_releases_hooks(home, host):
    treeward("setup", host)
    current = json.loads((home / FILES[host]).read_text())["hooks"]
    old = {name: current[name] for name in ("PreToolUse", "SessionStart", "SessionEnd")}
    write(home, {FILES[host]: json.dumps({"hooks": {**old, "UserPromptSubmit": old["SessionStart"]}})})
    assert "Added" in treeward("setup", host).stderr
    assert json.loads((home / FILES[host]).read_text())["hooks"] == current and "Stop" in current


def test_removal_keeps_what_the_host_has_added_since(home):
    path = home / ".claude/settings.json"
    treeward("setup", "claude-code")
    path.write_text(json.dumps({**json.loads(path.read_text()), "model": "x"}))
    treeward("setup", "claude-code", "--remove")
    assert path.read_text() == '{"model": "x"}'


def test_a_projects_settings_name_no_path_of_this_machine(repo, home):
    treeward("setup", "claude-code", "--project", "--worktrees", cwd=repo / "src")
    treeward("setup", "claude-code", "--project")
    content = (repo / ".claude/settings.json").read_text()
    assert "/bin/treeward" not in content and "WorktreeCreate" in content
    assert not (home / ".claude").exists()
    treeward("setup", "claude-code", "--project", "--remove")
    assert git(repo, "status", "--porcelain") == ""
    assert "--project needs" in treeward("setup", "codex", "--project", cwd=home, status=1).stderr


def test_hooks_that_fail_their_check_are_not_installed(repo, home):
    script(home / "bin/treeward", "exit 0")
    shadowed = os.environ | {"PATH": f"{home}/bin:{os.environ['PATH']}"}
    result = run(sys.executable, "-m", "treeward", "setup", "codex", "--project", env=shadowed, status=1)
    assert "did not refuse" in result.stderr and not (repo / ".codex").exists()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("settings.json", "{ // a comment", "line 1 has a comment"),
        ("settings.json", '{"a": 1,}', "not valid JSON"),
        ("settings.json", "[]", "not a JSON object"),
        ("settings.json", '{"hooks": []}', "unknown form"),
        ("settings.json", '{"hooks": {"Stop": {}}}', "unknown form"),
        ("settings.json", '{"hooks": {"Stop": []}, "hooks": {}}', "'hooks' twice"),
        ("settings.json", '{"hooks": {"Stop": [{"matcher": "a"}], "Stop": []}}', "'Stop' twice"),
        ("settings.json", '{"hooks": {"Stop": "x"}}', "unknown form"),
        ("settings.json", '{"disableAllHooks": true}', "would never run"),
        ("settings.json", json.dumps({"hooks": {"WorktreeCreate": [THEIRS]}}), "of its own"),
        ("commands/treeward/plan.md", "mine", "not treeward's"),
    ],
)
def test_settings_that_cannot_take_the_hooks_are_left_alone(home, name, content, words):
    write(home / ".claude", {name: content})
    assert words in treeward("setup", "claude-code", "--worktrees", status=1).stderr
    assert [path.read_text() for path in (home / ".claude").rglob("*.*")] == [content]


def everything(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts
    }


@pytest.mark.parametrize("project", [[], ["--project"]])
@pytest.mark.parametrize("host", ["opencode", "gemini", "copilot"])
def test_removal_takes_out_all_that_setup_added(repo, home, host, project):
    folder = repo if project else home
    before = everything(folder)
    assert "Checked" in treeward("setup", host, *project).stderr
    assert any(b"/bin/treeward" in each for each in everything(folder).values()) != bool(project)
    assert "already" in treeward("setup", host, *project).stderr
    assert "Removed" in treeward("setup", host, "--remove", *project).stderr
    assert everything(folder) == before


@pytest.mark.parametrize(
    "content",
    [
        '// mine\r\n{\r\n  /* } */ "url": "http://a//b" // why\r\n}\r\n',
        "{ // nothing yet\n}\n",
        '{"hooks": { // audit\n"AfterModel": []}, /* z */ "z": 1}',
    ],
)
def test_geminis_settings_keep_their_comments(home, content):
    path = home / ".gemini/settings.json"
    path.parent.mkdir()
    path.write_bytes(content.encode())
    values, comments = JsonFile(str(path), comments=True).values, re.findall(r"// [\w ]+|/\*.*\*/", content)
    treeward("setup", "gemini")
    assert "BeforeTool" in JsonFile(str(path), comments=True).values["hooks"]
    treeward("setup", "gemini", "--remove")
    assert JsonFile(str(path), comments=True).values == values
    assert all(each in path.read_text() for each in comments)


@pytest.mark.parametrize(
    ("host", "name", "content", "words"),
    [
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "would never run"),
        ("copilot", ".copilot/settings.json", '{"disableAllHooks": true}', "would never run"),
        ("opencode", ".config/opencode/plugins/treeward.js", "mine", "not treeward's"),
    ],
)
def test_a_host_that_cannot_take_the_hooks_is_left_alone(home, host, name, content, words):
    write(home, {name: content})
    before = everything(home)
    assert words in treeward("setup", host, status=1).stderr and everything(home) == before


@pytest.fixture
def installed(home, monkeypatch):
    """Puts programs on a PATH that has no real host. Each says that it has the given version."""
    (home / "bin").mkdir()
    for name in ("treeward", "git", "sleep", "env"):
        (home / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(home / "bin"))
    return lambda **versions: [
        script(home / "bin" / name, f"echo '{said}'") for name, said in versions.items()
    ]


def test_bare_setup_offers_each_installed_host(home, installed, spawn):
    assert "none of these is on PATH" in treeward("setup", status=1).stderr
    installed(claude="", gemini="", copilot="")
    assert "Run: treeward setup gemini" in treeward("setup", status=1).stderr
    assert not (home / ".gemini").exists()
    terminal = Terminal(spawn, "treeward", "setup")
    for title, answer in (("Claude Code", "n"), ("Gemini CLI", ""), ("Copilot CLI", "y")):
        terminal.expect(f"Connect {title}?")
        terminal.send(f"{answer}\n")
    assert terminal.finish() == 0
    said = treeward("setup", status=1).stderr
    assert "Claude Code: not connected" in said and said.count(": connected") == 2


def test_doctor_says_of_each_host_whether_it_is_guarded(repo, home, installed):
    def findings():
        checks = json.loads(treeward("doctor", "--json", status=None).stdout)
        return [(each["name"], each["status"], each["next_step"]) for each in checks if each["name"] in HOSTS]

    installed(claude="2.1.358 (Claude Code)", codex="codex-cli 0.99.0", opencode="1.100.0", pi="9.0.0")
    for words in (["claude-code"], ["opencode"], ["pi"], ["copilot", "--project"]):
        treeward("setup", *words)
    (home / ".claude/commands/treeward/plan.md").unlink()
    write(repo, {".github/hooks/treeward.json": "{}"})
    assert findings() == [
        ("claude-code", "warning", "treeward setup claude-code"),
        ("codex", "note", "treeward setup codex"),
        ("codex", "warning", "upgrade it"),
        ("pi", "ok", ""),
        ("opencode", "ok", ""),
        ("copilot", "warning", "treeward setup copilot --project"),
    ]
    treeward("setup", "claude-code")
    assert findings()[0] == ("claude-code", "ok", "")


def test_the_releases_that_are_called_tested_are_those_that_ci_installs():
    pinned = json.loads((ROOT / ".ci/agents/package.json").read_text())["dependencies"]
    for name, host in HOSTS.items():
        assert host.tested in [version for package, version in pinned.items() if f"/{name}" in f"/{package}"]
