"""What the guard needs to know from Claude Code's settings."""

import glob
import json
import os
import sys
from types import SimpleNamespace

from treeward.agents import claude_code
from treeward.agents.hooks.translated import below

_MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
_MOVABLE = ("plansDirectory", "autoMemoryDirectory")


class ForGuard(SimpleNamespace):
    """The fields of `session.Host` that depend on the settings."""

    own_files: list[str]
    sandboxed: bool


def managed_files() -> list[str]:
    """The machine's, and the copy of those that an organisation's server gives."""
    parts = sorted(glob.glob(f"{_MANAGED}/managed-settings.d/*.json"))
    return [f"{_MANAGED}/managed-settings.json", *parts, f"{claude_code.directory()}/remote-settings.json"]


def every_file(project: str) -> list[str]:
    """Each overrides those before it."""
    directory = claude_code.directory()
    own = (f"{directory}/settings", f"{project}/.claude/settings", f"{project}/.claude/settings.local")
    return [*(f"{name}.json" for name in own), *managed_files()]


def for_guard(project: str) -> ForGuard:
    directory = claude_code.directory()
    patterns = [f"{below(directory, name)}/*" for name in ("plans", "agent-memory")]
    patterns.append(f"{below(directory, 'projects')}/*/memory/*")
    sandboxed = False
    for path in every_file(project):
        try:
            with open(path, "rb") as file:
                settings = json.load(file)
            moved = [settings[key] for key in _MOVABLE if settings.get(key)]
            patterns += [f"{below(project, os.path.expanduser(place))}/*.md" for place in moved]
            sandboxed = settings.get("sandbox", {}).get("enabled", sandboxed) is True
        except (OSError, ValueError, TypeError, AttributeError):
            continue  # Claude Code passes over such a file too
    return ForGuard(own_files=patterns, sandboxed=sandboxed)
