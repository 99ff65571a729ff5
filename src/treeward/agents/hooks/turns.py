"""What a host's events say about its task, if they need no special care."""

from treeward.agents import states
from treeward.agents.hooks import events
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING


def report(
    event: events.Event, slot: str, host: str, pid: int, *, asks: bool, shared: bool, cancel_mark: str
) -> None:
    """`asks` says that the event begins a tool that waits for the user. `Activity` explains the others."""
    session, subagent = event.string("session_id"), event.optional("agent_id")
    saved = {"transcript": event.optional("transcript_path"), "cancel_mark": cancel_mark}
    if subagent and event.name in ("UserPromptSubmit", "Stop"):
        worker = states.Reporter(slot, host, session, pid, subagent)
        if event.name == "Stop":
            worker.update(STOPPED)
        else:
            worker.arrive(WORKING, event.cwd, **saved)
        return
    reporter = states.Reporter(slot, host, session, pid)
    state = reporter.last and reporter.last.state
    if event.name == "SessionStart":
        reporter.arrive(IDLE, event.cwd, shared=shared)
    elif event.name == "UserPromptSubmit":
        if reporter.last and reporter.last.was_cancelled():
            reporter.stop_subagents()
        reporter.arrive(WORKING, event.cwd, shared=shared, session=session, **saved)
    elif event.name == "Stop":
        reporter.update(IDLE)
    elif event.name == "SessionEnd":
        reporter.update(STOPPED)
        reporter.stop_subagents()
    elif event.name == "PermissionRequest" or asks:
        reporter.update(WAITING)
    else:
        answered = event.name == "PostToolUse" and state == WAITING
        unprompted = event.name == "PreToolUse" and state == IDLE and not subagent
        if answered or unprompted:
            reporter.update(WORKING)
