"""A keeper's session on disk, so that it survives a resume, and so that a killed keeper is noticed."""

import json
import os
import time

from treeward import files, writers
from treeward.errors import TreewardError
from treeward.guard.selection import Selection

KEPT_FOR = 180 * 86400  # seconds since the session was last open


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

    def forget_old_sessions(self) -> None:
        for name in files.names_in(self._directory):
            path = f"{self._directory}/{name}"
            try:
                if path != self._path and time.time() - os.stat(path).st_mtime > KEPT_FOR:
                    os.unlink(path)
            except FileNotFoundError:
                continue  # another keeper got there first
