"""The whole files that setup adds to a host's folders, such as those that declare the mode commands."""

import contextlib
import os

from treeward import files, text
from treeward.errors import TreewardError

# What a command's file tells the model, which sees it only if the prompt hook has failed.
UNANSWERED = "treeward's hook should have answered this command, and did not, so nothing has changed."


def unanswered(host: str) -> str:
    return (
        f"{UNANSWERED}\nTell the user so, and that `treeward setup {host}` repairs the hook. Do nothing else."
    )


class OwnFiles:
    """`contents` is by path below `directory`. A file is treeward's if it has one of `marks`."""

    def __init__(self, directory: str, contents: dict[str, str], marks: tuple[str, ...]) -> None:
        self.directory = directory
        self._contents = {f"{directory}/{name}": content.encode() for name, content in contents.items()}
        self._marks = marks

    def _is_ours(self, path: str) -> bool:
        return any(mark.encode() in (files.read_bytes(path) or b"") for mark in self._marks)

    def require_room(self) -> None:
        for path in self._contents:
            if files.read_bytes(path) is not None and not self._is_ours(path):
                where = text.short_path(path)
                raise TreewardError(f"{where} is not treeward's, and was kept. Move it away first.")

    def exist(self) -> bool:
        return any(map(self._is_ours, self._contents))

    def differing(self) -> list[str]:
        return [path for path, content in self._contents.items() if files.read_bytes(path) != content]

    def write(self) -> bool:
        """Returns whether anything changed."""
        paths = self.differing()
        for path in paths:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files.replace_file(path, self._contents[path])
        return bool(paths)

    def remove(self) -> bool:
        """Returns whether there was anything to remove."""
        paths = list(filter(self._is_ours, self._contents))
        for path in paths:
            files.remove_file(path)
            with contextlib.suppress(OSError):  # other files are there
                while (path := os.path.dirname(path)) != self.directory:
                    os.rmdir(path)
        return bool(paths)
