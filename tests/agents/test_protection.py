"""`setup` and `doctor` say when a host would skip the guard's hooks, and whether its sandbox is on."""

import json
import shutil

import pytest

from tests.agents.test_real_hosts import PLAN, finish
from tests.agents.test_setup import installed  # noqa: F401
from tests.agents.test_tasks import Desk
from tests.support import require, treeward, write
from tests.support.model import write_file


def findings(name, run=treeward):
    checks = json.loads(run("doctor", "--json", status=None).stdout)
    return [(each["status"], each["detail"]) for each in checks if each["name"] == name]


def is_called_unguarded(host, words, run=treeward):
    [(status, detail)] = findings(host, run)
    refusal = run("setup", host, status=1).stderr
    said = all("is unguarded" in each and words in each for each in (detail, refusal))
    return status == "warning" and said and "Checked" not in refusal


def with_own_etc(agents, home, files):
    """The mount is seen only inside the sandbox, and ends with it."""
    write(home / "etc", files)
    for name in ("passwd", "hosts"):
        shutil.copy(f"/etc/{name}", home / "etc")
    agents.run(require("mount"), "--bind", home / "etc", "/etc")


@pytest.mark.parametrize(
    ("host", "name", "content"),
    [
        ("codex", "/etc/codex/config.toml", "[features]\nhooks = false"),
        ("codex", "/etc/codex/requirements.toml", "allow_managed_hooks_only = true"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false"),
        ("claude-code", "/etc/claude-code/managed-settings.json", '{"allowManagedHooksOnly": true}'),
        (
            "claude-code",
            "/etc/claude-code/managed-settings.d/a.json",
            '{"strictPluginOnlyCustomization": ["hooks"]}',
        ),
        ("claude-code", ".claude/settings.local.json", '{"disableAllHooks": true}'),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["treeward"]}}'),
        ("copilot", ".github/copilot/settings.json", '{"disableAllHooks": true}'),
    ],
)
def test_a_host_that_skips_its_hooks_is_called_unguarded(agents, repo, home, host, name, content):
    treeward("setup", host)
    if name.startswith("/etc/"):
        with_own_etc(agents, home, {name.removeprefix("/etc/"): content})
    else:
        write(repo, {name: content})
    quick = ["--config=analytics.enabled=false"] if host == "codex" else []  # sending them delays its exit
    finish(agents, host, write_file(repo / "new"), env=PLAN, flags=quick)
    assert (repo / "new").exists()
    agents.environment["PATH"] = str(shutil.which("treeward")).rpartition("/")[0] + ":/usr/bin:/bin"
    assert is_called_unguarded(
        host, name, lambda *words, **options: agents.run("treeward", *words, **options)
    )


@pytest.mark.usefixtures("installed")
def test_switches_in_the_users_own_settings_and_variables(repo, home, monkeypatch):
    for host in ("codex", "claude-code", "opencode"):
        treeward("setup", host)
    write(home, {".codex/config.toml": "features.codex_hooks = false"})
    monkeypatch.setenv("CLAUDE_CODE_SIMPLE", "1")
    monkeypatch.setenv("OPENCODE_PURE", "true")
    assert is_called_unguarded("codex", "~/.codex/config.toml")
    assert is_called_unguarded("claude-code", "CLAUDE_CODE_SIMPLE")
    assert is_called_unguarded("opencode", "OPENCODE_PURE")
    assert "Removed" in treeward("setup", "codex", "--remove").stderr


def test_codex_is_called_guarded_only_while_it_trusts_the_hooks(agents, home):
    desk, config, hooks = Desk(agents, "codex"), home / ".codex/config.toml", home / ".codex/hooks.json"
    assert [status for status, _ in findings("codex", desk.treeward)] == ["ok"]
    trusted = config.read_text()
    config.write_text(trusted.replace("trusted_hash", "enabled = false\ntrusted_hash"))
    assert is_called_unguarded("codex", "switched off", desk.treeward)
    config.write_text(trusted)
    hooks.write_text(hooks.read_text().replace('"timeout": 60', '"timeout": 61'))
    assert "until you trust them" in findings("codex", desk.treeward)[-1][1]


def test_doctor_says_whether_each_hosts_sandbox_is_on(repo, home, installed):  # noqa: F811
    def on():
        return [detail.split()[0] for status, detail in findings("sandbox") if status == "ok"]

    installed(claude="9.0.0", codex="9.0.0", pi="9.0.0", gemini="9.0.0", copilot="9.0.0")
    assert len(findings("sandbox")) == 5 and on() == ["Codex's"]
    enabled = '{"sandbox": {"enabled": true}}'
    write(repo, {".claude/settings.local.json": enabled})
    settings = {
        ".codex/config.toml": "sandbox_mode = 'danger-full-access'",
        ".gemini/settings.json": '{"tools": {"sandbox": "docker"}}',
        ".copilot/settings.json": enabled,
    }
    write(home, settings)
    assert on() == ["Claude", "Gemini", "Copilot"]
