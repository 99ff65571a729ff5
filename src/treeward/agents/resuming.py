"""The command line that takes up a task's conversation again."""

import os
import re

from treeward.agents import registry
from treeward.tasks.task import Conversation


def arguments(conversation: Conversation) -> list[str]:
    """What to give the host's program. [] if the task has no conversation to take up."""
    host = registry.HOSTS[conversation.host]
    # Any program in the slot can write what was stored, so it must not be able to become an option.
    known = re.fullmatch(r"\w[\w.-]{0,127}", conversation.session, re.ASCII)
    words = host.resume
    # The old directory may be another task's by now.
    if conversation.moved and host.resume_moved and host.load("turns").goes_back(conversation.transcript):
        words = host.resume_moved
    if known and (conversation.transcript.startswith("/") or "{transcript}" not in words):
        if conversation.moved and host.brought:
            host.load("turns").bring(conversation.session, conversation.directory)
        values = {
            "{session}": conversation.session,
            "{transcript}": conversation.transcript,
            "{directory}": conversation.directory,
        }
        return [values.get(word, word) for word in words]
    if conversation.continues and host.resume_last and not _newest_is_an_earlier_tasks(host, conversation):
        return list(host.resume_last)
    return []


def passed_on(host: str, words: list[str]) -> list[str]:
    """The user's further arguments. One word alone is a prompt, which some hosts need a flag for."""
    is_prompt = len(words) == 1 and not words[0].startswith("-")
    return [*registry.HOSTS[host].prompt_flag, *words] if is_prompt else words


def _newest_is_an_earlier_tasks(host: registry.HostSpec, conversation: Conversation) -> bool:
    """Slots are reused, and the task's own agent may have been closed before its first prompt."""
    try:
        newest = host.load("turns").newest_conversation(conversation.directory)
        return bool(newest) and os.path.getmtime(newest) < conversation.since
    except OSError:
        return True
