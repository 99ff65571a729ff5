"""A signal may reach only the session's own processes."""

import os
import subprocess
import time

from treeward import text
from treeward.errors import TreewardError
from treeward.guard.shared import owners
from treeward.guard.shared.scene import Scene, working_agents
from treeward.pool.record import Record
from treeward.process import table
from treeward.process.entry import Process
from treeward.vcs import layout

_PATIENCE = 5.0  # seconds, so that a hook answers before its own deadline
_MOST_NAMED = 3


def check(
    scene: Scene,
    directory: str,
    *,
    pids: list[int],
    pickers: list[list[list[str]] | None],
    groups: bool,
    panes: bool,
    hint: list[str],
    root: bool,
) -> None:
    place = directory if os.path.isdir(directory) else scene.cwd
    offer = f"To end only this session's own: {text.command('treeward', 'kill', *hint or ['NAME'])}"
    offer += "" if hint else ", or treeward kill --port N"
    chosen = list(pids)
    for picker in pickers:
        printed = None if picker is None else _run(picker, place, scene.began + _PATIENCE)
        if printed is None:
            raise TreewardError(f"the guard cannot tell which processes it would reach. {offer}")
        chosen += (-pid if groups else pid for pid in printed)
    hit = _reached(chosen)
    if any(picker and picker[0][0] == "tmux" for picker in pickers):
        hit = table.with_descendants(hit, table.snapshot())
    writer = scene.session.writer
    owner = owners.Owner(
        writer.pid,
        layout.root_of(scene.cwd) or layout.root_of(scene.session.origin) or "",
        owners.started_by_session(writer.pid, writer.session_id),
        lambda record: _is_spare_slot(scene, record),
    )
    found = ((each, owner.whose(each, in_pane=panes)) for each in hit if root or _may_signal(each))
    # One that has ended since may have been a picker, or a hook.
    others = [f"{_name(each)}, which {whose}" for each, whose in found if whose and table.read(each.pid)]
    if others:
        more = len(others) - _MOST_NAMED
        named = "; ".join(others[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
        free_port = (
            "\nIf another's server has the port that you need, use another port." if "--port" in hint else ""
        )
        raise TreewardError(f"it would reach {named}.\n{offer}{free_port}")


def _run(picker: list[list[str]], directory: str, deadline: float) -> list[int] | None:
    """The numbers that a picker prints. Only the programs themselves know what their options choose."""
    output = b""
    for stage in picker:
        try:
            output = subprocess.run(
                stage,
                input=output,
                cwd=directory,
                env={**os.environ, "COLUMNS": "10000"},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                timeout=deadline - time.monotonic(),
                start_new_session=True,
                check=False,
            ).stdout
        except FileNotFoundError:  # the agent's shell may have a longer PATH than ours
            return [] if stage is picker[0] else None
        except subprocess.TimeoutExpired:
            return None
    return [int(word) for word in output.split() if word.isdigit() and len(word) < 11 and int(word)]


def _reached(pids: list[int]) -> list[Process]:
    """As for kill(2), a negative number is a group, and -1 is everybody."""
    if all(pid > 0 for pid in pids):
        return list(filter(None, map(table.read, dict.fromkeys(pids))))
    return [each for each in table.snapshot() if not {each.pid, -each.group, -1}.isdisjoint(pids)]


def _may_signal(process: Process) -> bool:
    try:
        os.kill(process.pid, 0)
    except (PermissionError, ProcessLookupError):
        return False
    return True


def _is_spare_slot(scene: Scene, record: Record) -> bool:
    """Whether it is a further slot of the session's, in which no agent works, such as a subagent."""
    return scene.session.tenant.owns(record.path) and not working_agents(record)


def _name(process: Process) -> str:
    line = " ".join(table.arguments(process.pid)[1:])
    shown = f"{process.name} {line}".strip()
    shown = shown if len(shown) <= 60 else f"{shown[:25]}...{shown[-32:]}"
    return f"`{text.printable(shown)}` (pid {process.pid})"
