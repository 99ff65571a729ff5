"""Turns Claude Code's hook events into guard calls. Imports that a check does not need are deferred."""

import os

from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.guard.keeper import client

HOST = "claude-code"
PREFIX = "/treeward:"
Event, denial = events.Event, events.denial

_EDITORS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
_SHELLS = ("Bash", "Monitor", "PowerShell")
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


def answer(event: events.Event) -> dict[str, object] | str | None:
    if event.name == "PreToolUse" and event.string("tool_name") in _UNCHECKED:
        return None
    _refuse_own_shell(event)
    typed = event.name == "UserPromptSubmit" and event.string("prompt").lstrip().startswith(PREFIX)
    if not (typed or event.name in ("PreToolUse", "WorktreeCreate", "WorktreeRemove")):
        _report(event, event.optional("cwd"))
    if event.name in TURN_EVENTS:
        return None
    pid = _agent()
    link = events.Link(event, HOST, pid, lambda: _opening(event))
    link.subagent = "agent_id" in event.fields  # its `cd` lasts for one command only
    in_plan = event.fields.get("permission_mode") == "plan"
    # A subagent has a permission mode of its own, which does not apply to the session.
    host_plan = None if "agent_id" in event.fields or "permission_mode" not in event.fields else in_plan
    if event.name == "PreToolUse":
        _check(event, link, host_plan, in_plan and host_plan is None)
    elif typed:
        return {"decision": "block", "reason": _answer_typed(event, link, host_plan)}
    elif event.name == "UserPromptSubmit":
        return link.tell(host_plan)
    elif event.name == "SessionStart":
        if event.fields.get("source") in ("clear", "resume", "fork"):
            _end_predecessors(link)
        _watch_for_leaks(event, event.cwd, pid)
        if _is_in_background():
            from treeward.agents.claude_code import daemon

            daemon.correct_shell(event.cwd)
        return link.tell()
    elif event.name == "SessionEnd":
        link.end(replaced=event.optional("reason") in ("clear", "resume"))
    elif event.name in ("WorktreeCreate", "WorktreeRemove"):
        from treeward.agents.claude_code import worktrees

        if event.name == "WorktreeCreate":
            path = worktrees.create(event, pid)
            under_way = os.path.isfile(event.optional("transcript_path"))
            if under_way or worktrees.is_for_subagent(event):
                _watch_for_leaks(event, path, pid)
            # A session that is under way moves there with no further announcement.
            if under_way and not worktrees.is_for_subagent(event):
                event.fields["cwd"] = path
                _report(event, path)
            return path
        worktrees.remove(event, link.address, pid)
    return None


def _answer_typed(event: events.Event, link: events.Link, host_plan: bool | None) -> str:
    """A mode command is answered here, so the model never sees it."""
    from treeward.agents import commands

    if "agent_id" in event.fields:
        return "treeward: a subagent cannot run these commands"
    return commands.answer_typed(PREFIX, event.string("prompt"), link, event.cwd, host_plan)


def _watch_for_leaks(event: events.Event, place: str, pid: int) -> None:
    from treeward import files
    from treeward.pool import locate

    slot = locate.slot_directory(place)
    # A look at the record's bytes spares other sessions the imports.
    if slot and f'"{HOST}:'.encode() in (files.read_bytes(f"{slot}/{locate.RECORD}") or b""):
        from treeward.agents.claude_code import leaks

        resumed = event.optional("source") == "resume"
        leaks.watch(
            place, event.string("session_id"), pid, began=event.name == "SessionStart", resumed=resumed
        )


def _report(event: events.Event, place: str) -> None:
    """Never fails, since the agent can work without it."""
    try:
        from treeward.pool import locate

        if slot := locate.slot_directory(place):
            from treeward.agents.claude_code import turns

            turns.report(event, slot, HOST, _agent(), directory())
    except Exception:
        return


def _check(event: events.Event, link: events.Link, host_plan: bool | None, planning: bool) -> None:
    tool = event.string("tool_name")
    if tool in _EDITORS:
        path = event.argument(_EDITORS[tool])
        if os.path.basename(path) == "scheduled_tasks.json":
            _refuse_forged_command(event)
        path = os.path.expanduser(path) if path.startswith("~/") else path
        link.check_writes([path and os.path.normpath(path)], event.cwd, host_plan, planning)
    elif tool in _PROMPTERS:
        _refuse_forged_command(event)
        link.try_follow(host_plan)
    elif tool in _DELEGATORS:
        link.try_follow(host_plan)
    elif tool in _MOVERS:
        given = event.fields["tool_input"]
        if given.get("action") == "remove" or (tool == "EnterWorktree" and not given.get("path")):
            link.check_worktree_change(host_plan, planning)
    elif tool == "PowerShell":
        from treeward.guard import shell

        found = shell.Classification(shell.UNKNOWN, "PowerShell", "only POSIX shell commands can be judged")
        link.check_shell(found, event.cwd, host_plan, planning)
    elif tool not in _SHELLS:
        # An MCP server serves the whole session, from the directory in which that began.
        built_in, given = not tool.startswith("mcp__"), event.fields.get("tool_input")
        base = "" if built_in else os.environ.get("CLAUDE_PROJECT_DIR", "")
        link.check_tool(tool, given, event.cwd, host_plan, planning, base=base, built_in=built_in)
    elif tool == "Bash" or "command" in event.fields["tool_input"]:  # Monitor can watch other things too
        link.check_command(event.argument("command"), host_plan, planning)


def _refuse_forged_command(event: events.Event) -> None:
    """A scheduled prompt reaches the prompt hook exactly as a typed one does, so it must be stopped here."""
    for value in event.fields["tool_input"].values():
        before, found, _ = str(value).partition(PREFIX)
        # A message may mention a command after some words. The host might trim any other prefix.
        if found and not (event.string("tool_name") == "SendMessage" and any(map(str.isalpha, before))):
            raise client.Refused(f"only the user can run a {PREFIX} command; it cannot be sent or scheduled")


def _refuse_own_shell(event: events.Event) -> None:
    same = os.environ.get("CLAUDE_CODE_SESSION_ID") == event.string("session_id")
    if same and os.environ.get("AI_AGENT", "").endswith("_agent"):  # for a hook it ends in _harness
        raise TreewardError("only Claude Code may send its hook events, and this came from the model's shell")


def _end_predecessors(link: events.Link) -> None:
    """After /clear the process has a new session, and SessionEnd may not have had time to end the old one."""
    for keeper in client.keepers():
        if keeper.agent_pid == link.agent_pid and keeper.host == HOST and keeper.address != link.address:
            keeper.end(replaced=True)


def switched_off() -> bool:
    return events.switched_off() and not _is_in_background()


def _agent() -> int:
    given = os.environ.get("CLAUDE_PID", "")
    return (int(given) if given.isdecimal() else 0) or events.ancestor_agent()


def _is_in_background() -> bool:
    """Whether Claude Code's daemon started this session, and not a terminal."""
    from treeward.process import table

    return any("--bg-pty-host" in table.arguments(process.pid) for process in table.lineage(_agent())[1:2])


def directory() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def _opening(event: events.Event) -> dict[str, object]:
    from treeward import text
    from treeward.agents.claude_code import settings

    host = {
        "name": "Claude Code",
        "implement": f"{PREFIX}implement",
        "grant": f"treeward guard grant --session {text.command(event.string('session_id'))}",
        **settings.for_guard(directory(), os.environ.get("CLAUDE_PROJECT_DIR") or event.cwd),
    }
    return {"host": host, "unset": events.borrowed_variables() if _is_in_background() else []}
