"""What Claude Code's events and saved conversations say about its task."""

import re

from treeward.agents import claude_code, states
from treeward.agents.hooks import events
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING

_STATES = {
    "PostToolBatch": WORKING,
    "Stop": IDLE,
    "SubagentStop": STOPPED,
    "SessionEnd": STOPPED,
}


def report(event: events.Event, slot: str, pid: int) -> None:
    session, subagent = event.string("session_id"), event.optional("agent_id")
    reporter = states.Reporter(slot, claude_code.HOST, session, pid, subagent)
    # No hook tells of Esc or of an approval, but this file does.
    status = {"status_file": f"{claude_code.directory()}/sessions/{pid}.json"}
    saved = {"session": session, "transcript": event.optional("transcript_path")}
    source, answer = event.optional("source"), event.optional("last_assistant_message")
    if event.name == "SubagentStart" and subagent:
        reporter.arrive(WORKING, event.cwd, **status)
    elif event.name == "SessionStart" and source != "compact" and not subagent:
        # A new session has no conversation to resume until its first prompt.
        reporter.arrive(IDLE, event.cwd, **status, **(saved if source in ("resume", "fork") else {}))
    elif event.name in ("UserPromptSubmit", "WorktreeCreate") and not subagent:
        reporter.arrive(WORKING, event.cwd, prompt=_unwrapped(event.optional("prompt")), **status, **saved)
    elif event.name == "Notification" and event.optional("notification_type") == "idle_prompt":
        if reporter.last and reporter.last.state != IDLE and not reporter.last.paused:
            reporter.update(IDLE, cancelled=True)  # any other end has a hook of its own
    elif event.name == "PermissionRequest":  # for its questions too
        from treeward.agents.hooks import questions

        reporter.update(WAITING, message=questions.asked(event))
    elif event.name == "StopFailure":
        reporter.update(IDLE, message=answer or event.optional("error"), failed=True)
    elif event.name == "Stop" and not subagent:
        awaited = _awaited(event)
        state = WORKING if awaited.get("paused") else IDLE
        reporter.update(state, transcript=saved["transcript"], message=answer, **awaited)
    elif event.name in _STATES and (subagent or event.name != "SubagentStop"):
        reporter.update(_STATES[event.name])
    if event.name == "SessionEnd":
        reporter.stop_subagents()


def _unwrapped(prompt: str) -> str:
    return re.sub(r'</?pasted_content id="\w+">', "", prompt)


def _awaited(event: events.Event) -> dict[str, object]:
    if not (tasks := event.fields.get("background_tasks")):
        return {}
    from treeward.agents.claude_code import background_work

    return background_work.details(tasks)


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
