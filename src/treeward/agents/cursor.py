"""Cursor's events, tools and answers, from its documentation. This has never been run against Cursor.

It has no setup of its own, since it loads Claude Code's hooks.
"""

from treeward.agents.hooks import translated
from treeward.agents.hooks.translated import Answer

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

    def is_sandboxed(self) -> bool:
        return True

    @staticmethod
    def denial(reason: str) -> Answer:
        message = f"treeward: {reason}"
        return {"permission": "deny", "user_message": message, "agent_message": message}

    def shown(self, message: str) -> Answer:
        return {"continue": False, "user_message": message}

    def told(self, note: str, warning: str) -> None:
        """Its prompt hook cannot add to a prompt. The model learns its state from the first refusal."""
