"""What a hook is given: its input, its variables, the agent that started it, and its session's keeper."""

import json
import os
from functools import cache

from treeward.errors import TreewardError
from treeward.guard import PLAN
from treeward.guard.keeper import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def decode(content: bytes) -> "dict[str, Any]":
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        raise TreewardError("the hook's input is not valid JSON, or is nested too deeply") from None
    return fields if isinstance(fields, dict) else {}


class Event:
    """A hook's input. `translated.Event` answers it."""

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

    def __init__(self, address: str, opening: "Callable[[], dict[str, Any]]") -> None:
        """`opening` returns the arguments for a new keeper."""
        super().__init__(address)
        self._opening = opening

    def _call(self, request: str, *arguments: object) -> "Any":
        try:
            return client.call(self.address, request, *arguments)
        except client.NoKeeper:
            client.start(self.address, self._opening())
            return client.call(self.address, request, *arguments)


def switched_off() -> bool:
    return os.environ.get("TREEWARD_GUARD", "").lower() in ("0", "f", "false")


def borrowed_variables() -> list[str]:
    """The variables to ignore under a daemon, which inherited them from the first terminal that used it.

    A request to start in plan mode is kept, since this terminal may have made it too.
    """
    names = ("TREEWARD_GUARD", "TREEWARD_GUARD_START", "TREEHOUSE_GUARD_START")
    return [name for name in names if os.environ.get(name) != PLAN]


@cache
def ancestor_agent() -> int:
    """The process that started this hook, looking through the shells between."""
    from treeward.process import table
    from treeward.process.entry import SHELLS

    pid = os.getppid()
    while (process := table.read(pid)) and process.name in (*SHELLS, "busybox"):
        pid = process.parent
    if process is None:
        raise TreewardError("cannot find the agent that started this hook")
    return pid
