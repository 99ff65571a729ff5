"""What Codex's events and saved conversations say about its task."""

import json
import time

from treeward.agents import codex, states
from treeward.agents.hooks import events
from treeward.pool import locate
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from treeward.process.identity import Identity

_SIBLINGS = 1.0  # seconds within which the calls of one reply are all checked


def report(event: events.Event, slot: str, pid: int) -> bool:
    """Returns whether the session has come from another slot."""
    if event.fields.get("transcript_path", "") is None:
        return False  # a thread that is never saved, such as the one that makes up a title
    session, subagent = event.string("session_id"), event.optional("agent_id")
    reporter = states.Reporter(slot, codex.HOST, session, pid, subagent)
    last = reporter.last
    if event.name in ("SessionStart", "UserPromptSubmit", "SubagentStart"):
        if event.optional("source") == "compact" or (event.name == "SubagentStart" and not subagent):
            return False
        # Codex announces a session only at its first prompt, so it is not idle then.
        shared, moved = codex.is_daemon(pid), reporter.has_moved()
        saved = {"session": session, "transcript": event.optional("transcript_path")}
        terminals = _terminals(slot) if shared else []
        prompt = event.optional("prompt")
        reporter.arrive(WORKING, event.cwd, prompt=prompt, shared=shared, terminals=terminals, **saved)
        return moved
    asks = (event.name, event.optional("tool_name")) == ("PreToolUse", "request_user_input")
    if event.name == "PermissionRequest" or asks:
        from treeward.agents.hooks import questions

        reporter.update(WAITING, question=_call(event), message=questions.asked(event))
    elif event.name == "PreToolUse":
        if last and last.state == WAITING and time.time() - last.time > _SIBLINGS:
            reporter.update(WORKING)
    elif event.name == "PostToolUse":
        # Calls run side by side, so one may end while another's dialog is open.
        if last and last.state == WAITING and last.question == _call(event):
            reporter.update(WORKING)
    elif event.name in ("Stop", "Interrupt", "SubagentStop") and subagent:
        reporter.update(STOPPED)
    elif event.name == "Stop":
        reporter.update(IDLE, message=event.optional("last_assistant_message"))
    elif event.name == "Interrupt":
        reporter.update(IDLE, cancelled=True)
        reporter.stop_subagents()
    elif event.name == "SessionEnd":
        reporter.update(STOPPED)
        reporter.stop_subagents()
    return False


def _call(event: events.Event) -> int:
    """A request for permission has no call id. A checksum tells calls apart, and keeps no secret."""
    from zlib import crc32

    given = event.fields.get("tool_input")
    command = given.get("command") if isinstance(given, dict) else None
    return crc32(ascii((event.optional("tool_name"), command)).encode())


def _terminals(slot: str) -> "list[Identity]":
    from treeward.agents.codex import terminals

    return terminals.within(locate.checkout_of(slot) or slot)


def newest_conversation(directory: str) -> str:
    every = states.newest_first(f"{codex.directory()}/sessions", "*/*/*/*.jsonl")
    return next((path for path in every if _directory_of(path) == directory), "")


def _directory_of(transcript: str) -> object:
    with open(transcript, "rb") as file:
        try:
            return json.loads(file.readline())["payload"]["cwd"]
        except (ValueError, LookupError, TypeError):
            return None
