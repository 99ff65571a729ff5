"""Cursor's events, tools and answers, from its documentation. This has never been run against Cursor.

It has no setup of its own, since it loads Claude Code's hooks.
"""

from treeward.agents.hooks import events, translated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EVENTS = {
    "preToolUse": "PreToolUse",
    "beforeSubmitPrompt": "UserPromptSubmit",
    "stop": "Stop",
    "sessionStart": "SessionStart",
    "sessionEnd": "SessionEnd",
}


class Event(translated.Event):
    host = "cursor"
    editors = dict.fromkeys(("Write", "Edit", "Delete"), ("file_path", "path"))
    shells = dict.fromkeys(("Shell", "Bash"), "working_directory")
    harmless = ("Read", "Grep", "Glob", "Task")
    sandboxed = True

    def __init__(self, fields: "dict[str, Any]") -> None:
        fields["session_id"] = fields.get("conversation_id")
        fields["cwd"] = fields.get("cwd") or next(iter(fields.get("workspace_roots") or ()), None)
        super().__init__(fields)
        self.name = _EVENTS.get(self.name, self.name)

    @property
    def title(self) -> str:
        return "Cursor"

    def can_type(self) -> bool:
        return False  # its documents do not say that an unknown command reaches a hook

    def is_from_the_models_shell(self) -> bool:
        return False

    def shown(self, message: str) -> "dict[str, Any]":
        return {"continue": False, "user_message": message}

    def told(self, note: str, warning: str) -> None:
        """Its prompt hook cannot add to a prompt. The model learns its state from the first refusal."""


def denial(reason: str) -> "dict[str, Any]":
    return {"permission": "deny", **dict.fromkeys(("user_message", "agent_message"), f"treeward: {reason}")}


answer, switched_off = Event.answer, events.switched_off
