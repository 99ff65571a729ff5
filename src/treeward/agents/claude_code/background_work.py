"""Whether Claude Code, at the end of a turn, still waits for work that it has put in the background.

The end of that work starts another turn, so the task is not finished. But a server or a watcher never ends.
"""

import re
from typing import Any

_ENDLESS = re.compile(
    r"\b(dev|serve|server|runserver|start|watch|watcher|preview|storybook|nodemon|uvicorn|gunicorn)\b(?![./-]\w)"
    r"|--watch|\b(tail|logs)\b.* (-[fF]|--follow)\b|\bcompose\b.* up\b|\bsleep infinity"
)
_ENDS = re.compile(r"\b(\w*tests?|specs?|jest|build|lint|check|install|bench)\b(?![./]\w)")


def details(tasks: list[dict[str, Any]]) -> dict[str, object]:
    """`Activity` explains the two."""
    running = [task for task in tasks if task.get("status") == "running"]
    commands = [str(task.get("command")) for task in running if task.get("type") == "shell"]
    commands = [each for each in commands if not _is_endless(each)]
    sure = any(task.get("type") == "subagent" for task in running) or any(map(_ENDS.search, commands))
    return {"paused": sure or bool(commands), "doubtful": [] if sure else commands}


def _is_endless(command: str) -> bool:
    """In `cd server && npm test`, only the last part tells."""
    last = re.split(r"&&|;|\n", command.strip())[-1]
    endless, ends = _ENDLESS.search(last), _ENDS.search(last)
    return bool(endless and (not ends or "watch" in last or endless.start() < ends.start()))
