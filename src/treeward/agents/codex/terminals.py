"""Which session a new one replaces. Codex reports `/new` as a fresh start, so this goes by the terminals."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.guard.keeper import client
from treeward.guard.saved import SessionFile
from treeward.process import identity, table
from treeward.process.identity import Identity
from treeward.vcs import layout


class Planner(NamedTuple):
    """An earlier session that could only read, and whose terminal is still open."""

    session: str
    is_replaced: bool  # false if a terminal has been opened since, so that the new session may be that one's


def within(directory: str) -> list[Identity]:
    """The daemon does not say which terminal a session has, so these are all of Codex's there."""
    found = (
        identity.identify(each.pid)
        for each in table.snapshot()
        if each.terminal and each.name.startswith("codex") and "app-server" not in table.arguments(each.pid)
        if any(
            files.within(path, directory)
            for path in (table.directory(each.pid) or "/", *table.arguments(each.pid))
        )
    )
    return [each for each in found if each]


def arrive(session_id: str, cwd: str, pid: int, *, is_daemon: bool) -> Planner | None:
    """Record the terminals that a new session may be in, and find a planner that it may replace."""
    root = layout.root_of(files.real_path(cwd)) or files.real_path(cwd)
    here = set(within(root) if is_daemon else filter(None, [identity.identify(pid)]))
    directory, own = f"{writers.state_directory()}/codex-terminals", client.plain_id(session_id)
    repository, earlier = layout.store_of(root) if layout.root_of(root) else root, {}
    # A name with a dot is a file that another hook is still writing.
    for name in (each for each in files.names_in(directory) if "." not in each):
        place, terminals = _read(f"{directory}/{name}")
        if all(identity.liveness(each) == identity.GONE for each in terminals):
            files.remove_file(f"{directory}/{name}")
        elif name != own and place == repository and (terminals & here or not here):
            earlier[name] = terminals
    here = here or here.union(*earlier.values())  # `/new` can make a worktree, and leave its terminal outside
    unused = here.difference(*earlier.values())
    planner = next(filter(_only_reads, earlier), "")
    if len(here) == 1:
        for name in earlier:
            files.remove_file(f"{directory}/{name}")
    os.makedirs(directory, 0o700, exist_ok=True)
    files.replace_file(f"{directory}/{own}", json.dumps([repository, [*(unused or here)]]).encode(), 0o600)
    return Planner(planner, is_replaced=not unused) if planner else None


def _read(path: str) -> tuple[str, set[Identity]]:
    with suppress(ValueError, TypeError):
        repository, terminals = json.loads(files.read_bytes(path) or b"")
        return repository, {Identity(*each) for each in terminals}
    return "", set()


def _only_reads(session: str) -> bool:
    with suppress(TreewardError, OSError):
        saved = SessionFile(f"codex.{session}").read()
        return bool(saved and saved.only_reads)
    return True
