"""One hook event in, and at most one answer out. Imports that a write check does not need are deferred."""

import json
import os

from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, LAZY, PLAN, UNGUARDED
from treeward.guard.keeper import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu", "busybox")


def decode(content: bytes) -> "dict[str, Any]":
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        raise TreewardError("the hook's input is not valid JSON, or is nested too deeply") from None
    return fields if isinstance(fields, dict) else {}


class Event:
    """An event in Claude Code's terms. A host that has others translates them in a subclass."""

    borrowed = False  # another program has loaded Claude Code's hooks, so some events never come

    def __init__(self, fields: "dict[str, Any]") -> None:
        self.fields = fields
        self.name = _string(fields, "hook_event_name")

    def string(self, key: str) -> str:
        return _string(self.fields, key)

    def optional(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    def argument(self, key: str) -> str:
        """One of a tool's arguments."""
        return _string(self.fields.get("tool_input"), key)

    @property
    def cwd(self) -> str:
        if not self.string("cwd").startswith("/"):
            raise TreewardError("the hook's input has a cwd that is not absolute")
        return self.string("cwd")


def _string(fields: object, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    if not isinstance(value, str):
        raise TreewardError(f"the hook's input has no {key}")
    return value


class Link(client.Keeper):
    """The keeper of an event's session, which is started when it is first needed."""

    def __init__(self, event: Event, host: str, agent_pid: int, opening: "Callable[[], dict[str, Any]]"):
        """`opening` returns the `host` and `unset` arguments for a new keeper."""
        super().__init__(client.address(host, event.string("session_id"), agent_pid))
        self._event = event
        self._pid = agent_pid
        self._opening = opening

    def _call(self, request: str, *arguments: object) -> "Any":
        try:
            return client.call(self.address, request, *arguments)
        except client.NoKeeper:
            opening = {"cwd": self._event.cwd, "source": self._event.optional("source"), **self._opening()}
            off = switched_off() and "TREEWARD_GUARD" not in opening["unset"]
            session = {"session_id": self._event.string("session_id"), "pid": self._pid}
            client.start(self.address, {**opening, **session, "mode": UNGUARDED if off else ""})
            return client.call(self.address, request, *arguments)

    def check_command(
        self, command: str, host_plan: bool | None = None, planning: bool = False, *, cwd: str = ""
    ) -> None:
        from treeward.guard import shell

        cwd = cwd or self._event.cwd
        try:
            found = shell.classify_in(command, cwd)
        except TreewardError as error:
            if self.describe().state == UNGUARDED and not (host_plan or planning):
                return
            advice = "Use smaller commands, and the edit tool for long files."
            raise client.Refused(f"{error}. {advice}") from None
        # A reader is allowed in every state, so it runs even when the keeper is broken.
        if found.effect != shell.READS or found.controls:
            self.check_shell(found, cwd, host_plan, planning)
        else:
            self.try_follow(host_plan)  # so that entering plan mode frees the worktree at once

    def try_follow(self, host_plan: bool | None) -> None:
        """Tell a running keeper the host's mode. Never fails, since the call itself needs no check."""
        if host_plan is not None:
            try:  # noqa: SIM105 - contextlib would add 0.5 ms to every hook
                client.Keeper(self.address).follow(host_plan)
            except (TreewardError, OSError):
                pass

    def news_for_both(self, host_plan: bool | None) -> tuple[str, str]:
        """The state for the model if that is news, and for the user too if they would not expect it."""
        note = self.news(host_plan, again=self._event.name == "SessionStart")
        if not note:
            return "", ""
        session = self.describe()
        expected = session.state in (LAZY, IMPLEMENT) or (session.state == PLAN and host_plan)
        return note, "" if expected else f"treeward: {session.situation}"

    def tell(self, host_plan: bool | None = None) -> "dict[str, Any] | None":
        note, warning = self.news_for_both(host_plan)
        if not note:
            return None
        answer = {"hookSpecificOutput": {"hookEventName": self._event.name, "additionalContext": note}}
        return {**answer, "systemMessage": warning} if warning else answer


def switched_off() -> bool:
    return os.environ.get("TREEWARD_GUARD", "").lower() in ("0", "f", "false")


def borrowed_variables() -> list[str]:
    """The variables to ignore under a daemon, which inherited them from the first terminal that used it.

    A request to start in plan mode is kept, since this terminal may have made it too.
    """
    names = ("TREEWARD_GUARD", "TREEWARD_GUARD_START", "TREEHOUSE_GUARD_START")
    return [name for name in names if os.environ.get(name) != PLAN]


def ancestor_agent() -> int:
    """The process that started this hook, looking through the shells between."""
    from treeward.process import table

    pid = os.getppid()
    while (process := table.read(pid)) and process.name in _SHELLS:
        pid = process.parent
    if process is None:
        raise TreewardError("cannot find the agent that started this hook")
    return pid


def denial(reason: str) -> "dict[str, Any]":
    # Codex drops a whole answer for one field that it does not know.
    decision = {"permissionDecision": "deny", "permissionDecisionReason": f"treeward: {reason}"}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
