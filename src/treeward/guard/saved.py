"""A keeper's session on disk, so that it survives a resume, and so that a killed keeper is noticed."""

import json
import os
import time

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.guard import PLAN
from treeward.guard.selection import Selection

KEPT_FOR = 180 * 86400  # seconds since the session was last used


class Saved:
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

    def note_use(self) -> None:
        try:  # noqa: SIM105 - importing contextlib costs start-up time
            os.utime(self._path)
        except OSError:
            pass  # an unguarded session saves nothing

    def follows_plan(self, cwd: str) -> bool:
        """Whether the session of this host that was last used in `cwd`'s worktree was in plan."""
        host = os.path.basename(self._path).partition(".")[0]
        for _, name in sorted(self._last_uses(), reverse=True):
            if not (name.startswith(f"{host}.") and name.endswith(".json")):
                continue
            try:
                other = Saved(name.removesuffix(".json")).read()
                if other and files.within(cwd, writers.root_of(other.origin or "/") or other.origin):
                    return other.mode == PLAN
            except (TreewardError, OSError):
                continue
        return False

    def forget_old_sessions(self) -> None:
        for used, name in self._last_uses():
            if time.time() - used > KEPT_FOR and (path := f"{self._directory}/{name}") != self._path:
                files.remove_file(path)

    def _last_uses(self) -> list[tuple[float, str]]:
        uses = []
        for name in files.names_in(self._directory):
            try:
                uses.append((os.stat(f"{self._directory}/{name}").st_mtime, name))
            except FileNotFoundError:
                continue  # another keeper has just removed it
        return uses
