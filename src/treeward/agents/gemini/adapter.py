"""Gemini CLI's events, tools and answers."""

import os

from treeward.agents import gemini
from treeward.agents.hooks import events, translated
from treeward.agents.hooks.translated import Answer
from treeward.errors import TreewardError
from treeward.guard import UNGUARDED
from treeward.guard.keeper import client
from treeward.process import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each of Gemini's events, and what Claude Code calls it.
EVENTS = {
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
    "Notification": "PermissionRequest",
    "SessionStart": "SessionStart",
    "SessionEnd": "SessionEnd",
}
_ATTACHED = "--- Content from referenced files ---"
_NO_ANSWER = "[no response text]"


class Event(translated.Event):
    host = "gemini"
    editors = dict.fromkeys(("write_file", "replace"), ("file_path",))
    shells = dict.fromkeys(("run_shell_command",), "dir_path")
    questions = ("ask_user",)
    harmless = (
        *("read_file", "read_many_files", "list_directory", "glob", "grep_search", "get_internal_docs"),
        *("web_fetch", "google_web_search", "list_background_processes", "read_background_output"),
        *("write_todos", "update_topic", "activate_skill", "invoke_agent", "complete_task"),
        *("enter_plan_mode", "exit_plan_mode", "read_mcp_resource", "list_mcp_resources"),
    )

    def __init__(self, fields: "dict[str, Any]") -> None:
        super().__init__(fields)
        if self.name != "Notification" or self.optional("notification_type") == "ToolPermission":
            self.name = EVENTS.get(self.name, self.name)
        match fields.get("mcp_context"):
            case {"server_name": str(server), "tool_name": str(tool)}:  # so that the two can be told apart
                fields["tool_name"] = f"mcp__{server}__{tool}"
        if self.optional("source") == "resume" and "--session-file" in _arguments():
            fields["source"] = "fork"  # a conversation that is loaded from a file gets a new id

    def is_from_the_models_shell(self) -> bool:
        ours = os.environ.get("GEMINI_SESSION_ID") == self.string("session_id")  # only hooks get it
        return "GEMINI_CLI" in os.environ and not ours

    def conversation(self) -> str:
        """On a fallback to another model the session gets a new id, but stays saved under the first."""
        session, transcript = self.string("session_id"), self.optional("transcript_path")
        if session[:8] in os.path.basename(transcript):
            return session
        try:
            with open(transcript, "rb") as file:
                first = events.decode(file.readline()).get("sessionId")
        except (OSError, TreewardError):
            return session
        return first if isinstance(first, str) else session

    def prompt(self) -> str:
        return super().prompt().partition(_ATTACHED)[0]

    def last_words(self) -> tuple[str, bool]:
        answer = self.optional("prompt_response")
        return ("Gemini CLI ended its turn with no answer", True) if answer == _NO_ANSWER else (answer, False)

    def own_files(self) -> list[str]:
        home = translated.below(gemini.directory())
        plans = os.environ.get("GEMINI_PLANS_DIR")
        return [f"{home}/tmp/*", f"{home}/GEMINI.md", *([f"{translated.below(plans)}/*.md"] if plans else [])]

    def respond(self, command: str) -> Answer:
        if self.name in ("SessionStart", "UserPromptSubmit"):
            self._end_predecessors()
        return super().respond(command)

    def _end_predecessors(self) -> None:
        """A terminal has one session at a time, and Gemini does not wait for the hook that ends the last."""
        others = self.keeper.siblings()
        if others and {"--acp", "--experimental-acp"}.isdisjoint(_arguments()):
            for keeper in others:
                keeper.end(replaced=True)

    def check(self, tool: str) -> None:
        if tool not in self.editors or os.path.isabs(path := self.argument("file_path")):
            super().check(tool)
            return
        # Gemini looks all through its workspace for a file to edit, and starts from an editor's open file.
        searches = tool == "replace" and self.fields["tool_input"].get("old_string") != ""
        found = os.path.exists(os.path.join(self.cwd, path))
        unclear = (searches and not found) or "GEMINI_CLI_IDE_WORKSPACE_PATH" in os.environ
        try:
            if unclear and self.keeper.describe().state != UNGUARDED:
                raise client.Refused(
                    "Gemini may take that relative path for another file. Give its absolute path."
                )
            super().check(tool)
        except client.Refused as error:
            # No hook is told of Gemini's own plan mode, where a relative path names a plan.
            if path.endswith(".md") and (plans := os.environ.get("GEMINI_PLANS_DIR")):
                raise client.Refused(
                    f"{error}\nA plan can be written by its absolute path, in {plans}"
                ) from None
            raise

    def targets(self, path: str) -> list[str]:
        """Gemini drops NULs, may drop a leading @, and decodes %20 and the like, at times twice."""
        path = path.replace("\0", "")
        spellings = [path, path[1:].lstrip("/\\")] if path.startswith("@") else [path]
        found = [os.path.normpath(os.path.join(self.cwd, each)) for each in spellings]
        for each in found:  # which grows
            if "%" in each:
                from urllib.parse import unquote

                if (decoded := os.path.normpath(unquote(each))) not in found and len(found) < 8:
                    found.append(decoded)
        return found

    @staticmethod
    def denial(reason: str) -> Answer:
        return {"decision": "deny", "reason": f"treeward: {reason}"}

    def shown(self, message: str) -> Answer:
        return {"decision": "deny", "reason": message}


def _arguments() -> list[str]:
    return [word.partition("=")[0] for word in table.arguments(events.ancestor_agent())]
