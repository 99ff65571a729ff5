"""What hosts fire no hook for, and so must be read from their own files: errors, cancels and approvals."""

import json
import os
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from treeward import files
from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING, Activity, Status

_HOSTS_WORDS = {"busy": WORKING, "waiting": WAITING, "idle": IDLE, "shell": IDLE}
_LAG = 0.5  # seconds by which a host's file may follow the hook for the same change
_HOOKS_LAG = 2.0  # and by which a hook may follow the file
_TAIL = 1 << 18

Entry = dict[str, Any]


def correct(seen: Activity, reported: Status) -> Status:
    """These files are undocumented, so whatever is odd in them leaves the report as it is."""
    try:
        if seen.paused and seen.state == WORKING:
            return Status(IDLE, seen.message) if _awaits_only_servers(seen) else _paused(seen, reported)
        if seen.status_file:
            return _by_status_file(seen, reported)
        judge = _BY_TRANSCRIPT.get(seen.host)
        return (judge and judge(seen)) or reported
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return reported


def last_entries(transcript: str) -> list[Entry]:
    """The end of a file that has a JSON object to a line, oldest first. A line that is cut is left out."""
    with open(transcript, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        lines = file.read().splitlines()[-40:]
    entries = []
    for line in lines:
        try:
            entries.append(json.loads(line))
        except (ValueError, RecursionError):
            continue
    return [each for each in entries if isinstance(each, dict) and "timestamp" in each]


def _since(seen: Activity, moment: float) -> list[Entry]:
    if os.path.getmtime(seen.transcript) < moment - 2:  # some filesystems round it
        return []
    return [each for each in last_entries(seen.transcript) if _time(each) > moment]


def _time(entry: Entry) -> float:
    return datetime.fromisoformat(entry["timestamp"]).timestamp() + 0.001  # it is rounded down


def _age(path: str) -> float:
    return abs(time.time() - os.path.getmtime(path))


def _await_file(seen: Activity) -> bool:
    """Pause, if the report is so new that a file may have yet to follow it."""
    if is_new := 0 <= time.time() - seen.time < _LAG:
        time.sleep(0.01)
    return is_new


def _codex(seen: Activity) -> Status | None:
    if seen.state in (WORKING, WAITING):
        for entry in reversed(_since(seen, seen.time)):
            event = entry.get("payload") or {}
            if event.get("type") == "task_started":
                break
            if event.get("type") == "task_complete" and event.get("error"):
                return Status(IDLE, str(event["error"]["message"]), failed=True)
    return None


def _gemini(seen: Activity) -> Status | None:
    if seen.state in (WORKING, WAITING):
        news = [each.get("content") for each in _since(seen, seen.time) if each.get("type") == "info"]
        return Status(IDLE, cancelled=True) if "Request cancelled." in news else None
    while seen.failed and seen.prompts:  # its hook says only that there was no answer
        errors = [each for each in _since(seen, seen.prompts[-1][0]) if each.get("type") == "error"]
        if errors:
            return Status(seen.state, str(errors[-1]["content"]), failed=True)
        if not _await_file(seen):
            break
    return None


def _copilot(seen: Activity) -> Status | None:
    if seen.state not in (WORKING, WAITING):
        return None
    news = _since(seen, seen.time)
    for entry in reversed(news):
        if entry["type"] == "assistant.turn_start":
            break
        if entry["type"] == "session.error" and "agentId" not in entry:
            return Status(IDLE, str(entry["data"]["message"]), failed=True)
        if entry["type"] == "abort":
            return Status(IDLE, cancelled=True)
    # Esc Esc takes the prompt back, and its entries out of the transcript.
    kinds = {each["type"] for each in news}
    return (
        Status(IDLE, cancelled=True)
        if kinds == {"session.usage_checkpoint"} and _age(seen.transcript) > _LAG
        else None
    )


_BY_TRANSCRIPT: dict[str, Callable[[Activity], Status | None]] = {
    "codex": _codex,
    "gemini": _gemini,
    "copilot": _copilot,
}


def _by_status_file(seen: Activity, reported: Status) -> Status:
    if seen.state == STOPPED:
        return reported
    while True:
        written = os.path.getmtime(seen.status_file)
        status = json.loads(files.read_bytes(seen.status_file) or b"")
        state = _HOSTS_WORDS[status["status"]] if status["pid"] == seen.pid else seen.state
        if state == seen.state:
            return reported
        if written > seen.time or not _await_file(seen):
            break
    if state == IDLE and seen.prompts and written < seen.prompts[-1][0]:
        return reported  # that word is about the turn before
    if seen.state == WORKING and _age(seen.status_file) < _HOOKS_LAG:
        return reported  # a hook may be about to give the error, or the question
    return Status(state, cancelled=state == IDLE)


def _paused(seen: Activity, reported: Status) -> Status:
    """The user may stop what the agent waits for, or be asked something by it."""
    status = json.loads(files.read_bytes(seen.status_file) or b"")
    if status["pid"] == seen.pid and os.path.getmtime(seen.status_file) > seen.time + _LAG:
        if status["status"] == "waiting":
            return Status(WAITING)
        # When the last command ends, it is idle for a moment before it takes up the result.
        if status["status"] == "idle" and _age(seen.status_file) > _HOOKS_LAG:
            return Status(IDLE, seen.message)
    return reported


def _awaits_only_servers(seen: Activity) -> bool:
    """A command that listens on a port may never end, so it does not keep its agent at work."""
    if not seen.doubtful:
        return False
    from treeward.process import table

    everyone = table.snapshot()
    serving = [
        _letters("".join(table.arguments(shell.pid)))
        for shell in everyone
        if shell.parent == seen.pid
        and any(table.ports(each.pid) for each in table.with_descendants([shell], everyone))
    ]
    return all(any(_letters(command) in line for line in serving) for command in seen.doubtful)


def _letters(command: str) -> str:
    """What stays of a command however it is quoted."""
    return "".join(filter(str.isalnum, command))
