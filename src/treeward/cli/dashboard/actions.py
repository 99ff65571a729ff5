"""What the keys do to a task. Each runs treeward's own command, apart from the screen.

So it says what the command says, a hook's output cannot spoil the screen, and a landing outlasts a hang-up.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from treeward import text, threads
from treeward.pool.activity import IDLE, WAITING, WORKING
from treeward.tasks.listing import TaskStatus

TREEWARD = (sys.executable, "-P", "-m", "treeward")
_KEPT_OUTPUT = 1 << 18


class Field(NamedTuple):
    label: str
    is_needed: bool = True
    has_lines: bool = False


class Action(NamedTuple):
    """With no fields, the question is answered by yes or no. With no question, nothing is asked."""

    question: str
    words: Callable[[Sequence[str]], list[str]]  # the command, given what is in the fields
    fields: Sequence[Field] = ()
    prompt_field: int | None = None  # goes to the command's input, and so is on no command line
    needs_yes: bool = False  # before its fields, or a word such as `ls` and Enter would fill them in


def new_task(repository: str) -> Action:
    def words(given: Sequence[str]) -> list[str]:
        name, prompt, agent = given
        flags = [*(["--prompt-file=-"] if prompt else []), *(f"--agent={each}" for each in agent.split())]
        # A name that begins with a dash must be refused as a name, and not taken for a flag.
        return ["run", "--detach", *flags, f" {name}" if name.startswith("-") else name, "--"]

    fields = (
        Field("Name"),
        Field("Prompt", is_needed=False, has_lines=True),
        Field("Agent, if not the default", is_needed=False),
    )
    return Action(f"Start a task in {text.short_path(repository)}", words, fields, prompt_field=1)


def sync_all(repository: str) -> Action:
    question = f"Fetch, update the bases, and rebase every task in {text.short_path(repository)}?"
    return Action(question, lambda given: ["sync", "--all"])


def for_task(verb: str, task: TaskStatus) -> Action:
    name, base = text.printable(task.name), text.printable(task.base)
    is_dirty = task.work == "uncommitted"

    def asked(question: str, *command: str) -> Action:
        return Action(question, lambda given: [*command, task.name])

    def committing(question: str) -> Action:
        if not is_dirty:
            return asked(f"{question}?", verb)
        field = Field("Message for its uncommitted work", has_lines=True)
        return Action(
            f"{question}? Its uncommitted work is committed first.",
            lambda given: [verb, f"--message={given[0]}", task.name],
            [field],
            needs_yes=True,
        )

    # `--force` both rescues work and ends what runs, so the question names whichever applies.
    forced = " Its uncommitted work goes to a rescue." if is_dirty else ""
    if task.state in (WORKING, WAITING) or (is_dirty and task.state == IDLE):
        forced += f" It is {task.state}, and all that runs in it is ended."
    return {
        "send": Action(
            f"Send to {name}",
            lambda given: [verb, "--prompt-file=-", task.name],
            [Field("Message", has_lines=True)],
            0,
        ),
        "sync": asked(f"Fetch, update {base}, and rebase {name} on it?", verb),
        "land": committing(f"Land {name} on {base}, and end the task"),
        "pr": committing(f"Push {name}, and open or update its pull request into {base}"),
        "fix": asked(f"Ask the agent of {name} to address its checks and review?", "pr", "--fix"),
        "stop": asked(f"Stop the agent of {name}? Its work stays.", verb),
        "park": asked(f"Park {name}, and free its worktree?", verb),
        "return": asked(f"End {name} without landing it?{forced}", verb, *(["--force"] if forced else [])),
    }[verb]


class Command:
    """One that is running, or has run. `changed` is called in another thread."""

    def __init__(
        self, words: Sequence[str], shown: str, place: str, given: str, changed: Callable[[], object]
    ) -> None:
        self.shown, self.output = shown, ""
        self.status: int | None = None
        self._changed, self._lock, self._ended = changed, threading.Lock(), threading.Event()
        # Files, since the command may outlast us, and whatever it leaves running would hold a pipe open.
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as log:
            source.write(os.fsencode(given))
            source.seek(0)
            self._process = subprocess.Popen(
                words, cwd=place, stdin=source, stdout=log, stderr=log, start_new_session=True
            )
            self._log = os.dup(log.fileno())
        threads.Job(self._follow)

    def _follow(self) -> None:
        size = 0
        while self.status is None:
            time.sleep(0.03)  # outside the lock, or `interrupt` could wait seconds for a turn
            with self._lock:
                self._process.poll()
            now = os.fstat(self._log).st_size
            if now != size or self._process.returncode is not None:
                size = now
                self.output = os.fsdecode(
                    os.pread(self._log, _KEPT_OUTPUT, max(0, size - _KEPT_OUTPUT))
                ).strip("\n")
                self.status = self._process.returncode
                self._changed()
        os.close(self._log)
        self._ended.set()

    def interrupt(self) -> None:
        """As Ctrl-C would. Until the command has been waited for, no other group can have its id."""
        with self._lock, suppress(ProcessLookupError):
            if self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGINT)

    def wait(self) -> None:
        self._ended.wait()
