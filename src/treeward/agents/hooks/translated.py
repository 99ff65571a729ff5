"""The answer to a hook's event, for every host.

Events are in Claude Code's terms. A host's adapter is a subclass of `Event` that translates its own, lists
its tools, and overrides the steps in which it differs. Imports that a check does not need are deferred.
"""

import os
from functools import cached_property
from types import MappingProxyType

from treeward.agents import registry
from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, LAZY, PLAN, UNGUARDED
from treeward.guard.keeper import client
from treeward.guard.question import Caller, Use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

PREFIX = "/treeward:"

Answer = dict[str, object] | str | None  # JSON to print, a path to print, or nothing


class Event(events.Event):
    """After translation, `session_id` is always the user's session, and `agent_id` names a subagent of it."""

    host = ""
    editors: "Mapping[str, tuple[str, ...]]" = MappingProxyType({})  # each with the arguments for its path
    patchers: "Mapping[str, tuple[str, ...]]" = MappingProxyType({})  # and for its patch
    shells: "Mapping[str, str]" = MappingProxyType({})  # each with the argument for its directory, if any
    opaque: tuple[str, ...] = ()  # tools that run what cannot be judged
    questions: tuple[str, ...] = ()  # tools that wait for the user
    harmless: tuple[str, ...] = ()  # any other is judged as an MCP tool is

    host_plan: bool | None = None  # see `Caller`
    shared = False  # the process serves several terminals
    borrowed = False  # it came through Claude Code's hooks from another program, so some events never come

    # Each event's steps.

    def answer(self) -> Answer:
        if self.is_from_the_models_shell():
            raise TreewardError(
                f"only {self.title} may send its hook events, and this came from the model's shell"
            )
        command = self.typed() if self.name == "UserPromptSubmit" and not self.from_subagent else ""
        if not command:
            self.report()
        return self.respond(command)

    def respond(self, command: str) -> Answer:
        """`command` is the mode command that the user has typed, or ""."""
        if command:
            return self._answer_typed(command)
        if self.name == "SessionStart":
            return self.begin()
        if self.name == "UserPromptSubmit" and not self.from_subagent:
            return self.tell(self.host_plan)
        if self.name == "PreToolUse":
            self.check(self.string("tool_name"))
        elif self.name == "SessionEnd":
            self.keeper.end(replaced=self.is_replaced())
        else:
            self.keeper.try_follow(self.host_plan)
        return None

    def begin(self) -> Answer:
        self.keeper.describe()  # which starts it
        return None

    def is_replaced(self) -> bool:
        """Whether the agent goes on with another session after this one's end."""
        return self.optional("reason") in ("clear", "resume")

    def _answer_typed(self, command: str) -> Answer:
        """A mode command is answered here, so the model never sees it."""
        from treeward.agents import commands
        from treeward.agents.hooks.own_files import UNANSWERED

        line = command.partition(UNANSWERED)[0]
        return self.shown(commands.answer_typed(PREFIX, line, self.keeper, self.cwd, self.host_plan))

    def tell(self, host_plan: bool | None) -> Answer:
        """Tell the model its state if that is news, and the user too if they would not expect it."""
        note = self.keeper.news(host_plan, again=self.name == "SessionStart")
        if not note:
            return None
        session = self.keeper.describe()
        expected = session.state in (LAZY, IMPLEMENT) or (session.state == PLAN and host_plan)
        return self.told(note, "" if expected else f"treeward: {session.situation}")

    # Who has sent it.

    @property
    def title(self) -> str:
        return registry.HOSTS[self.host].title

    @property
    def from_subagent(self) -> bool:
        return "agent_id" in self.fields

    @staticmethod
    def agent_pid() -> int:
        return events.ancestor_agent()

    @classmethod
    def is_under_daemon(cls) -> bool:
        """Whether the hook has the variables of the terminal that started a daemon, and not its user's."""
        return False

    @classmethod
    def switched_off(cls) -> bool:
        return events.switched_off() and not cls.is_under_daemon()

    def is_from_the_models_shell(self) -> bool:
        names = registry.HOSTS[self.host].session_variables
        return any(os.environ.get(name) == self.string("session_id") for name in names)

    def typed(self) -> str:
        """The mode command in the prompt, or ""."""
        prompt = self.string("prompt").lstrip()
        return prompt if prompt.startswith(PREFIX) else ""

    # The check of a tool call.

    def caller(self) -> Caller:
        return Caller(cwd=self.cwd, host_plan=self.host_plan)

    def check(self, tool: str) -> None:
        given = self.fields.get("tool_input")
        if tool in self.patchers and (
            patch := given if isinstance(given, str) else self._first(self.patchers)
        ):
            from treeward.agents.hooks import patches

            self._check_edits(patches.named_loosely(patch))
        elif tool in self.editors or tool in self.patchers:
            self._check_edits([self._first(self.editors)])
        elif tool in self.shells:
            caller = self.caller()
            if self.shells[tool] and isinstance(given, dict) and (place := given.get(self.shells[tool])):
                caller.cwd = os.path.normpath(os.path.join(self.cwd, place))
            self.keeper.check_command(caller, self.argument("command"))
        elif tool in self.opaque:
            from treeward.guard import shell

            found = shell.Classification(shell.UNKNOWN, tool, "only whole POSIX shell commands can be judged")
            self.keeper.check(self.caller(), Use(commands=[found]))
        elif tool in self.harmless or tool in self.questions:
            self.keeper.try_follow(self.host_plan)
        else:
            self.check_other(tool, given)

    def check_other(self, tool: str, given: object) -> None:
        """A tool that none of the tables lists."""
        self.keeper.check_tool(self.caller(), tool, given)

    def _first(self, table: "Mapping[str, tuple[str, ...]]") -> str:
        given = self.fields.get("tool_input")
        if not isinstance(given, dict):
            return ""
        values = map(given.get, table.get(self.string("tool_name"), ()))
        return next((value for value in values if isinstance(value, str)), "")

    def _check_edits(self, paths: list[str]) -> None:
        if not (paths and all(paths)):
            raise TreewardError("the call names no file")
        targets = dict.fromkeys(target for path in paths for target in self.targets(path))
        self.keeper.check(self.caller(), Use(edits=list(targets)))

    def targets(self, path: str) -> list[str]:
        """Every file that the host may take `path` for. It may or may not resolve `..` before symlinks."""
        meanings = [path, os.path.expanduser(path)] if path.startswith("~/") else [path]
        whole = [os.path.join(self.cwd, each) for each in meanings]
        return [*map(os.path.normpath, whole), *whole]

    # The forms of the answers.

    @staticmethod
    def denial(reason: str) -> Answer:
        # Codex drops a whole answer for one field that it does not know.
        decision = {"permissionDecision": "deny", "permissionDecisionReason": f"treeward: {reason}"}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}

    def shown(self, message: str) -> Answer:
        """The answer that shows the user `message`, and keeps the prompt from the model."""
        return {"decision": "block", "reason": message}

    def told(self, note: str, warning: str) -> Answer:
        """The answer that gives the model `note`, and shows the user `warning` if there is one."""
        context = {"hookEventName": self.string("hook_event_name"), "additionalContext": note}
        return {"hookSpecificOutput": context, **({"systemMessage": warning} if warning else {})}

    # The session's keeper, and what a new one is told.

    @cached_property
    def keeper(self) -> client.Keeper:
        address = client.address(self.host, self.string("session_id"), self.agent_pid())
        return events.Link(address, self.opening)

    def opening(self) -> "dict[str, Any]":
        from treeward import text

        session = f"--session {text.command(self.string('session_id'))}"
        host = {
            "name": self.title,
            "implement": f"{PREFIX}implement" if self.can_type() else f"treeward guard implement {session}",
            "grant": f"treeward guard grant {session}",
            "own_files": self.own_files(),
            "sandboxed": self.is_sandboxed(),
        }
        return {
            "host": host,
            "session_id": self.string("session_id"),
            "pid": int(self.keeper.agent_pid),
            "cwd": self.cwd,
            "source": self.optional("source"),
            "mode": UNGUARDED if self.switched_off() else "",
            "unset": events.borrowed_variables() if self.is_under_daemon() else [],
        }

    def can_type(self) -> bool:
        """Whether the host takes the mode commands."""
        return True

    def own_files(self) -> list[str]:
        """See `session.Host`, for this and the next."""
        return []

    def is_sandboxed(self) -> bool:
        return False

    # What the pool is told of the agent's turn.

    def report(self) -> None:
        """Never fails, since the agent can work without it."""
        try:
            if slot := self.slot():
                self.report_in(slot)
        except Exception:
            return

    def slot(self) -> str:
        from treeward.pool import locate

        return locate.slot_directory(self.cwd)

    def report_in(self, slot: str) -> None:
        from treeward.agents.hooks import turns

        turns.report(self, slot)

    def conversation(self) -> str:
        """The id by which the host resumes this session."""
        return self.string("session_id")

    def prompt(self) -> str:
        """The prompt as its user gave it, without what the host has added."""
        return self.optional("prompt")

    def last_words(self) -> tuple[str, bool]:
        """At the end of a turn: the answer or the error, and whether it is an error."""
        error = self.optional("error")
        return self.optional("last_assistant_message") or error, bool(error)

    def listens(self) -> bool:
        """See `Activity`."""
        return False


def below(*parts: str) -> str:
    """The start of a glob for `own_files`."""
    import glob

    from treeward import files

    return glob.escape(files.real_path(os.path.join(*parts)))
