"""What a host's events say about its task, if they need no special care."""

from treeward.agents import states
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.agents.hooks.translated import Event


def report(event: "Event", slot: str) -> None:
    host, pid, session, subagent = (
        event.host,
        event.agent_pid(),
        event.conversation(),
        event.optional("agent_id"),
    )
    transcript = event.optional("transcript_path")
    asks = event.name == "PreToolUse" and event.optional("tool_name") in event.questions
    if subagent and event.name in ("UserPromptSubmit", "Stop"):
        worker = states.Reporter(slot, host, session, pid, subagent)
        if event.name == "Stop":
            worker.update(STOPPED)
        else:
            worker.arrive(WORKING, event.cwd, transcript=transcript)
        return
    reporter = states.Reporter(slot, host, session, pid)
    state = reporter.last and reporter.last.state
    if event.name == "SessionStart":
        resumed = {"transcript": transcript} if event.optional("source") in ("resume", "fork") else {}
        reporter.arrive(IDLE, event.cwd, shared=event.shared, **resumed)
    elif event.name == "UserPromptSubmit":
        if reporter.has_ended_unreported():
            reporter.stop_subagents()
        saved = {"session": session, "transcript": transcript, "listens": event.listens()}
        reporter.arrive(WORKING, event.cwd, prompt=event.prompt(), shared=event.shared, **saved)
    elif event.name == "Stop":
        message, failed = event.last_words()
        reporter.update(IDLE, message=message, failed=failed, cancelled=event.fields.get("cancelled") is True)
    elif event.name == "SessionEnd":
        reporter.update(STOPPED)
        reporter.stop_subagents()
    elif event.name == "PermissionRequest" or asks:
        from treeward.agents.hooks import questions

        reporter.update(WAITING, message=questions.asked(event))
    else:
        answered = event.name == "PostToolUse" and state == WAITING
        unprompted = event.name == "PreToolUse" and state == IDLE and not subagent
        if answered or unprompted:
            reporter.update(WORKING)
