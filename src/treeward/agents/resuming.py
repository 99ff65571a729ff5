"""The command line that takes up a task's conversation again."""

import glob
import json
import os
import re

from treeward.agents import registry
from treeward.agents.claude_code import adapter as claude_code
from treeward.agents.codex import adapter as codex
from treeward.tasks.task import Conversation


def arguments(conversation: Conversation) -> list[str]:
    """What to give the host's program. [] if the task has no conversation to take up."""
    host = registry.HOSTS[conversation.host]
    # Any program in the slot can write what was stored, so it must not be able to become an option.
    known = re.fullmatch(r"\w[\w.-]{0,127}", conversation.session, re.ASCII)
    if known and (conversation.transcript.startswith("/") or "{transcript}" not in host.resume):
        words = (conversation.moved and _goes_back(conversation) and host.resume_moved) or host.resume
        values = {
            "{session}": conversation.session,
            "{transcript}": conversation.transcript,
            "{directory}": conversation.directory,
        }
        return [*(values.get(word, word) for word in words), *(() if conversation.shared else host.alone)]
    if conversation.continues and not _newest_is_an_earlier_tasks(conversation):
        return list(host.resume_last)
    return []


def _goes_back(conversation: Conversation) -> bool:
    """Whether the host would take the conversation up in its old directory, which may be another task's."""
    if conversation.host != claude_code.HOST:
        return True
    try:  # only if Claude Code asked for that worktree itself
        with open(conversation.transcript, "rb") as file:
            return any(b'"type":"worktree-state"' in line for line in file)
    except OSError:
        return False


def _newest_is_an_earlier_tasks(conversation: Conversation) -> bool:
    """Slots are reused, and the task's own agent may have been closed before its first prompt."""
    directory = conversation.directory
    try:
        if conversation.host == "codex":
            every = _newest_first(f"{codex.directory()}/sessions", "*/*/*/*.jsonl")
            newest = next((path for path in every if _codex_directory(path) == directory), "")
        else:
            newest = next(iter(_newest_first(_store(conversation.host, directory), "*.jsonl")), "")
        return bool(newest) and os.path.getmtime(newest) < conversation.since
    except OSError:
        return True


def _store(host: str, directory: str) -> str:
    if host == claude_code.HOST:
        return f"{claude_code.directory()}/projects/{re.sub('[^A-Za-z0-9]', '-', directory)}"
    home = os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
    return f"{home}/sessions/--{re.sub('[/:]', '-', directory[1:])}--"


def _newest_first(store: str, pattern: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(store)}/{pattern}"), key=os.path.getmtime, reverse=True)


def _codex_directory(transcript: str) -> object:
    with open(transcript, "rb") as file:
        try:
            return json.loads(file.readline())["payload"]["cwd"]
        except (ValueError, LookupError, TypeError):
            return None
