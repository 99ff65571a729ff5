"""Finds live sessions from outside, and tells a person's command from a model's."""

import contextlib
import os

from treeward import files, text
from treeward.agents.registry import HOSTS
from treeward.errors import TreewardError
from treeward.guard.keeper import client
from treeward.guard.keeper.client import Description, Keeper
from treeward.process import table
from treeward.vcs import layout


def own() -> list[Keeper]:
    """The keepers of the sessions that this process may be running inside."""
    # The variables still lead to the agent when a process between it and us has exited.
    ids = {os.environ.get(name) for host in HOSTS.values() for name in host.session_variables}
    pids = {os.environ.get(name) for host in HOSTS.values() for name in host.pid_variables}
    pids |= {str(process.pid) for process in table.lineage(os.getpid())}
    keepers = client.keepers()
    by_id = [keeper for keeper in keepers if keeper.session_id in ids]
    by_pid = [keeper for keeper in keepers if keeper.agent_pid in pids]
    return [keeper for keeper in by_id if keeper in by_pid] or by_id or by_pid


def inside_agent() -> bool:
    names = [host.session_variables + host.pid_variables + host.other_variables for host in HOSTS.values()]
    return any(os.environ.get(name) for group in names for name in group) or bool(describe(own()))


def describe(keepers: list[Keeper]) -> list[Description]:
    """The sessions of those keepers that are still running."""
    found = []
    for keeper in keepers:
        with contextlib.suppress(client.NoKeeper):
            found.append(keeper.describe())
    return found


def fitting(session_id: str, cwd: str) -> list[Description]:
    """The sessions whose id starts with `session_id`. With none, our own, or those in `cwd`'s worktree."""
    if session_id:
        named = [keeper for keeper in client.keepers() if keeper.session_id.startswith(session_id[:64])]
        found = [one for one in describe(named or client.keepers()) if one.session.startswith(session_id)]
        found = [one for one in found if one.session == session_id] or found
        # One saved session can be resumed in two terminals. Prefer the one that we run inside.
        inside = [keeper.address for keeper in own()] if len(found) > 1 else []
        return [one for one in found if one.keeper.address in inside] or found
    if ours := describe(own()):
        return ours
    root = layout.root_of(files.real_path(cwd))
    everyone = describe(client.keepers())
    return [one for one in everyone if not root or root in (layout.root_of(one.origin), *one.roots)]


def choose(session_id: str, cwd: str) -> Description:
    """The one session that fits. Otherwise raises, with a list."""
    found = fitting(session_id, cwd)
    if len(found) == 1:
        return found[0]
    listed = found or describe(client.keepers())
    if not listed:
        raise TreewardError("no guarded session is running that this command can reach")
    rows = "".join(f"\n  {_row(one)}" for one in listed)
    problem = "more than one session fits" if found else "no session fits"
    raise TreewardError(f"{problem}. Name one with --session ID:{rows}")


def _row(one: Description) -> str:
    where = text.short_path(one.origin)
    return f"{text.printable(one.session)}  {one.host} (pid {one.pid})  {one.segment}  {where}"
