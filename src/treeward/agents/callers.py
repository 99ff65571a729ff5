"""Other programs load Claude Code's hooks, or copy them. This tells which one is calling.

Variables alone would not do, since one agent can start another. The input differs too: Claude Code's has
no `timestamp` and no `conversation_id`.
"""

import os
from types import SimpleNamespace

from treeward.agents import registry
from treeward.agents.hooks import events
from treeward.guard.keeper import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LENDER = "claude-code"


def adapter_for(fields: "dict[str, Any]") -> "Any":
    """The adapter of the program that sent this to Claude Code's hook, or None if Claude Code did."""
    if "conversation_id" in fields and "workspace_roots" in fields:
        from treeward.agents import cursor

        return cursor
    if "timestamp" not in fields:
        return None
    if os.environ.get("GEMINI_SESSION_ID", "") == fields.get("session_id"):
        return registry.HOSTS["gemini"].load("adapter")
    if "COPILOT_PROJECT_DIR" in os.environ:  # its hooks get this, and its shells do not
        return registry.HOSTS["copilot"].load("adapter")
    if "CLAUDE_PID" in os.environ:
        return None  # a later Claude Code may add the field
    return SimpleNamespace(
        Event=events.Event, answer=_refuse, denial=events.denial, switched_off=events.switched_off
    )


def _refuse(event: events.Event) -> None:
    """An unknown program starts no session, so its model is never told that it is guarded."""
    if event.name == "PreToolUse":
        raise client.Refused(
            "this program has loaded Claude Code's hooks, but treeward does not know its tools, so it cannot "
            "tell which of them write. The user can start it with TREEWARD_GUARD=0, or stop it from loading "
            "those hooks."
        )
