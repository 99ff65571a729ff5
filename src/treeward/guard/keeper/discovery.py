"""Finding live sessions from outside, and telling a person's command from a model's."""

import os
from typing import Any

from treeward import text, writers
from treeward.errors import TreewardError
from treeward.guard.keeper import client

# What the hosts set in the model's shell. They outlast a break in the line of parents.
_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "PI_SESSION_ID")
# Not CLAUDECODE, which Claude Code's editor extensions set in the user's own terminals too.
_AGENT_VARIABLES = (*_SESSION_VARIABLES, "CLAUDE_PID", "CLAUDE_CODE_CHILD_SESSION")


def own() -> list[str]:
    """The addresses of the sessions that this process may be running inside."""
    from treeward.process import table

    addresses = client.addresses()
    ids = {os.environ.get(name) for name in _SESSION_VARIABLES}
    pids = {str(process.pid) for process in table.lineage(os.getpid())} | {os.environ.get("CLAUDE_PID", "")}
    by_id = [address for address in addresses if address.split(".", 2)[-1] in ids]
    by_pid = [address for address in addresses if address.partition(".")[0] in pids]
    return [address for address in by_id if address in by_pid] or by_id or by_pid


def inside_agent() -> bool:
    return any(map(os.environ.get, _AGENT_VARIABLES)) or bool(describe(own()))


def describe(addresses: list[str]) -> list[dict[str, Any]]:
    """What each live one says of itself, with its `address`."""
    found = []
    for address in addresses:
        try:
            found.append({**client.call(address, "describe"), "address": address})
        except client.NoKeeper:
            continue
    return found


def fitting(session_id: str, cwd: str) -> list[dict[str, Any]]:
    """The sessions whose id starts so; else this process's own; else those at work in `cwd`'s worktree."""
    if session_id:
        named = [name for name in client.addresses() if name.split(".", 2)[-1].startswith(session_id[:64])]
        found = [
            one for one in describe(named or client.addresses()) if one["session"].startswith(session_id)
        ]
        found = [one for one in found if one["session"] == session_id] or found
        twins = own() if len(found) > 1 else []  # one saved session, resumed in two terminals
        return [one for one in found if one["address"] in twins] or found
    if ours := describe(own()):
        return ours
    root = writers.root_of(os.path.realpath(cwd))
    everyone = describe(client.addresses())
    return [one for one in everyone if not root or root in (writers.root_of(one["origin"]), *one["roots"])]


def choose(session_id: str, cwd: str) -> dict[str, Any]:
    """The one session that fits. Otherwise raises, with a list."""
    found = fitting(session_id, cwd)
    if len(found) == 1:
        return found[0]
    listed = found or describe(client.addresses())
    if not listed:
        raise TreewardError("no guarded Claude Code or Codex session is running")
    rows = "".join(f"\n  {_row(one)}" for one in listed)
    problem = "more than one session fits" if found else "no session fits"
    raise TreewardError(f"{problem}. Name one with --session ID:{rows}")


def _row(one: dict[str, Any]) -> str:
    where = text.short_path(one["origin"])
    return f"{text.printable(one['session'])}  {one['host']} (pid {one['pid']})  {one['segment']}  {where}"
