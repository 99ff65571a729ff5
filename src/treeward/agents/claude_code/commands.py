"""The /treeward: commands. They are answered in the prompt hook, so the model never sees them."""

import json
from typing import NamedTuple

from treeward import text
from treeward.agents.hooks import events
from treeward.errors import TreewardError
from treeward.guard import places, reports


class Command(NamedTuple):
    hint: str  # its arguments
    description: str


COMMANDS = {
    "plan": Command("", "Release every worktree, and only read"),
    "implement": Command("[paths]", "Become the one writer of this worktree, or of those named"),
    "leases": Command("[path]", "Show the worktrees that this session holds"),
    "grants": Command("[path]", "Show the files outside git that this session may write"),
}


def run(event: events.Event, link: events.Link, host_plan: bool | None) -> str:
    """Carry out the command in the prompt, and return what to show the user."""
    try:
        command, *arguments = places.split_typed(event.string("prompt"))
        if "agent_id" in event.fields:
            raise TreewardError("a subagent cannot run these commands")
        link.follow(host_plan)
        return _run(command.partition(":")[2], arguments, link, event.cwd)
    except (TreewardError, OSError) as error:
        return f"treeward: {error}"


def _run(name: str, arguments: list[str], link: events.Link, cwd: str) -> str:
    warning = ""
    match name, arguments:
        case "plan", []:
            warning = reports.uncommitted(link.plan())
        case "implement", _:
            link.implement(arguments, cwd)
        case (("leases" | "grants"), ([] | [_])):
            return json.dumps(link.report(name, "".join(arguments), cwd), indent=2)
        case _:
            usage = "\n".join(f"/treeward:{known} {one.hint}".strip() for known, one in COMMANDS.items())
            raise TreewardError(f"cannot run {text.printable(name[:40])} like that. Use one of:\n{usage}")
    return f"treeward: {link.describe().situation}\n{warning}".strip()
