"""What a session had chosen, in a form that can be saved."""

from typing import Any, NamedTuple

from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, LAZY, PLAN

VERSION = 1


class Selection(NamedTuple):
    """IMPLEMENT with neither roots nor files means the working directory's worktree.

    `origin` is the directory in which the session started, or "" if any will do.
    `slots` pairs the root of each pool slot involved with its lease id at the time, "" if it had no lease.
    `implicit` means that writes chose the roots, and not the user.
    """

    mode: str
    origin: str = ""
    roots: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    slots: tuple[tuple[str, str], ...] = ()
    implicit: bool = False

    def to_json(self) -> dict[str, Any]:
        lists = {"roots": list(self.roots), "files": list(self.files), "slots": dict(self.slots)}
        return {
            "version": VERSION,
            "mode": self.mode,
            "origin": self.origin,
            "implicit": self.implicit,
        } | lists

    @classmethod
    def from_json(cls, value: object) -> "Selection":
        """Raises TreewardError for anything that `to_json` would not have written."""
        match value:
            case {"version": int(version)} if version > VERSION:
                raise TreewardError(f"the saved state has version {version}, which needs a newer treeward")
            case {
                "version": 1,
                "mode": str(mode),
                "origin": str(origin),
                "roots": list(roots),
                "files": list(files),
                "slots": dict(slots),
                "implicit": bool(implicit),
                **rest,
            } if (
                not rest
                and mode in (LAZY, PLAN, IMPLEMENT)
                and all(map(_is_path, [origin or "/", *roots, *files, *slots]))
                and all(isinstance(lease_id, str) for lease_id in slots.values())
            ):
                return cls(mode, origin, tuple(roots), tuple(files), tuple(slots.items()), implicit)
        raise TreewardError("the saved state is damaged")


def _is_path(value: object) -> bool:
    return isinstance(value, str) and value.startswith("/") and "\0" not in value
