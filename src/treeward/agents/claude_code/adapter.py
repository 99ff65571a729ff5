"""Claude Code's events and tools. Imports that a check does not need are deferred."""

import os

from treeward.agents import claude_code
from treeward.agents.hooks import events, translated
from treeward.agents.hooks.translated import PREFIX, Answer
from treeward.guard.keeper import client
from treeward.guard.question import Caller, Use

# With these, the model can submit a prompt as if the user had typed it, now or later.
_PROMPTERS = ("CronCreate", "ScheduleWakeup", "SendMessage", "SlashCommand")
# These start subagents, whose calls do not show the session's mode. So the keeper is told it first.
_DELEGATORS = ("Agent", "Task", "Skill", "Workflow")
_MOVERS = ("EnterWorktree", "ExitWorktree")
# These write no file of the user's, so no hook is started for them. Every other tool reaches it.
_UNCHECKED = (
    *("Read", "Glob", "Grep", "LSP", "WebFetch", "WebSearch", "ToolSearch", "TodoWrite", "AskUserQuestion"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "ListAgents", "Projects"),
    *("EnterPlanMode", "ExitPlanMode", "CronDelete", "CronList", "ReportFindings", "StructuredOutput"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool"),
)
MATCHER = f"^(?!(?:{'|'.join(_UNCHECKED)})$).*"  # Copilot loads it too, and matches the whole name
# These say only what the agent is doing.
TURN_EVENTS = (
    *("PermissionRequest", "PostToolBatch", "Notification"),
    *("Stop", "StopFailure", "SubagentStart", "SubagentStop"),
)


class Event(translated.Event):
    host = claude_code.HOST
    editors = dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), ("file_path",))
    editors["NotebookEdit"] = ("notebook_path",)
    shells = dict.fromkeys(("Bash", "Monitor"), "")
    opaque = ("PowerShell",)
    harmless = (*_PROMPTERS, *_DELEGATORS)

    def __init__(self, fields: dict[str, object]) -> None:
        super().__init__(fields)
        self._in_plan = fields.get("permission_mode") == "plan"
        # A subagent has a permission mode of its own, which does not apply to the session.
        if "permission_mode" in fields and not self.from_subagent:
            self.host_plan = self._in_plan

    def answer(self) -> Answer:
        if self.name == "PreToolUse" and self.string("tool_name") in _UNCHECKED:
            return None
        return super().answer()

    def respond(self, command: str) -> Answer:
        if self.name in TURN_EVENTS:
            return None
        if self.name == "WorktreeCreate":
            return self._create_worktree()
        if self.name == "WorktreeRemove":
            from treeward.agents.claude_code import worktrees

            worktrees.remove(self, self.keeper.address, self.agent_pid())
            return None
        if self.name == "UserPromptSubmit" and self.from_subagent:
            if self.typed():
                return self.shown("treeward: a subagent cannot run these commands")
            return self.tell(None)
        return super().respond(command)

    def begin(self) -> Answer:
        if self.optional("source") in ("clear", "resume", "fork"):
            # The process has a new session, and SessionEnd may not have had time to end the old one.
            for earlier in self.keeper.siblings():
                earlier.end(replaced=True)
        self._watch_for_leaks(self.cwd)
        if self.is_under_daemon():
            from treeward.agents.claude_code import daemon

            daemon.correct_shell(self.cwd)
        return self.tell(None)

    def _create_worktree(self) -> str:
        from treeward.agents.claude_code import worktrees

        path = worktrees.create(self, self.agent_pid())
        under_way = os.path.isfile(self.optional("transcript_path"))
        if under_way or worktrees.is_for_subagent(self):
            self._watch_for_leaks(path)
        # A session that is under way moves there with no further announcement.
        if under_way and not worktrees.is_for_subagent(self):
            self.fields["cwd"] = path
            super().report()
        return path

    def _watch_for_leaks(self, place: str) -> None:
        from treeward import files
        from treeward.pool import locate

        slot = locate.slot_directory(place)
        # A look at the record's bytes spares other sessions the imports.
        if slot and f'"{self.host}:'.encode() in (files.read_bytes(f"{slot}/{locate.RECORD}") or b""):
            from treeward.agents.claude_code import leaks

            began, resumed = self.name == "SessionStart", self.optional("source") == "resume"
            leaks.watch(place, self.string("session_id"), self.agent_pid(), began=began, resumed=resumed)

    @staticmethod
    def agent_pid() -> int:
        given = os.environ.get("CLAUDE_PID", "")
        return (int(given) if given.isdecimal() else 0) or events.ancestor_agent()

    @classmethod
    def is_under_daemon(cls) -> bool:
        from treeward.process import table

        parents = table.lineage(cls.agent_pid())[1:2]
        return any("--bg-pty-host" in table.arguments(parent.pid) for parent in parents)

    def is_from_the_models_shell(self) -> bool:
        # Hooks get the session's id too, but for them this variable ends in _harness.
        return super().is_from_the_models_shell() and os.environ.get("AI_AGENT", "").endswith("_agent")

    def caller(self) -> Caller:
        caller = super().caller()
        caller.subagent = self.from_subagent  # its `cd` lasts for one command only
        caller.planning = self.from_subagent and self._in_plan
        return caller

    def check(self, tool: str) -> None:
        if tool in _PROMPTERS or self._edits_the_schedule(tool):
            self._refuse_forged_command(tool)
        if tool in _MOVERS:
            given = self.fields["tool_input"]
            if given.get("action") == "remove" or (tool == "EnterWorktree" and not given.get("path")):
                self.keeper.check(self.caller(), Use(changes_worktrees=True))
        elif tool != "Monitor" or "command" in self.fields["tool_input"]:  # it can watch other things too
            super().check(tool)

    def _edits_the_schedule(self, tool: str) -> bool:
        paths = map(self.argument, self.editors.get(tool, ()))
        return any(os.path.basename(path) == "scheduled_tasks.json" for path in paths)

    def _refuse_forged_command(self, tool: str) -> None:
        """A scheduled prompt reaches the prompt's hook exactly as a typed one does, so it is stopped here."""
        for value in self.fields["tool_input"].values():
            before, found, _ = str(value).partition(PREFIX)
            # A message may mention a command after some words. The host might trim any other prefix.
            if found and not (tool == "SendMessage" and any(map(str.isalpha, before))):
                refusal = f"only the user can run a {PREFIX} command; it cannot be sent or scheduled"
                raise client.Refused(refusal)

    def check_other(self, tool: str, given: object) -> None:
        # An MCP server serves the whole session, from the directory in which that began.
        built_in = not tool.startswith("mcp__")
        base = "" if built_in else os.environ.get("CLAUDE_PROJECT_DIR", "")
        self.keeper.check_tool(self.caller(), tool, given, base=base, built_in=built_in)

    def targets(self, path: str) -> list[str]:
        return [os.path.normpath(os.path.expanduser(path) if path.startswith("~/") else path)]

    def own_files(self) -> list[str]:
        from treeward.agents.claude_code import settings

        return settings.for_guard(self._project()).own_files

    def is_sandboxed(self) -> bool:
        from treeward.agents.claude_code import settings

        return settings.for_guard(self._project()).sandboxed

    def _project(self) -> str:
        return os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd

    def report(self) -> None:
        if self.name not in ("PreToolUse", "WorktreeCreate", "WorktreeRemove"):
            super().report()

    def report_in(self, slot: str) -> None:
        from treeward.agents.claude_code import turns

        turns.report(self, slot, self.agent_pid())
