"""treehouse's state file: reading it, and fencing off the entries that treeward takes over."""

import hashlib
import json
import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from treeward import files, locks, text
from treeward.errors import TreewardError
from treeward.interop.treehouse import FENCE_LABEL, MARKER, RECOVERED_LABEL, STATE_FILE

NEWEST = 4
# What each entry said before it was fenced. treehouse drops any field of its own file that it does not know.
JOURNAL = "treeward-import.json"
JOURNAL_VERSION = 1
PATIENCE = 120.0

Entry = dict[str, Any]

_SEAL = {key: value for key, value in json.loads(MARKER).items() if key != "worktrees"}
_TYPES = {
    **dict.fromkeys(("name", "path", "created_at", "base_branch"), str),
    **dict.fromkeys(("lease_id", "lease_holder", "leased_at"), str),
    **dict.fromkeys(("owner_pid", "owner_started_at", "lease_holder_pid", "lease_holder_start"), int),
    **dict.fromkeys(("leased", "destroying"), bool),
    "seeded_paths": list,
}
# Once a process named here is gone, treehouse would lift the fence. A lease's id would let its client in.
_LIFTING = ("owner_pid", "owner_started_at", "lease_holder_pid", "lease_holder_start", "lease_id")


class State(NamedTuple):
    pool: str
    header: dict[str, Any]  # all of the file but its entries
    entries: list[Entry]
    damaged: bytes | None  # the file's content, if it could not be read

    def original(self, entry: Entry) -> Entry:
        """The entry as treehouse last had it."""
        if not is_fenced(entry):
            return entry
        saved = _read_journal(self.pool).get(entry["path"])
        return (
            saved if isinstance(saved, dict) and _is_entry(saved) else _unknown(entry["name"], entry["path"])
        )


def lock(pool: str, notify: Callable[[str], None]) -> locks.Lock:
    """The lock that every treehouse command takes."""
    path = f"{pool}/treehouse-state.lock"
    if held := locks.try_lock(path):
        return held
    notify(f"Waiting for a treehouse command that is at work in {text.short_path(pool)}")
    if held := locks.wait_for_lock(path, PATIENCE):
        return held
    raise TreewardError(f"a treehouse command is still holding {text.short_path(path)}; try again later")


def read(pool: str) -> State:
    """Like treehouse, this takes any checkout two levels down for a slot, whatever the file says."""
    source = f"{pool}/{STATE_FILE}"
    content = files.read_bytes(source)
    try:
        header = {} if content is None else json.loads(content)
    except (ValueError, RecursionError):
        header = None
    if isinstance(header, dict):
        _require_known_version(header, source)
        listed = header.pop("worktrees", None) or []
        if isinstance(listed, list) and all(isinstance(each, dict) and _is_entry(each) for each in listed):
            return State(pool, header, _with_unlisted(pool, listed), None)
    return State(pool, {}, _with_unlisted(pool, []), content)


def _require_known_version(header: dict[str, Any], source: str) -> None:
    version = header.get("version") or 0
    if version != _SEAL["version"] and (type(version) is not int or not 0 <= version <= NEWEST):
        raise TreewardError(
            f"{text.short_path(source)} has treehouse's state version {version!r}; "
            f"treeward reads up to version {NEWEST}"
        )


def _is_entry(entry: Entry) -> bool:
    typed = all(entry.get(key) is None or type(entry[key]) is kind for key, kind in _TYPES.items())
    path = entry.get("path")
    return typed and entry.get("name") is not None and bool(path and path[0] == "/" and "\0" not in path)


def _with_unlisted(pool: str, entries: list[Entry]) -> list[Entry]:
    listed = {files.real_path(entry["path"]) for entry in entries}
    unlisted = (
        _unknown(name, path)
        for name in sorted(files.names_in(pool))
        for path in (f"{pool}/{name}/{leaf}" for leaf in sorted(files.names_in(f"{pool}/{name}")))
        if any(os.path.lexists(f"{path}/{marker}") for marker in (".git", ".jj"))
        and files.real_path(path) not in listed
    )
    return [*entries, *unlisted]


def _unknown(name: str, path: str) -> Entry:
    return {"name": name, "path": path, "leased": True, "lease_holder": RECOVERED_LABEL}


def workspace_name(entry: Entry) -> str:
    """What treehouse calls a slot's jj workspace."""
    return f"th-{hashlib.sha256(os.fsencode(entry['path'])).hexdigest()[:32]}"


def is_fenced(entry: Entry) -> bool:
    # treehouse itself never marks an entry as being destroyed without naming the process that does it.
    return bool(entry.get("destroying") and not entry.get("owner_pid"))


def fence(state: State, paths: Collection[str]) -> None:
    """Under treehouse's lock, put these entries beyond its reach in one step.

    They must stay listed, or treehouse would adopt them afresh. It neither hands out, resets nor prunes
    one that is being destroyed, and with no owner to die that never ends. The fields that it signs stay.
    """
    entries = [_fenced(entry) if entry["path"] in paths else entry for entry in state.entries]
    shared = any(not is_fenced(entry) and os.path.lexists(entry["path"]) for entry in entries)
    header = state.header if shared else _SEAL
    if (header, entries) == (state.header, state.entries):
        return
    fresh = {each["path"]: each for each in state.entries if each["path"] in paths and not is_fenced(each)}
    _write_journal(state.pool, _read_journal(state.pool) | fresh)
    if state.damaged:
        files.replace_file(f"{state.pool}/{STATE_FILE}.damaged", state.damaged)
    content = json.dumps({**header, "worktrees": entries}, indent=2)
    files.replace_file(f"{state.pool}/{STATE_FILE}", f"{content}\n".encode())


def _fenced(entry: Entry) -> Entry:
    kept = {key: value for key, value in entry.items() if key not in _LIFTING}
    return {**kept, "destroying": True, "leased": True, "lease_holder": FENCE_LABEL}


def settle(pool: str, paths: Collection[str]) -> None:
    """treeward's own records have these entries now."""
    journal = _read_journal(pool)
    if not journal.keys().isdisjoint(paths):
        _write_journal(pool, {path: entry for path, entry in journal.items() if path not in paths})


def _read_journal(pool: str) -> dict[str, Any]:
    source = f"{pool}/{JOURNAL}"
    try:
        stored = json.loads(files.read_bytes(source) or b"")
        if stored["version"] > JOURNAL_VERSION:
            raise TreewardError(
                f"{text.short_path(source)} has format version {stored['version']}, from a newer treeward"
            )
        return dict(stored["entries"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}


def _write_journal(pool: str, entries: dict[str, Any]) -> None:
    if entries:
        content = json.dumps({"version": JOURNAL_VERSION, "entries": entries})
        files.replace_file(f"{pool}/{JOURNAL}", content.encode())
    else:
        files.remove_file(f"{pool}/{JOURNAL}")
