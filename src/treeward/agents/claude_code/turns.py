"""What Claude Code's events and saved conversations say about its task."""

import re

from treeward.agents import claude_code, states
from treeward.agents.hooks import events
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING

_STATES = {
    "PermissionRequest": WAITING,  # for its questions too
    "PostToolBatch": WORKING,
    "Stop": IDLE,
    "StopFailure": IDLE,
    "SubagentStop": STOPPED,
    "SessionEnd": STOPPED,
}


def report(event: events.Event, slot: str, pid: int) -> None:
    session, subagent = event.string("session_id"), event.optional("agent_id")
    reporter = states.Reporter(slot, claude_code.HOST, session, pid, subagent)
    # No hook tells of Esc or of an approval, but this file does.
    status = {"status_file": f"{claude_code.directory()}/sessions/{pid}.json"}
    saved = {"session": session, "transcript": event.optional("transcript_path")}
    source = event.optional("source")
    if event.name == "SubagentStart" and subagent:
        reporter.arrive(WORKING, event.cwd, **status)
    elif event.name == "SessionStart" and source != "compact" and not subagent:
        # A new session has no conversation to resume until its first prompt.
        reporter.arrive(IDLE, event.cwd, **status, **(saved if source in ("resume", "fork") else {}))
    elif event.name in ("UserPromptSubmit", "WorktreeCreate") and not subagent:
        reporter.arrive(WORKING, event.cwd, **status, **saved)
    elif event.name == "Notification" and event.optional("notification_type") == "idle_prompt":
        reporter.update(IDLE)
    elif event.name == "Stop" and not subagent:
        reporter.update(WORKING if _awaits_subagents(event) else IDLE, transcript=saved["transcript"])
    elif event.name in _STATES and (subagent or event.name != "SubagentStop"):
        reporter.update(_STATES[event.name])
    if event.name == "SessionEnd":
        reporter.stop_subagents()


def _awaits_subagents(event: events.Event) -> bool:
    """Each one's end starts another turn. A server in the background may never end, so it does not count."""
    tasks = event.fields.get("background_tasks") or []
    return any((task.get("type"), task.get("status")) == ("subagent", "running") for task in tasks)


def newest_conversation(directory: str) -> str:
    store = f"{claude_code.directory()}/projects/{re.sub('[^A-Za-z0-9]', '-', directory)}"
    return next(iter(states.newest_first(store, "*.jsonl")), "")


def goes_back(transcript: str) -> bool:
    """Claude Code takes a conversation up in its old directory only if it asked for that worktree itself."""
    try:
        with open(transcript, "rb") as file:
            return any(b'"type":"worktree-state"' in line for line in file)
    except OSError:
        return False
