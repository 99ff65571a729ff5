"""What a session has chosen to hold, and the file in which a keeper saves that for a resume or a crash."""

import contextlib
import json
import os
import time
from typing import Any, NamedTuple

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.guard import IMPLEMENT, LAZY, PLAN
from treeward.pool.release import start_directories
from treeward.vcs import layout

VERSION = 2  # adds granted folders. A state with none is still saved as version 1.
KEPT_FOR = 180 * 86400  # seconds since the session was last used


class Selection(NamedTuple):
    """What to restore. IMPLEMENT with neither roots nor files means the working directory's worktree.

    `origin` is the directory in which the session started, or "" if any will do.
    `files` are the grants, in which a folder ends in a slash.
    `slots` pairs the root of each pool slot involved with its lease id at the time, "" if it had no lease.
    `implicit` means that writes chose the roots, and not the user.
    """

    mode: str
    origin: str = ""
    roots: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    slots: tuple[tuple[str, str], ...] = ()
    implicit: bool = False

    @property
    def only_reads(self) -> bool:
        """Whether no worktree may be written, which also holds for a session with nothing but grants."""
        return self.mode == PLAN or (self.mode == IMPLEMENT and bool(self.files) and not self.roots)

    def to_json(self) -> dict[str, Any]:
        held = {"roots": list(self.roots), "files": list(self.files), "slots": dict(self.slots)}
        version = 2 if any(path.endswith("/") for path in self.files) else 1
        header = {"version": version, "mode": self.mode, "origin": self.origin}
        return {**header, "implicit": self.implicit, **held}

    @classmethod
    def from_json(cls, value: object) -> "Selection":
        """Raises TreewardError for anything that `to_json` would not have written."""
        match value:
            case {"version": int(version)} if version > VERSION:
                raise TreewardError(f"the saved state has version {version}, which needs a newer treeward")
            case {
                "version": 1 | 2,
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


class SessionFile:
    def __init__(self, name: str) -> None:
        self._directory = f"{writers.state_directory()}/saved"
        self._path = f"{self._directory}/{name}.json"
        self._written: Selection | None = None

    def read(self) -> Selection | None:
        """None for a new session. Raises TreewardError if what was saved cannot be used."""
        content = files.read_bytes(self._path)
        if content is None:
            return None
        try:
            value = json.loads(content)
        except (ValueError, RecursionError):
            value = None
        return Selection.from_json(value)

    def write(self, selection: Selection) -> None:
        if selection == self._written:
            return
        try:
            os.makedirs(self._directory, 0o700, exist_ok=True)
            files.replace_file(self._path, json.dumps(selection.to_json()).encode(), 0o600)
        except OSError as error:
            raise TreewardError(f"cannot save the session's state: {error}") from None
        self._written = selection

    def remove(self) -> None:
        files.remove_file(self._path)

    def note_use(self) -> None:
        with contextlib.suppress(OSError):  # an unguarded session has no file
            os.utime(self._path)

    def follows_plan(self, cwd: str, lease_id: str | None) -> bool:
        """Whether this host's last session under that lease, or else in `cwd`'s worktree, was in plan."""
        host, here = os.path.basename(self._path).partition(".")[0], None
        for _, name in sorted(self._last_uses(), reverse=True):
            if not (name.startswith(f"{host}.") and name.endswith(".json")):
                continue
            try:
                other = SessionFile(name.removesuffix(".json")).read()
                if other and lease_id and lease_id in dict(other.slots).values():
                    return other.only_reads
                if (
                    other
                    and not here
                    and files.within(cwd, layout.root_of(other.origin or "/") or other.origin)
                ):
                    here = other
            except (TreewardError, OSError):
                continue
            if here and not lease_id:
                break
        return bool(here and here.only_reads)

    def forget_old_sessions(self) -> None:
        for used, name in self._last_uses():
            if time.time() - used > KEPT_FOR and (path := f"{self._directory}/{name}") != self._path:
                start_directories.forget(path)

    def _last_uses(self) -> list[tuple[float, str]]:
        uses = []
        for name in files.names_in(self._directory):
            with contextlib.suppress(FileNotFoundError):  # another keeper has just removed it
                uses.append((os.stat(f"{self._directory}/{name}").st_mtime, name))
        return uses
