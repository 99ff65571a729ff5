"""The guard's part in a host whose events, once translated, need no special care.

Such a host's adapter is a subclass of `Event`: its tables of tools, and the form of its answers.
Imports that a check does not need are deferred.
"""

import os
from types import MappingProxyType

from treeward.agents import registry, states
from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.pool import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

PREFIX = "/treeward:"


class Event(events.Event):
    """After translation, `session_id` is always the user's session, and `agent_id` names a subagent of it."""

    host = ""
    editors: "Mapping[str, tuple[str, ...]]"  # each with the arguments that may hold its path
    patchers: "Mapping[str, tuple[str, ...]]" = MappingProxyType({})  # and its patch
    shells: "Mapping[str, str]"  # each with the argument that moves it to another directory, if any
    opaque: tuple[str, ...] = ()  # tools that run what cannot be judged
    questions: tuple[str, ...] = ()  # tools that wait for the user
    harmless: tuple[str, ...] = ()  # any other is judged as an MCP tool is

    cancel_mark = ""  # see `Activity`

    host_plan: bool | None = None
    shared = False  # the process serves several terminals
    sandboxed = False  # see `Host`

    @property
    def title(self) -> str:
        return registry.HOSTS[self.host].title

    def typed(self) -> str:
        """The mode command in the prompt, or ""."""
        prompt = self.string("prompt").lstrip()
        return prompt if prompt.startswith(PREFIX) else ""

    def can_type(self) -> bool:
        """Whether the host takes the mode commands."""
        return True

    def own_files(self) -> list[str]:
        return []

    def is_from_the_models_shell(self) -> bool:
        names = registry.HOSTS[self.host].session_variables
        return any(os.environ.get(name) == self.string("session_id") for name in names)

    def shown(self, message: str) -> "dict[str, Any]":
        """The answer that shows the user `message`, and keeps the prompt from the model."""
        raise NotImplementedError

    def told(self, note: str, warning: str) -> "dict[str, Any] | None":
        """The answer that gives the model `note`, and shows the user `warning` if there is one."""
        raise NotImplementedError

    def answer(self) -> "dict[str, Any] | None":
        if self.is_from_the_models_shell():
            raise TreewardError(
                f"only {self.title} may send its events, and this came from the model's shell"
            )
        pid = events.ancestor_agent()
        link = events.Link(self, self.host, pid, self._opening)
        command = self.name == "UserPromptSubmit" and "agent_id" not in self.fields and self.typed()
        if not command:
            self._report(pid)
        return self.respond(link, command or "")

    def respond(self, link: events.Link, command: str) -> "dict[str, Any] | None":
        if self.name == "PreToolUse":
            self.check(link, self.string("tool_name"))
        elif command:
            from treeward.agents import commands
            from treeward.agents.hooks.own_files import UNANSWERED

            line = command.partition(UNANSWERED)[0]
            return self.shown(commands.answer_typed(PREFIX, line, link, self.cwd, self.host_plan))
        elif self.name == "SessionEnd":
            link.end(replaced=self.optional("reason") in ("clear", "resume"))
        elif self.name == "SessionStart":
            link.describe()  # which starts the keeper
        elif self.name == "UserPromptSubmit" and "agent_id" not in self.fields:
            note, warning = link.news_for_both(self.host_plan)
            return self.told(note, warning) if note else None
        else:
            link.try_follow(self.host_plan)
        return None

    def check(self, link: events.Link, tool: str) -> None:
        given = self.fields.get("tool_input")
        if tool in self.patchers and (
            patch := given if isinstance(given, str) else self._first(self.patchers)
        ):
            from treeward.agents.hooks import patches

            self._check_writes(link, patches.named_loosely(patch))
        elif tool in self.editors or tool in self.patchers:
            self._check_writes(link, [self._first(self.editors)])
        elif tool in self.shells:
            place = (isinstance(given, dict) and given.get(self.shells[tool])) or "."
            place = os.path.normpath(os.path.join(self.cwd, place))
            link.check_command(self.argument("command"), self.host_plan, cwd=place)
        elif tool in self.opaque:
            from treeward.guard import shell

            found = shell.Classification(shell.UNKNOWN, tool, "only whole POSIX shell commands can be judged")
            link.check_shell(found, self.cwd, self.host_plan, False)
        elif tool in self.harmless or tool in self.questions:
            link.try_follow(self.host_plan)
        else:
            link.check_tool(tool, given, self.cwd, self.host_plan)

    def _first(self, table: "Mapping[str, tuple[str, ...]]") -> str:
        given = self.fields.get("tool_input")
        values = map(given.get, table.get(self.string("tool_name"), ())) if isinstance(given, dict) else ()
        return next((value for value in values if isinstance(value, str)), "")

    def _check_writes(self, link: events.Link, paths: list[str]) -> None:
        if not (paths and all(paths)):
            raise TreewardError("the call names no file")
        targets = dict.fromkeys(target for path in paths for target in self.targets(path))
        link.check_writes(list(targets), self.cwd, self.host_plan, False)

    def targets(self, path: str) -> list[str]:
        """Every file that the host may take `path` for. It may or may not resolve `..` before symlinks."""
        meanings = [path, os.path.expanduser(path)] if path.startswith("~/") else [path]
        whole = [os.path.join(self.cwd, each) for each in meanings]
        return [*map(os.path.normpath, whole), *whole]

    def _opening(self) -> dict[str, object]:
        from treeward import text

        session = f"--session {text.command(self.string('session_id'))}"
        host = {
            "name": self.title,
            "implement": f"{PREFIX}implement" if self.can_type() else f"treeward guard implement {session}",
            "grant": f"treeward guard grant {session}",
            "own_files": self.own_files(),
            "sandboxed": self.sandboxed,
        }
        return {"host": host, "unset": []}

    def _report(self, pid: int) -> None:
        """Never fails, since the agent can work without it."""
        try:
            if slot := locate.slot_directory(self.cwd):
                self._report_in(slot, pid)
        except Exception:
            return

    def _report_in(self, slot: str, pid: int) -> None:
        from treeward.pool.activity import IDLE, STOPPED, WAITING, WORKING

        session, subagent = self.string("session_id"), self.optional("agent_id")
        saved = {"transcript": self.optional("transcript_path"), "cancel_mark": self.cancel_mark}
        if subagent and self.name in ("UserPromptSubmit", "Stop"):
            worker = states.Reporter(slot, self.host, session, pid, subagent)
            if self.name == "Stop":
                worker.update(STOPPED)
            else:
                worker.arrive(WORKING, self.cwd, **saved)
            return
        reporter = states.Reporter(slot, self.host, session, pid)
        state = reporter.last and reporter.last.state
        if self.name == "SessionStart":
            reporter.arrive(IDLE, self.cwd, shared=self.shared)
        elif self.name == "UserPromptSubmit":
            if reporter.last and reporter.last.was_cancelled():
                reporter.stop_subagents()
            reporter.arrive(WORKING, self.cwd, shared=self.shared, session=session, **saved)
        elif self.name == "Stop":
            reporter.update(IDLE)
        elif self.name == "SessionEnd":
            reporter.update(STOPPED)
            reporter.stop_subagents()
        elif self.name == "PermissionRequest" or (
            self.name == "PreToolUse" and self.optional("tool_name") in self.questions
        ):
            reporter.update(WAITING)
        elif (self.name, state) == ("PostToolUse", WAITING) or (
            (self.name, state) == ("PreToolUse", IDLE) and not subagent  # a turn that no prompt began
        ):
            reporter.update(WORKING)


def below(*parts: str) -> str:
    """The start of a glob for `own_files`."""
    import glob

    from treeward import files

    return glob.escape(files.real_path(os.path.join(*parts)))
