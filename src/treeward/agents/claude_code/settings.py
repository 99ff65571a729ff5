"""What the guard needs to know from Claude Code's settings."""

import glob
import json
import os
import sys

from treeward import files

_MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
_MOVABLE = ("plansDirectory", "autoMemoryDirectory")


def managed_files(directory: str) -> list[str]:
    """The machine's, and the copy of those that an organisation's server gives."""
    parts = sorted(glob.glob(f"{_MANAGED}/managed-settings.d/*.json"))
    return [f"{_MANAGED}/managed-settings.json", *parts, f"{directory}/remote-settings.json"]


def every_file(directory: str, project: str) -> list[str]:
    """Each overrides those before it."""
    own = (f"{directory}/settings", f"{project}/.claude/settings", f"{project}/.claude/settings.local")
    return [*(f"{name}.json" for name in own), *managed_files(directory)]


def for_guard(directory: str, project: str) -> dict[str, object]:
    """The fields of `Host` that depend on the settings. `directory` is the user's, such as `~/.claude`."""
    patterns = [f"{_below(directory, name)}/*" for name in ("plans", "agent-memory")]
    patterns.append(f"{_below(directory, 'projects')}/*/memory/*")
    sandboxed = False
    for path in every_file(directory, project):
        try:
            with open(path, "rb") as file:
                settings = json.load(file)
            moved = [settings[key] for key in _MOVABLE if settings.get(key)]
            patterns += [f"{_below(project, os.path.expanduser(place))}/*.md" for place in moved]
            sandboxed = settings.get("sandbox", {}).get("enabled", sandboxed) is True
        except (OSError, ValueError, TypeError, AttributeError):
            continue  # Claude Code passes over such a file too
    return {"own_files": patterns, "sandboxed": sandboxed}


def _below(*parts: str) -> str:
    return glob.escape(files.real_path(os.path.join(*parts)))
