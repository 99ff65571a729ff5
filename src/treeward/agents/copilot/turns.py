"""What Copilot CLI keeps in files, and leaves out of its events."""

import os
import re
import time

from treeward import files
from treeward.pool import unreported

_LAG = 2.0  # seconds for which the transcript may be behind


def last_answer(transcript: str, ended: str) -> str:
    """`ended` is the time of the turn's end, as Copilot writes it."""
    deadline = time.monotonic() + _LAG
    while os.path.isfile(transcript) and time.monotonic() < deadline:
        entries = [each for each in unreported.last_entries(transcript) if "agentId" not in each]
        if any(each["timestamp"] >= ended for each in entries):
            said = [each for each in entries if each["type"] in ("user.message", "assistant.message")]
            return str(said[-1]["data"]["content"]) if said and said[-1]["type"] != "user.message" else ""
        time.sleep(0.01)
    return ""


def unfolded(prompt: str, transcript: str) -> str:
    """Copilot saves a long paste beside the transcript, and gives the model only the file's name."""
    folder = re.escape(os.path.dirname(transcript))
    return re.sub(
        rf'<pasted_content file="({folder}/files/[\w.-]+)"[^>]*/>',
        lambda found: files.read_if_plain(found[1]).decode(errors="replace"),
        prompt,
    )
