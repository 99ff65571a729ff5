"""The guard in Codex."""

import os

from treeward import files
from treeward.process import table

HOST = "codex"
_NO_SANDBOX = ("danger-full-access", "--dangerously-bypass-approvals", "--yolo")


def directory() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def is_daemon(pid: int) -> bool:
    """Whether this Codex serves many terminals."""
    return "--managed-daemon" in table.arguments(pid)


def is_sandboxed(command: list[str]) -> bool:
    """Whether the Codex that `command` starts will confine the model's commands, as it does by default."""
    config = files.read_bytes(f"{directory()}/config.toml") or b""
    return b'sandbox_mode = "danger-full-access"' not in config and not any(
        word.startswith(_NO_SANDBOX) or word.endswith(_NO_SANDBOX) for word in command
    )
