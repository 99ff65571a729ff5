"""Telling the user that a background task has asked, finished or failed."""

import os
import shutil
import sys
from contextlib import suppress

from treeward import text
from treeward.pool import environment, hooks
from treeward.pool.pool import SlotPool
from treeward.process import detached
from treeward.tasks.standing import DONE, FAILED, Standing
from treeward.tasks.task import Task

_VERBS = {DONE: "has finished", FAILED: "has failed", "": "needs an answer"}
_LONGEST_NOTICE = 200
_LONGEST_VARIABLE = 20_000
_APPLESCRIPT = (
    "on run words_",
    "display notification (item 2 of words_) with title (item 1 of words_)",
    "end run",
)
# Nothing waits for these, and they are no part of the task. So a hook may send to it, or land it.
_APART = '"$@" &'
_IN_TURN = '(cd "$PWD_OF_HOOK" && unset PWD_OF_HOOK && for line; do /bin/sh -c "$line"; done) &'


def call(pool: SlotPool, task: Task, news: Standing) -> None:
    if pool.config.notify and (command := _notifier(f"{task.name} {_VERBS[news.outcome]}", news.message)):
        with suppress(OSError):
            detached.start_by_shell(_APART, "sh", *command, environment=os.environ)
    if lines := hooks.commands(pool, "on_attention"):
        message = news.message.replace("\0", "")[:_LONGEST_VARIABLE]
        variables = {
            **os.environ,
            **environment.variables(task.slot, task.record),
            "TREEWARD_EVENT": news.outcome or news.state,
            "TREEWARD_MESSAGE": message.encode(errors="replace").decode(),
            "PWD_OF_HOOK": pool.repo or pool.store,  # in the task's checkout, it would keep the slot in use
        }
        with suppress(OSError):
            detached.start_by_shell(_IN_TURN, "sh", *lines, environment=variables)


def _notifier(title: str, message: str) -> list[str]:
    title = f"treeward: {text.printable(title)}"
    body = text.printable(" ".join(message.split())[:_LONGEST_NOTICE])
    if sys.platform == "darwin" and shutil.which("osascript"):
        return ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body]
    if shutil.which("notify-send"):
        import html

        # It reads backslashes as escapes, and the desktop reads tags.
        return ["notify-send", "--", title, html.escape(body, quote=False).replace("\\", "\\\\")]
    return []
