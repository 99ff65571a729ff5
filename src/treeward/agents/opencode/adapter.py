"""OpenCode's tools, and the answers that plugin.js expects. The plugin has translated the events."""

import os
from functools import cached_property
from itertools import pairwise

from treeward.agents import states
from treeward.agents.hooks import translated
from treeward.agents.hooks.translated import Answer
from treeward.pool.activity import IDLE, STOPPED
from treeward.process import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# With one of these, OpenCode is about to work, or is no terminal that waits for a prompt.
_NOT_IDLE = frozenset(("--prompt", "run", "serve", "web", "acp", "export", "import"))


class Event(translated.Event):
    host = "opencode"
    editors = dict.fromkeys(("write", "edit", "multiedit"), ("filePath",))
    patchers = dict.fromkeys(("apply_patch", "patch"), ("patchText",))
    shells = dict.fromkeys(("bash", "shell"), "workdir")
    # OpenCode has events of its own for questions.
    harmless = (
        *("read", "glob", "grep", "list", "lsp", "webfetch", "websearch", "codesearch", "invalid"),
        *("task", "skill", "todowrite", "todoread", "question", "plan_enter", "plan_exit"),
    )

    def __init__(self, fields: "dict[str, Any]") -> None:
        super().__init__(fields)
        self.host_plan = fields["agent"] == "plan" if fields.get("agent") else None
        self.shared = fields.get("shared") is True

    def respond(self, command: str) -> Answer:
        answer = None if self.name == "Started" else super().respond(command)
        if command or self.name not in ("Started", "UserPromptSubmit") or not self.listens():
            return answer
        inbox = (slot := self.slot()) and states.inbox(slot, self.host, self.agent_pid())
        launch = {
            "session": self._resumed(),
            "agent": self._options.get("--agent"),
            "model": self._options.get("--model") or self._options.get("-m"),
        }
        return {**(answer if isinstance(answer, dict) else {}), "inbox": inbox, "launch": launch}

    def report_in(self, slot: str) -> None:
        """OpenCode announces a session only at its first prompt, so until then the process stands for it."""
        pid = self.agent_pid()
        if self.name == "Queued":
            states.Reporter(slot, self.host, self.string("session_id"), pid).queue(self.prompt())
        elif self.name != "Started":
            super().report_in(slot)
        if self.name == "UserPromptSubmit" and self.string("session_id") != self._resumed():
            states.Reporter(slot, self.host, self._resumed(), pid).update(STOPPED)
        elif self.name == "Started" and _NOT_IDLE.isdisjoint(self._options):
            reporter = states.Reporter(slot, self.host, self._resumed(), pid)
            if not reporter.last:
                reporter.arrive(IDLE, self.cwd, session=self._resumed(), listens=self.listens())

    def prompt(self) -> str:
        return self.optional("text")  # `prompt` has only a typed command, so that no message can be one

    def listens(self) -> bool:
        """`opencode run` would exit with a message unread, and others do not say which session they open."""
        unknown = self.name == "Started" and not {"--continue", "-c", "--fork"}.isdisjoint(self._options)
        return self.fields.get("listens") is True and "run" not in self._options and not unknown

    @cached_property
    def _options(self) -> dict[str, str]:
        """Each of OpenCode's arguments, with its value or the argument after it."""
        words = [*table.arguments(self.agent_pid())[1:], ""]
        return {word.partition("=")[0]: word.partition("=")[2] or after for word, after in pairwise(words)}

    def _resumed(self) -> str:
        return (
            "" if "--fork" in self._options else self._options.get("--session", self._options.get("-s", ""))
        )

    def own_files(self) -> list[str]:
        data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        places = [(data, "opencode/plans"), (self.optional("worktree") or self.cwd, ".opencode/plans")]
        return [f"{translated.below(*place)}/*.md" for place in places]

    @staticmethod
    def denial(reason: str) -> Answer:
        return {"decision": "deny", "message": f"treeward: {reason}"}

    def shown(self, message: str) -> Answer:
        return {"message": message}

    def told(self, note: str, warning: str) -> Answer:
        return {"note": note, "message": warning}
