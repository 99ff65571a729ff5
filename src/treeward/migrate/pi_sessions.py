"""The entries that pi-session-mode saves in a Pi session, versions 1 to 5."""

from typing import Any

from treeward import files
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, LAZY, PLAN
from treeward.guard.places import MAX_PATH
from treeward.guard.saved import Selection
from treeward.guard.write_locks import MAX_WRITE_LOCKS
from treeward.vcs import layout

ENTRY_TYPE = "session-mode"
PLAN_ENTRY = {"version": 1, "mode": "plan"}  # what every release of it can read


def read(data: object, cwd: str) -> Selection:
    """The selection in an entry's data. Raises TreewardError unless its form is exactly a known one."""
    if isinstance(data, dict) and type(data.get("version")) is int:
        if data["version"] > 5:
            raise TreewardError(f"pi-session-mode saved version {data['version']}, and only 1 to 5 are read")
        if selection := _selection(data, files.real_path(cwd)):
            return selection
    raise TreewardError("the state that pi-session-mode saved is damaged")


def _selection(data: object, cwd: str) -> Selection | None:
    match data:
        case {"version": 1 | 2 | 3, "mode": "plan", **rest} if not rest:
            return Selection(PLAN)
        case {"version": 1, "mode": "implement", **rest} if not rest:
            return Selection(IMPLEMENT)
        case {"version": 2, "mode": "implement", "scope": scope, **rest} if not rest:
            return _scoped(scope, (), cwd)
        case {"version": 3, "mode": "implement", "scope": scope, "files": files, **rest} if not rest:
            return _scoped(scope, tuple(files), cwd) if _are_paths(files) else None
        case {"version": 4, "mode": "implement", "scope": scope, **rest} if set(rest) <= {"files"}:
            return _lazy(scope, granted) if (granted := _grants(rest)) is not None else None
        case {"version": 5, "mode": "implement", "scope": scope, **rest} if "folders" in rest:
            if granted := _grants(rest):
                return _lazy(scope, granted) or _scoped(scope, granted, cwd)
    return None


def _grants(lists: dict[object, Any]) -> tuple[str, ...] | None:
    """The files and folders, as a selection spells them. None if the lists are damaged."""
    if not (set(lists) <= {"files", "folders"} and all(map(_are_paths, lists.values()))):
        return None
    return (*lists.get("files", ()), *(f"{path}/" for path in lists.get("folders", ())))


def _lazy(scope: object, granted: tuple[str, ...]) -> Selection | None:
    match scope:
        case {"kind": "lazy", "originCwd": origin, **rest} if not rest and _are_paths([origin]):
            return Selection(LAZY, origin, files=granted)
    return None


def _scoped(scope: object, files: tuple[str, ...], cwd: str) -> Selection | None:
    match scope:
        case {"kind": "none", **rest} if files and not rest:
            return Selection(IMPLEMENT, files=files)
        case {"kind": "cwd", **rest} if not rest:
            root = layout.root_of(cwd) if files else None
            return Selection(IMPLEMENT, roots=(root,) if root else (), files=files)
        case {"kind": "roots", "roots": roots, "originCwd": origin, **rest} if not rest:
            if _are_paths(roots) and _are_paths([origin]):
                return Selection(IMPLEMENT, origin, tuple(roots), files)
    return None


def _are_paths(value: object) -> bool:
    return (
        isinstance(value, list)
        and 0 < len(value) <= MAX_WRITE_LOCKS
        and all(isinstance(path, str) and path.startswith("/") for path in value)
        and not any(path.endswith("/") for path in value if path != "/")  # a file must not pass for a folder
        and all("\0" not in path and len(path) <= MAX_PATH for path in value)
        and len(set(value)) == len(value)
    )
