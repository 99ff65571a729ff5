"""Telling the user that a background task has asked, finished or failed."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress

from treeward import text
from treeward.pool import bell, environment, hooks
from treeward.pool.pool import SlotPool
from treeward.pool.slot import Slot
from treeward.process import detached
from treeward.process.residents import Scan
from treeward.tasks import standing
from treeward.tasks.standing import DONE, FAILED, Standing
from treeward.tasks.task import Task, in_slot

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


class Announcer:
    """Tells of each piece of news once."""

    def __init__(self, slot: Slot, lease_id: str, pool: Callable[[], SlotPool]) -> None:
        self._slot, self._lease_id, self._pool = slot, lease_id, pool
        self._seen = Standing("")

    def look(self, *, is_last: bool = False) -> None:
        task = in_slot(self._slot, self._slot.peek())
        if task is None or task.lease.id != self._lease_id:
            return
        seen, news = self._seen, standing.of(task, Scan())
        self._seen = news
        if (news.state, news.digest) == (seen.state, seen.digest):
            return
        bell.ring(self._slot.directory)  # for those who wait, since some changes fire no hook
        is_repeated = seen.digest and (news.outcome, news.message) == (seen.outcome, seen.message)
        # Two turns can end with the same answer, but an agent that exits has said nothing new.
        if news.digest and (not is_repeated or (news.outcome and not is_last and news.digest != seen.digest)):
            _call(self._pool(), task, news)


def _call(pool: SlotPool, task: Task, news: Standing) -> None:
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
