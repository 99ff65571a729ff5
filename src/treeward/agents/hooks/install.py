"""The steps of `treeward setup` that all hosts with hooks share."""

import json
import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator
from typing import Any

from treeward import text
from treeward.agents import discovery, registry
from treeward.agents.hooks.hook_settings import HOST_TIMEOUT, Hooks, Settings
from treeward.agents.hooks.own_files import OwnFiles
from treeward.errors import TreewardError
from treeward.vcs import layout

FLAGS = {"project": "use this repository's settings, and not your own"}


def directory(in_project: str, users: str) -> str:
    """Where a host's settings are: the folder `in_project` of this worktree if one is named, else `users`."""
    if not in_project:
        return os.path.abspath(users)
    root = layout.root_of(os.getcwd())
    if root is None:
        raise TreewardError("--project needs a git worktree, and this directory is not in one")
    return os.path.join(root, in_project)


def program(project: bool) -> list[str]:
    """How a hook starts treeward. A project's settings are shared, so they cannot name a path of ours."""
    if project:
        return ["treeward"]
    script = os.path.abspath(sys.argv[0])
    return [script] if os.path.basename(script) == "treeward" else [sys.executable, "-P", "-m", "treeward"]


def add(
    settings: Settings, hooks: Hooks, before_tool: str = "PreToolUse", shell: str = "Bash"
) -> Generator[str, None, bool]:
    """Check the hooks, then add them. Yields messages, and returns whether the settings changed."""
    _check(hooks, before_tool, shell)
    return (yield from _announce(settings.apply(hooks), settings.path))


def add_files(own: OwnFiles, hooks: Hooks, shell: str) -> Generator[str, None, bool]:
    """The same, for a host that takes `hooks` from files of treeward's own."""
    own.require_room()
    _check(hooks, "PreToolUse", shell)
    return (yield from _announce(own.write(), own.directory))


def _announce(changed: bool, path: str) -> Generator[str, None, bool]:
    where = text.short_path(path)
    yield f"Added treeward's hooks to {where}." if changed else f"{where} has treeward's hooks already."
    yield "Checked: in plan mode they refuse a write and let a read through."
    return changed


def status(settings: Settings, hooks: Hooks, others: OwnFiles | None = None) -> str:
    if settings.has({}):
        return registry.MISSING
    return (
        registry.CURRENT if settings.has(hooks) and not (others and others.differing()) else registry.OUTDATED
    )


def status_of_files(own: OwnFiles) -> str:
    if not own.exist():
        return registry.MISSING
    return registry.OUTDATED if own.differing() else registry.CURRENT


def remove(settings: Settings) -> str:
    return _remove(lambda: settings.apply({}), settings.path)


def remove_files(own: OwnFiles) -> str:
    return _remove(own.remove, own.directory)


def _remove(take_out: Callable[[], bool], path: str) -> str:
    if discovery.describe(discovery.own()):
        raise TreewardError("a session cannot remove its own guard. Run this in a terminal of your own.")
    where = text.short_path(path)
    return f"Removed treeward's hooks from {where}." if take_out() else f"No treeward hook is in {where}."


def _check(hooks: Hooks, before_tool: str, shell: str) -> None:
    """Play the host in a scratch home. In plan mode, the hooks must refuse a write and allow a read."""
    with tempfile.TemporaryDirectory(prefix="treeward-check-") as home:
        try:
            read = _send(hooks, home, before_tool, tool_name=shell, tool_input={"command": "ls"})
            write = _send(hooks, home, before_tool, tool_name=shell, tool_input={"command": "touch file"})
        finally:
            _send(hooks, home, "SessionEnd")
    if read:
        raise TreewardError(f"the hook refused a read, so it was not installed: {read}")
    if '"deny"' not in write or "plan mode" not in write:
        raise TreewardError(f"the hook did not refuse a write in plan mode, so it was not installed: {write}")


def _send(hooks: Hooks, home: str, name: str, **fields: Any) -> str:
    event = {"hook_event_name": name, "session_id": "self-check", "cwd": home, **fields}
    kept = {key: value for key, value in os.environ.items() if key == "PATH" or key.startswith("PYTHON")}
    # A package installed with `pip --user` is found through the real home directory.
    user_base = {"PYTHONUSERBASE": site.getuserbase()}
    try:
        result = subprocess.run(
            ["/bin/sh", "-c", hooks[name]["hooks"][0]["command"]],
            input=json.dumps(event).encode(),
            capture_output=True,
            cwd=home,
            env={**user_base, **kept, "HOME": home, "TREEWARD_GUARD_START": "plan"},
            timeout=HOST_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise TreewardError("the hook did not answer, so it was not installed") from None
    if result.returncode:
        raise TreewardError(f"the hook fails, so it was not installed: {os.fsdecode(result.stderr).strip()}")
    return os.fsdecode(result.stdout).strip()
