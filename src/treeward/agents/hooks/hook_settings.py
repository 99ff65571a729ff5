"""Adding treeward's hooks to a host's JSON settings, and taking them out. All else there is kept."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from treeward import text
from treeward.agents.hooks.json_file import JsonFile
from treeward.errors import TreewardError
from treeward.guard import waiting

WATCHDOG = 12  # seconds; after the hook's own deadline, and long before the host's
HOST_TIMEOUT = 60

# Most hosts let a write through if its hook is missing, crashes or is slow. This makes each of those exit 2
# with a reason. A `sleep` is the timer: it gets KILL if the hook answers, TERM if it fails, or it runs out.
# The script has no backslash or single quote, so that every login shell passes it on unchanged.
_WRAPPER = (
    "exec 3<&0; sleep {seconds} >/dev/null 2>&1 3<&- & timer=$!; "
    '(stop() {{ kill -9 $!; exit; }}; trap stop USR1; "$@" <&3 3<&- & '
    "if wait $!; then kill -9 $timer; else kill $timer; fi) & "
    "wait $timer 2>/dev/null; case $? in 137) exit 0;; 0) kill -USR1 $!;; esac; "
    '[ "$TREEWARD_GUARD" = 0 ] && exit 0; '
    'echo "treeward: {failure}" >&2; exit 2'
)

Hooks = dict[str, dict[str, Any]]  # for each event, one group in the host's own format


def failure(host: str, program: str) -> str:
    return (
        f"this call could not be checked, so it is refused: {program} is missing, broken or slow. "
        f"The user can reinstall it and run treeward setup {host}, start the agent with TREEWARD_GUARD=0, "
        "or delete the treeward hooks from its settings."
    )


def guarded_command(program: Sequence[str], host: str, seconds: float = WATCHDOG) -> str:
    wrapper = _WRAPPER.format(seconds=seconds, failure=failure(host, "$1"))
    return "exec " + text.command("/bin/sh", "-c", wrapper, "treeward-hook", *program, "hook", host)


def hooks(program: Sequence[str], host: str, matcher: str, others: Mapping[str, int]) -> Hooks:
    """The hook for the tools that `matcher` names, and one for each other event, with its time limit."""

    def group(command: str, timeout: int) -> dict[str, Any]:
        return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}

    check = {"matcher": matcher, **group(guarded_command(program, host), HOST_TIMEOUT)}
    plain = text.command(*program, "hook", host)
    groups = {event: group(plain, timeout) for event, timeout in others.items()}
    return {"PreToolUse": check, **groups}


def for_every_tool(program: Sequence[str], host: str, events: Iterable[str]) -> Hooks:
    """The same, with the usual time limits."""
    limits = {event: 30 for event in events if event != "PreToolUse"}
    if "UserPromptSubmit" in limits:
        limits["UserPromptSubmit"] += int(waiting.LONGEST)  # a mode command may wait for another writer
    return hooks(program, host, ".*", limits)


class Settings:
    def __init__(self, path: str, host: str, *, comments: bool = False) -> None:
        self.path = path
        self._host = host
        self._file = JsonFile(path, comments=comments)
        self.values: dict[str, Any] = self._file.values
        if not _has_known_form(self.values.get("hooks", {})):
            raise TreewardError(f"{text.short_path(path)} has hooks in an unknown form, and was kept")

    def commands(self, event: str) -> list[str]:
        groups = self.values.get("hooks", {}).get(event, [])
        return [str(hook.get("command", "")) for group in groups for hook in group.get("hooks", [])]

    def is_ours(self, command: object) -> bool:
        return isinstance(command, str) and "treeward" in command and command.endswith(f" hook {self._host}")

    def has(self, wanted: Hooks) -> bool:
        """Whether treeward's hooks are exactly `wanted`."""
        return self._with(wanted) == self.values

    def apply(self, wanted: Hooks) -> bool:
        """Make treeward's hooks exactly `wanted`. Returns whether the file had to change."""
        if self.has(wanted):
            return False
        self.values = self._with(wanted)
        self._file.set("hooks", self.values.get("hooks"))
        return True

    def _with(self, wanted: Hooks) -> dict[str, Any]:
        values = copy.deepcopy(self.values)
        events = values.get("hooks", {})
        for event in dict.fromkeys([*events, *wanted]):
            before = events.get(event, [])
            after = self._replace_ours(before, wanted.get(event))
            if after:
                events[event] = after
            elif before:
                del events[event]
        if events:
            values["hooks"] = events
        elif self.values.get("hooks"):
            del values["hooks"]
        return values

    def _replace_ours(self, groups: list[Any], ours: dict[str, Any] | None) -> list[Any]:
        result = []
        for group in groups:
            others = [hook for hook in group.get("hooks", []) if not self.is_ours(hook.get("command"))]
            if others == group.get("hooks", []):
                result.append(group)
            elif others:
                result.append({**group, "hooks": others})
            elif ours:
                # In its old place, since Codex remembers trust by position.
                result.append(ours)
                ours = None
        return [*result, ours] if ours else result


def _has_known_form(events: object) -> bool:
    def objects(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(item, dict) for item in value)

    return isinstance(events, dict) and all(
        objects(groups) and all(objects(group.get("hooks", [])) for group in groups)
        for groups in events.values()
    )
