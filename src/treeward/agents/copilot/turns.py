"""What Copilot CLI keeps in files, and leaves out of its events."""

import re
import time

from treeward.pool import unreported

_LAG = 0.5  # seconds for which the transcript may be behind


def last_answer(transcript: str) -> str:
    deadline = time.monotonic() + _LAG
    while True:
        try:
            entries = [each for each in unreported.last_entries(transcript) if "agentId" not in each]
        except OSError:
            entries = []
        turns = [each for each in entries if re.match(r"user\.|assistant\.(turn|message$)", each["type"])]
        match turns[-2:]:
            case [
                {"type": "assistant.message", "data": {"content": str(answer), "toolRequests": []}},
                {"type": "assistant.turn_end"},
            ]:
                return answer
        if time.monotonic() > deadline:
            return ""
        time.sleep(0.01)
