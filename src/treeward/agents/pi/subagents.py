"""Which calls of pi-subagents' tools only read. Whatever is not listed here is taken to write."""

from typing import Any

from treeward.agents.pi.link import Link
from treeward.errors import TreewardError

TOOLS = ("subagent", "subagent_supervisor")

# These look at runs and definitions, or end runs.
_ACTIONS = {
    "subagent": (
        *("list", "get", "models", "guide", "validate", "doctor", "status", "children.list", "debug.run"),
        *("stop", "interrupt", "dismiss", "command.status", "command.cancel"),
        *("mission.list", "mission.show", "lane.status", "refine.show", "inspector.status", "project.status"),
        *("watchdog.status", "watchdog.check", "watchdog.recommend-model"),
        *("schedule.list", "schedule.show", "schedule.history"),
    ),
    "subagent_supervisor": ("list", "pending", "status"),
}
_LAUNCH_OPTIONS = (
    *("agent", "task", "model", "fast", "async", "context", "includeProgress", "maxOutput"),
    *("timeoutMs", "maxRuntimeMs", "toolTimeoutMs", "toolBudget", "usageBudget"),
)
_OFF = {"outputMode": "inline", "isolation": "none"} | dict.fromkeys(
    ("output", "worktree", "share", "artifacts", "mission", "acceptance"), False
)
_READING_TOOLS = ("read", "grep", "find", "ls", "watchdog_diff", "contact_supervisor")
# Each of these adapters starts its program in a read-only mode.
_EXTERNAL = {"claude-code": "claude", "codex-exec": "codex", "cursor-agent": "cursor-agent"}
# The parts of a definition that write a file, or run code that its list of tools does not show.
_POWERS = (
    *("output", "outputMode", "defaultProgress", "defaultAcceptance", "memory", "machine", "launcher"),
    *("extensions", "subagentOnlyExtensions", "mcpDirectTools", "allowNestedSubagents"),
)


def doubt(link: Link, tool: str, arguments: dict[str, Any]) -> str:
    """Why this call may write, or "" if it is verified not to."""
    nested = arguments.get("options", {})
    if not isinstance(nested, dict):
        return "its options are not an object"
    given = [item for item in (*arguments.items(), *nested.items()) if item[0] != "options"]
    if any(key in nested and nested[key] != value for key, value in arguments.items()):
        return "it gives one option two values"
    action = arguments.get("action")
    if action is not None or tool != "subagent":
        return "" if action in _ACTIONS[tool] else f"the action {str(action)[:40]!r} may change something"
    for key, value in given:
        if key not in _LAUNCH_OPTIONS and (key not in _OFF or value != _OFF[key]):
            return f"with the option {key[:40]!r}, a subagent may write"
    name = arguments.get("agent")
    if not isinstance(name, str):
        return "it names no agent"
    try:
        definition = link.ask("subagent", name=name)
    except TreewardError as error:
        return f"the subagent {name[:40]!r} cannot be verified: {error}"
    problem = definition_problem(definition)
    return problem and f"the subagent {name[:40]!r} is not verified as read-only: {problem}"


def definition_problem(definition: object) -> str:
    if not isinstance(definition, dict):
        return "it has no definition"
    for power in _POWERS:
        if definition.get(power) and (power, definition[power]) != ("outputMode", "inline"):
            return f"its definition sets {power}"
    tools = definition.get("tools")
    match definition.get("runner"):
        case None | {"type": "pi"}:
            if not (isinstance(tools, list) and tools):
                return "it has no list of tools"
            return next((f"it has the tool {tool}" for tool in tools if tool not in _READING_TOOLS), "")
        case {"type": "external-cli", "adapter": str(adapter), "command": str(command), **rest} if (
            _EXTERNAL.get(adapter) == command and rest.keys() <= {"promptDelivery"} and tools is None
        ):
            return ""
    return "its runner is not a stock read-only one"
