"""Proving that a set of hooks works, by playing the host against a scratch home."""

import json
import os
import site
import subprocess
import tempfile
from typing import Any

from treeward.agents.hooks.hook_settings import HOST_TIMEOUT, Hooks
from treeward.errors import TreewardError


def check(hooks: Hooks) -> None:
    """Raise unless, in plan mode, these hooks refuse a write and let a read through."""
    with tempfile.TemporaryDirectory(prefix="treeward-check-") as home:
        try:
            read = _send(hooks, home, "PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
            write = _send(hooks, home, "PreToolUse", tool_name="Bash", tool_input={"command": "touch file"})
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
