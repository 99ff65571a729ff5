"""What the guard needs to know from Claude Code's settings. It is read once, as a session opens."""

import glob
import json
import os

from treeward import files

_MANAGED = "/Library/Application Support/ClaudeCode/managed-settings"  # on macOS
_MOVABLE = ("plansDirectory", "autoMemoryDirectory")


def for_guard(directory: str, project: str) -> dict[str, object]:
    """The fields of `Host` that depend on the settings. `directory` is the user's, such as `~/.claude`."""
    patterns = [f"{_below(directory, name)}/*" for name in ("plans", "agent-memory")]
    patterns.append(f"{_below(directory, 'projects')}/*/memory/*")
    sandboxed = False
    # Each overrides those before it.
    names = (f"{directory}/settings", f"{project}/.claude/settings", f"{project}/.claude/settings.local")
    for name in (*names, _MANAGED):
        try:
            with open(f"{name}.json", "rb") as file:
                settings = json.load(file)
            moved = [settings[key] for key in _MOVABLE if settings.get(key)]
            patterns += [f"{_below(project, os.path.expanduser(place))}/*.md" for place in moved]
            sandboxed = settings.get("sandbox", {}).get("enabled", sandboxed) is True
        except (OSError, ValueError, TypeError, AttributeError):
            continue  # Claude Code passes over such a file too
    return {"own_files": patterns, "sandboxed": sandboxed}


def _below(*parts: str) -> str:
    return glob.escape(files.real_path(os.path.join(*parts)))
