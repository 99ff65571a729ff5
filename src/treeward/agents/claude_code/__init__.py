"""The guard in Claude Code."""

import os

HOST = "claude-code"


def directory() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
