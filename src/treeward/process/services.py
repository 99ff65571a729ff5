"""Telling a daemon that may be serving other work by its conduct, whatever its name."""

import os
import time

from treeward import files
from treeward.errors import ProcessUnknown
from treeward.process import table
from treeward.process.entry import Process

STARTUP = 1.0  # seconds that a new daemon has to leave the slot and start listening


def among(selected: list[Process], slot: str, command: Process | None, *, patient: bool) -> list[Process]:
    """Those that have their own session, keep out of the slot and the temp directory, and listen."""
    detached = _detached(selected, command)
    if patient:
        _await_startup(detached, slot)
    return [process for process in detached if _serves(process, slot)]


def _detached(selected: list[Process], command: Process | None) -> list[Process]:
    inherited = (0, command.pid, command.session) if command else (0,)
    candidates = [each for each in selected if not each.terminal and each.session not in inherited]
    leaders = [each for each in candidates if each.session == each.pid]
    # A daemon that forks twice stays in the session and group of a leader that has gone.
    heirs = [each for each in candidates if each.pid != each.session == each.group and _is_gone(each.session)]
    if heirs:
        # The caller's own session may have lost its leader too. Its older members give that away.
        strangers = set(table.snapshot()).difference(selected)
        heirs = [
            heir
            for heir in heirs
            if not any(each.session == heir.session and _order(each) < _order(heir) for each in strangers)
        ]
    return leaders + heirs


def _order(process: Process) -> tuple[int, int]:
    return process.start, process.pid


def _is_gone(pid: int) -> bool:
    try:
        return table.read(pid) is None
    except ProcessUnknown:
        return False


def _await_startup(detached: list[Process], slot: str) -> None:
    """The command that starts a daemon often exits before the daemon is ready."""
    deadline = time.monotonic() + STARTUP
    for process in detached:
        while table.age(process) < STARTUP and time.monotonic() < deadline:
            if table.read_if_possible(process.pid) != process or _serves(process, slot):
                break
            time.sleep(0.02)


def _serves(process: Process, slot: str) -> bool:
    pid = process.pid
    directory = table.directory(pid)
    if directory is None or any(files.within(directory, place) for place in (slot, *_temporary(pid))):
        return False
    if not (addresses := table.listening(pid)):
        return False
    used = [*addresses, *table.open_files(pid), table.executable(pid) or "", *_named_files(pid, slot)]
    return not any(_leads_into(path, slot) for path in used if os.path.isabs(path))


def _temporary(pid: int) -> set[str]:
    """Where tests put the servers that they start."""
    places = ("/tmp", "/var/tmp", os.environ.get("TMPDIR"), table.variable(pid, "TMPDIR"))
    return {os.path.realpath(place) for place in places if place and os.path.isabs(place)} - {"/"}


def _leads_into(path: str, slot: str) -> bool:
    # A virtualenv's interpreter is a link out of the slot, so its folder is resolved apart from it.
    return any(files.within(os.path.realpath(each), slot) for each in (os.path.dirname(path), path))


def _named_files(pid: int, slot: str) -> list[str]:
    """The paths on its command line. An interpreter closes its script, which leaves only these to go by."""
    if not (arguments := table.arguments(pid)):
        return []
    words = [word.partition("=")[2] if word.startswith("-") else word for word in arguments]
    found = [word for word in words if os.path.isabs(word)]
    if "/" not in arguments[0]:
        import shutil

        found.append(shutil.which(arguments[0], path=table.variable(pid, "PATH")) or "")
    if "-m" in arguments[:-1]:
        module = arguments[arguments.index("-m") + 1].replace(".", "/")
        words += [f"{module}.py", f"{module}/__main__.py"]
    # It has moved since it started, and only a shell's PWD still says from where.
    for start in {slot, table.variable(pid, "PWD") or slot}:
        found += filter(os.path.isfile, (os.path.join(start, word) for word in words))
    return found
