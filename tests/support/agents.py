"""The real hosts, driven by a scripted model and cut off from everything else.

The `agents` fixture (tests/agents/conftest.py) is an `Agents`. All that it starts shares one PID namespace
and one loopback-only network, and sees the test's scratch home, a dummy key and no other variable.

    hold = Hold()
    script = agents.model.script(write_file(repo / "a"), hold, shell("touch b"))
    first = agents.headless("claude-code", script.prompt)  # or any of EVERY_HOST; cwd= and env= work
    hold.wait()                                            # `a` is written, and the agent is in mid-turn
    agents.run("treeward", "guard", "who")                 # any command, inside the namespaces
    agents.kill(first.pid)                                 # or hold.release(), then first.wait()
    script.results[0].text, script.requests[0]             # what the host told the model

    terminal = agents.interactive("codex")                 # under tmux; returns once it takes input
    terminal.type(script.prompt)
    terminal.wait_for(script.last_words)

Steps (`write_file`, `shell`, `tool`, `Hold`) are in model.py; programs and terminals are in sandbox.py.
The hosts' settings exist from the start; they trust the test's first directory, and `trust` adds another.
Codex runs a hook only once it is trusted: pass "--dangerously-bypass-hook-trust" to `headless`, or answer its
dialog in a terminal.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, write
from tests.support.model import Model
from tests.support.sandbox import Sandbox

HOSTS = ("pi", "claude-code", "codex")  # these start quickly
EVERY_HOST = (*HOSTS, "opencode", "gemini", "copilot")
MODULES = ROOT / ".tools" / "agents" / "node_modules"
NODE = ROOT / ".tools" / "conda" / "bin" / "node"
KEY = "dummy-key-for-the-scripted-model"

# The native programs rather than their npm launchers, so that the process started is the agent itself.
_PROGRAMS = {
    "pi": ".bin/pi",
    "claude-code": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex-linux-*/vendor/*/*/codex",
    "opencode": "opencode-linux-*64/bin/opencode",
    "gemini": ".bin/gemini",
    "copilot": "@github/copilot-linux-*/copilot",
}
_READY = {
    "pi": "scripted",
    "claude-code": "\u276f",
    "codex": "default \u00b7",
    "opencode": "Ask anything",
    "gemini": "Type your message",
    "copilot": "commands",
}
_INHERITED = ("HOME", "TMPDIR", "XDG_RUNTIME_DIR", "PATH", "LANG", "GIT_CONFIG_NOSYSTEM")

_OPENCODE_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")

_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
_CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/codex/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""


def program(host):
    """The command that starts a host. Skips the test on a machine without it."""
    path = next(MODULES.glob(_PROGRAMS[host]), None)
    if not path or not NODE.exists():
        pytest.skip(f"{host} is not installed; run .ci/install-tools and .ci/install-agents")
    return [NODE, path] if host in ("pi", "gemini") else [path]


class Agents(Sandbox):
    def __init__(self, home):
        for host in HOSTS:
            program(host)
        scratch = home.parent / "sandbox"
        scratch.mkdir()
        super().__init__(scratch, {name: os.environ[name] for name in _INHERITED})
        self.home, self.model = home, Model(self.listener)
        self.environment |= {
            "SHELL": "/bin/bash",
            "GIT_CEILING_DIRECTORIES": home.parent,
            "PI_OFFLINE": "1",
            "NODE_COMPILE_CACHE": MODULES.parent / "cache" / "node",  # for Pi and Gemini
            "ANTHROPIC_BASE_URL": f"{self.model.url}/claude-code",
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "SCRIPTED_KEY": KEY,
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _OPENCODE_OFF},
            "npm_config_offline": "true",  # OpenCode installs a package as it starts
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": f"{self.model.url}/gemini",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PKG_CACHE_HOME": MODULES.parent / "cache",  # it unpacks 200 MB at its first start
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/copilot",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "scripted",
        }
        pi = {"baseUrl": f"{self.model.url}/pi", "api": "anthropic-messages", "apiKey": KEY}
        claude = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.model.url}/opencode/v1", "apiKey": KEY},
            "models": {"scripted": {}, "gpt-5.5": {}},
        }
        opencode = {"model": "scripted/scripted", "provider": {"scripted": provider}, "share": "disabled"}
        settings = {
            ".config/opencode/opencode.json": json.dumps(
                {**opencode, "permission": "allow", "snapshot": False}
            ),
            ".gemini/settings.json": json.dumps(_GEMINI_SETTINGS),
            ".pi/agent/models.json": json.dumps(
                {"providers": {"scripted": {**pi, "models": [{"id": "scripted"}]}}}
            ),
            ".claude.json": json.dumps(claude),
            ".codex/config.toml": _CODEX_CONFIG.format(url=self.model.url),
        }
        write(home, settings)
        self._trusted = []
        self.trust(Path.cwd())

    def trust(self, directory):
        """Answer the hosts' question about a folder ahead of time."""
        claude = json.loads((self.home / ".claude.json").read_text())
        if str(directory) not in claude.setdefault("projects", {}):
            claude["projects"][str(directory)] = {"hasTrustDialogAccepted": True}
            write(self.home, {".claude.json": json.dumps(claude)})
            with (self.home / ".codex/config.toml").open("a") as codex:
                codex.write(f'\n[projects.{json.dumps(str(directory))}]\ntrust_level = "trusted"\n')
            self._trusted.append(str(directory))
            files = {
                ".gemini/trustedFolders.json": dict.fromkeys(self._trusted, "TRUST_FOLDER"),
                ".copilot/config.json": {"trustedFolders": self._trusted},
            }
            write(self.home, {name: json.dumps(content) for name, content in files.items()})

    def headless(self, host, prompt, *flags, cwd=None, env=None):
        """Start one prompt's run, with the host's own permissions open to edits and commands."""
        arguments = {
            "pi": [*_PI_MODEL, "-p", prompt, *flags],
            "claude-code": ["-p", prompt, *_claude_permissions(flags), *flags],
            "codex": ["exec", *_codex_permissions(flags), *flags, prompt],
            "opencode": ["run", *flags, prompt],
            "gemini": ["-y", "-p", prompt, *flags],
            "copilot": ["-p", prompt, "--allow-all-tools", "--allow-all-paths", *flags],
        }[host]
        return self.start(*program(host), *arguments, cwd=cwd, env=env)

    def interactive(self, host, *flags, cwd=None, env=None, ready=None):
        """Start the host's terminal UI, and wait for its prompt or else for the words `ready`."""
        self.trust(cwd or Path.cwd())
        arguments = {
            "pi": _PI_MODEL,
            "claude-code": _claude_permissions(flags),
            # With an older model, Codex opens by offering an upgrade.
            "codex": ["-m", "gpt-6-sol", *_codex_permissions(flags)],
        }.get(host, [])
        terminal = self.terminal(*program(host), *arguments, *flags, cwd=cwd, env=env)
        terminal.wait_for(ready or _READY[host])
        return terminal

    def pi_rpc(self, *flags, cwd=None, env=None):
        """Start Pi in RPC mode: `send` it commands, and read its `json_lines`."""
        command = [*program("pi"), *_PI_MODEL, "--mode", "rpc", *flags]
        return self.start(*command, cwd=cwd, env=env, stdin=subprocess.PIPE)

    def close(self):
        super().close()
        self.model.close()


_PI_MODEL = ["--provider", "scripted", "--model", "scripted"]


def _claude_permissions(flags):
    mode = [] if "--permission-mode" in flags else ["--permission-mode", "acceptEdits"]
    return ["--allowedTools=Bash,Write,Edit", *mode]


def _codex_permissions(flags):
    return [] if {"-s", "--sandbox"} & set(flags) else ["-s", "workspace-write"]
