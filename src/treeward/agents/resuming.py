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


def environment(conversation: Conversation) -> dict[str, str | None]:
    """The variables by which the host finds that conversation, as they were then. None means unset."""
    stored, host = conversation.variables, registry.HOSTS.get(conversation.host)
    names = host.homes if host else ()
    return {name: stored[name] or None for name in names if isinstance(stored.get(name), str)}


def _newest_is_an_earlier_tasks(host: registry.HostSpec, conversation: Conversation) -> bool:
    """Slots are reused, and the task's own agent may have been closed before its first prompt."""
    try:
        newest = host.load("turns").newest_conversation(conversation.directory)
        return bool(newest) and os.path.getmtime(newest) < conversation.since
    except OSError:
        return True
