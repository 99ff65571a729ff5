import json
import os
import sys

import pytest

from tests.support import git, run, script, treeward, write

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
