"""Other programs load Claude Code's hooks, or copy them. This tells which one is calling.

Variables alone would not do, since one agent can start another. The input differs too: Claude Code's has
no `timestamp` and no `conversation_id`.
"""

import os

from treeward.agents import registry
from treeward.agents.hooks import translated
from treeward.guard.keeper import client

LENDER = "claude-code"


def adapter_for(fields: dict[str, object]) -> type[translated.Event] | None:
    """The adapter of the program that sent this to Claude Code's hook, or None if Claude Code did."""
    if "conversation_id" in fields and "workspace_roots" in fields:
        from treeward.agents import cursor

        return cursor.Event
    if "timestamp" not in fields:
        return None
    if os.environ.get("GEMINI_SESSION_ID", "") == fields.get("session_id"):
        return adapter_of("gemini")
    if "COPILOT_PROJECT_DIR" in os.environ:  # its hooks get this, and its shells do not
        return adapter_of("copilot")
    if "CLAUDE_PID" in os.environ:
        return None  # a later Claude Code may add the field
    return _Unknown


def adapter_of(host: str) -> type[translated.Event]:
    adapter: type[translated.Event] = registry.HOSTS[host].load("adapter").Event
    return adapter


class _Unknown(translated.Event):
    """An unknown program starts no session, so its model is never told that it is guarded."""

    def answer(self) -> None:
        if self.name == "PreToolUse":
            raise client.Refused(
                "this program has loaded Claude Code's hooks, but treeward does not know its tools, so it "
                "cannot tell which of them write. The user can start it with TREEWARD_GUARD=0, or stop it "
                "from loading those hooks."
            )
