"""Turns Codex's hook events into guard calls. Imports that a check does not need are deferred."""

import os

from treeward.agents.hooks import events, patches
from treeward.pool import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.agents.codex.terminals import Planner

HOST = "codex"
Event, denial = events.Event, events.denial
# These say only what the agent is doing.
TURN_EVENTS = ("PermissionRequest", "PostToolUse", "Stop", "Interrupt", "SubagentStart", "SubagentStop")
_NO_SANDBOX = ("danger-full-access", "--dangerously-bypass-approvals", "--yolo")


def answer(event: events.Event) -> dict[str, object] | None:
    moved = _report(event)
    if event.name in TURN_EVENTS:
        return None
    pid = events.ancestor_agent()
    planner = _planner(event, pid) if event.name == "SessionStart" else None
    follows = planner.session if planner and planner.is_replaced else ""
    link = events.Link(event, HOST, pid, lambda: {**_opening(event, pid), "follows": follows})
    if event.name == "PreToolUse":
        _check(event, link, pid)
    elif event.name in ("SessionStart", "UserPromptSubmit"):
        if moved:
            link.end()  # the next keeper takes up the saved state in the new slot
        told = link.tell()
        if told and planner and not follows:
            told.setdefault(
                "systemMessage",
                "treeward: this session may write, though another here is in plan mode. If you typed /new in "
                f"that one, go back to plan with: treeward guard plan --session {link.session_id}",
            )
        return told
    elif event.name == "SessionEnd":
        link.end()
    return None


def _planner(event: events.Event, pid: int) -> "Planner | None":
    from treeward.agents.codex import terminals

    source = event.optional("source")
    if source == "compact" or event.fields.get("transcript_path", "") is None:
        return None  # the same session, or a thread that the user never sees
    try:
        found = terminals.arrive(event.string("session_id"), event.cwd, pid, is_daemon=is_daemon(pid))
    except OSError:
        return None  # the keeper says so if the guard's directory cannot be written
    return found if source in ("startup", "clear") else None


def _report(event: events.Event) -> bool:
    """Returns whether the session has come from another slot. Never fails: the agent can work without it."""
    try:
        # A call's `cwd` is its own. The hook runs in the session's.
        slot = ("tool_name" in event.fields and locate.slot_directory(".")) or locate.slot_directory(
            event.cwd
        )
        if not slot:
            return False
        from treeward.agents.codex import turns

        return turns.report(event, slot, HOST, events.ancestor_agent(), is_daemon)
    except Exception:
        return False


def _check(event: events.Event, link: events.Link, pid: int) -> None:
    if event.fields.get("tool_target_is_remote") is True:
        return  # its paths are on another machine
    tool = event.string("tool_name")
    if tool == "Bash":
        if os.environ.get("TREEWARD_LEASE_ID") and is_daemon(pid):
            _require_own_environment(event)
        link.check_command(event.argument("command"))
    elif tool == "apply_patch":
        link.check_writes(patches.targets(event.argument("command"), event.cwd), event.cwd, None, False)
    else:
        link.check_tool(
            tool, event.fields.get("tool_input"), event.cwd, built_in=not tool.startswith("mcp__")
        )


def _require_own_environment(event: events.Event) -> None:
    """A reader does no harm with another task's variables."""
    from treeward.agents.codex import daemon
    from treeward.guard import shell

    if shell.classify(event.argument("command"), event.cwd).effect != shell.READS:
        daemon.require_own_environment(os.getcwd())  # the hook runs in the session's directory


def switched_off() -> bool:
    return events.switched_off() and not is_daemon(events.ancestor_agent())


def is_daemon(pid: int) -> bool:
    """Whether this Codex serves many terminals."""
    from treeward.process import table

    return "--managed-daemon" in table.arguments(pid)


def directory() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def is_sandboxed(command: list[str]) -> bool:
    """Whether the Codex that `command` starts will confine the model's commands, as it does by default."""
    from treeward import files

    config = files.read_bytes(f"{directory()}/config.toml") or b""
    return b'sandbox_mode = "danger-full-access"' not in config and not any(
        word.startswith(_NO_SANDBOX) or word.endswith(_NO_SANDBOX) for word in command
    )


def _opening(event: events.Event, pid: int) -> dict[str, object]:
    import glob

    from treeward import files, text
    from treeward.process import table

    session = f"--session {text.command(event.string('session_id'))}"
    host = {
        "name": "Codex",
        **{action: f"treeward guard {action} {session}" for action in ("implement", "grant")},
        "own_files": [f"{glob.escape(files.real_path(f'{directory()}/memories'))}/*"],
        "sandboxed": is_sandboxed(table.arguments(pid)),
    }
    return {"host": host, "unset": events.borrowed_variables() if is_daemon(pid) else []}
