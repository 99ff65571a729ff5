"""Codex's events and tools. Imports that a check does not need are deferred."""

import os

from treeward.agents import codex
from treeward.agents.hooks import translated
from treeward.agents.hooks.translated import Answer
from treeward.guard.question import Use
from treeward.pool import locate
from treeward.process import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.agents.codex.terminals import Planner

# These say only what the agent is doing.
TURN_EVENTS = ("PermissionRequest", "PostToolUse", "Stop", "Interrupt", "SubagentStart", "SubagentStop")


class Event(translated.Event):
    host = codex.HOST
    shells = dict.fromkeys(("Bash",), "")

    _moved = False  # the session has come from another slot
    _planner: "Planner | None" = None  # another session here that may only read

    def respond(self, command: str) -> Answer:
        if self.name in TURN_EVENTS:
            return None
        if self.name not in ("SessionStart", "UserPromptSubmit"):
            return super().respond(command)
        if self.name == "SessionStart":
            self._planner = self._find_planner()
        if self._moved:
            self.keeper.end()  # the next keeper takes up the saved state in the new slot
        return self.tell(None)

    def _find_planner(self) -> "Planner | None":
        from treeward.agents.codex import terminals

        source, pid = self.optional("source"), self.agent_pid()
        if source == "compact" or self.fields.get("transcript_path", "") is None:
            return None  # the same session, or a thread that the user never sees
        try:
            found = terminals.arrive(self.string("session_id"), self.cwd, pid, is_daemon=codex.is_daemon(pid))
        except OSError:
            return None  # the keeper says so if the guard's directory cannot be written
        return found if source in ("startup", "clear") else None

    def is_replaced(self) -> bool:
        return False  # Codex does not say, so `terminals` finds that out

    @classmethod
    def is_under_daemon(cls) -> bool:
        return codex.is_daemon(cls.agent_pid())

    def is_from_the_models_shell(self) -> bool:
        return False

    def typed(self) -> str:
        return ""

    def can_type(self) -> bool:
        return False

    def check(self, tool: str) -> None:
        if self.fields.get("tool_target_is_remote") is True:
            return  # its paths are on another machine
        if tool == "apply_patch":
            from treeward.agents.hooks import patches

            self.keeper.check(self.caller(), Use(edits=patches.targets(self.argument("command"), self.cwd)))
            return
        if tool in self.shells and os.environ.get("TREEWARD_LEASE_ID") and self.is_under_daemon():
            self._require_own_environment()
        super().check(tool)

    def _require_own_environment(self) -> None:
        """A reader does no harm with another task's variables."""
        from treeward.agents.codex import daemon
        from treeward.guard import shell

        if shell.classify(self.argument("command"), self.cwd).effect != shell.READS:
            daemon.require_own_environment(os.getcwd())  # the hook runs in the session's directory

    def check_other(self, tool: str, given: object) -> None:
        self.keeper.check_tool(self.caller(), tool, given, built_in=not tool.startswith("mcp__"))

    def told(self, note: str, warning: str) -> Answer:
        if not warning and self._planner and not self._planner.is_replaced:
            warning = (
                "treeward: this session may write, though another here is in plan mode. If you typed /new in "
                f"that one, go back to plan with: treeward guard plan --session {self.keeper.session_id}"
            )
        return super().told(note, warning)

    def opening(self) -> dict[str, object]:
        follows = self._planner.session if self._planner and self._planner.is_replaced else ""
        return {**super().opening(), "follows": follows}

    def own_files(self) -> list[str]:
        return [f"{translated.below(codex.directory(), 'memories')}/*"]

    def is_sandboxed(self) -> bool:
        return codex.is_sandboxed(table.arguments(self.agent_pid()))

    def slot(self) -> str:
        # A call's `cwd` is its own. The hook runs in the session's.
        sessions = locate.slot_directory(".") if "tool_name" in self.fields else ""
        return sessions or super().slot()

    def report_in(self, slot: str) -> None:
        from treeward.agents.codex import turns

        self._moved = turns.report(self, slot, self.agent_pid())
