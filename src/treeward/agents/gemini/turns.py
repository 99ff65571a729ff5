"""Where Gemini CLI keeps its conversations."""

import os

from treeward import files
from treeward.agents import gemini, states


def newest_conversation(directory: str) -> str:
    every = states.newest_first(f"{gemini.directory()}/tmp", "*/chats/session-*.json*")
    roots = ((path, files.read_bytes(f"{os.path.dirname(path)}/../.project_root")) for path in every)
    return next((path for path, root in roots if os.fsdecode(root or b"").strip() == directory), "")


def goes_back(transcript: str) -> bool:
    """Gemini finds a conversation by its id only in the directory where it was held."""
    return True
