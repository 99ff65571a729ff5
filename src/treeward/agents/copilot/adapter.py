"""Copilot CLI's events, tools and answers. Its hooks are set up to use Claude Code's names for events."""

import os
import re

from treeward import files
from treeward.agents.hooks import events, translated
from treeward.agents.hooks.translated import Answer
from treeward.errors import TreewardError
from treeward.guard.keeper import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENTS = (
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "Notification"),
    *("UserPromptSubmit", "Stop", "SessionStart", "SessionEnd"),
)
_PLAN = "[[PLAN]]"  # starts each prompt in Copilot's own plan mode
_DIALOGS = ("permission_prompt", "elicitation_dialog")
# How a typed command arrives: Copilot's words, and then the skill's file, which begins with the command.
_SKILL = (
    rf'The user explicitly invoked the "{translated.PREFIX}(\w+)" skill\..*?\n({translated.PREFIX}\1\s.*)'
)


class Event(translated.Event):
    """Copilot gives some tools Claude Code's names, and several share one."""

    host = "copilot"
    editors = dict.fromkeys(("Write", "Edit", "create", "edit", "str_replace_editor"), ("path", "file_path"))
    patchers = dict.fromkeys(("Edit", "apply_patch"), ("input", "patch"))
    shells = dict.fromkeys(("Bash", "bash"), "")
    opaque = ("write_bash", "local_shell", "powershell", "write_powershell")
    questions = ("AskUserQuestion", "ask_user", "exit_plan_mode")
    harmless = (
        *("Read", "Grep", "Glob", "WebFetch", "WebSearch", "TodoWrite", "Agent", "skill", "task_complete"),
        *("read_bash", "stop_bash", "list_bash", "read_agent", "list_agents", "write_agent"),
        *("sql", "session_store_sql", "fetch_copilot_cli_documentation"),
    )

    def __init__(self, fields: "dict[str, Any]") -> None:
        if "sessionId" in fields:  # a few events keep Copilot's own names, and may not say which they are
            fields = {"session_id": fields["sessionId"], "hook_event_name": "Other", **fields}
        super().__init__(fields)
        if self.optional("notification_type") in _DIALOGS:
            self.name = "PermissionRequest"
        elif self.name == "PostToolUseFailure":
            self.name = "PostToolUse"
        # Copilot reports /clear as an exit and a new start, and /fork as a resume.
        if self.optional("reason") == "user_exit":
            fields["reason"] = "clear"
        if self.optional("source") == "new":
            fields["source"] = "clear"
        elif self.optional("source") == "resume" and _sessions():
            fields["source"] = "fork"
        if "agent_id" in fields and self.name in ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop"):
            fields["session_id"] = _users_session(self.string("parent_agent_id"))
        fields["transcript_path"] = _transcript(self.string("session_id"))

    def respond(self, command: str) -> Answer:
        # Claude Code's hooks would never hear that a plan was approved.
        if self.name == "UserPromptSubmit" and not self.from_subagent and not self.borrowed:
            self.host_plan = self.string("prompt").startswith(_PLAN)
        elif self.name == "PostToolUse" and self.optional("tool_name") == "exit_plan_mode":
            self.host_plan = False if "Exited plan mode" in str(self.fields.get("tool_result")) else None
        return super().respond(command)

    def typed(self) -> str:
        prompt = self.string("prompt").removeprefix(_PLAN).lstrip()
        if found := re.match(_SKILL, prompt, re.DOTALL):
            return found[2]
        return prompt if prompt.startswith(translated.PREFIX) else ""

    def prompt(self) -> str:
        prompt = super().prompt().removeprefix(_PLAN)
        if "<pasted_content " not in prompt:
            return prompt
        from treeward.agents.copilot import turns

        return turns.unfolded(prompt, self.string("transcript_path"))

    def last_words(self) -> tuple[str, bool]:
        from treeward.agents.copilot import turns

        return turns.last_answer(self.string("transcript_path"), self.optional("timestamp")), False

    def can_type(self) -> bool:
        places = (directory(), f"{os.environ.get('COPILOT_PROJECT_DIR') or self.cwd}/.github")
        return any(os.path.exists(f"{place}/{skill_file('implement')}") for place in places)

    def own_files(self) -> list[str]:
        return [f"{translated.below(directory(), 'session-state')}/*"]

    def check(self, tool: str) -> None:
        given = self.fields.get("tool_input")
        if tool in self.editors and isinstance(given, dict) and given.get("command") == "view":
            return
        if "schedule" in tool and translated.PREFIX in str(given):  # it would arrive as a typed prompt does
            raise client.Refused(
                f"only the user can run a {translated.PREFIX} command; it cannot be scheduled"
            )
        super().check(tool)

    @staticmethod
    def denial(reason: str) -> Answer:
        return {"permissionDecision": "deny", "permissionDecisionReason": f"treeward: {reason}"}

    def shown(self, message: str) -> Answer:
        return {"handled": True, "responseContent": message}

    def told(self, note: str, warning: str) -> Answer:
        return {"additionalContext": note}


def directory() -> str:
    return os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")


def skill_file(command: str) -> str:
    return f"skills/treeward-{command}/SKILL.md"


def _transcript(session: str) -> str:
    return f"{directory()}/session-state/{session}/events.jsonl"


def _sessions() -> list[str]:
    """Those that have a keeper in this Copilot."""
    ours = str(events.ancestor_agent()), Event.host
    return [each.session_id for each in client.keepers() if (each.agent_pid, each.host) == ours]


def _users_session(parent: str) -> str:
    """A subagent names only its parent. If that is a subagent too, the session's transcript mentions it."""
    if os.path.isdir(os.path.dirname(_transcript(parent))):
        return parent
    sessions = _sessions()
    if parent not in sessions and len(sessions) > 1:
        sessions = [
            each for each in sessions if parent.encode() in (files.read_bytes(_transcript(each)) or b"")
        ]
    if parent in sessions or len(sessions) == 1:
        return parent if parent in sessions else sessions[0]
    raise TreewardError("cannot tell which session this subagent belongs to")
