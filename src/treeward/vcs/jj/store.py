"""A jj repository on disk, and the git repository that holds its commits."""

import os
from functools import cached_property
from typing import Any

from treeward import files, text
from treeward.errors import TreewardError
from treeward.vcs import markers
from treeward.vcs.git.command import Git
from treeward.vcs.jj import changes, workspace
from treeward.vcs.jj.command import Jj
from treeward.vcs.protocol import NoRepository


class _Reader(Jj):
    """Lists bookmarks once for each state of the repository, since a command asks for the same ones often."""

    def __init__(self, main: str, store: str) -> None:
        super().__init__(main, main, _lock_file(store))
        self._heads = f"{store}/op_heads/heads"
        self._answers: dict[tuple[str, ...], tuple[list[str], bytes]] = {}

    def run(self, *arguments: str, **options: Any) -> bytes:
        if options or arguments[:2] != ("bookmark", "list"):
            return super().run(*arguments, **options)
        heads = self._latest()
        if (known := self._answers.get(arguments)) and known[0] == heads:
            return known[1]
        answer = super().run(*arguments)
        if len(heads) == 1 and heads == self._latest():
            self._answers[arguments] = heads, answer
        return answer

    def _latest(self) -> list[str]:
        """The newest operations. Only another can change a bookmark."""
        return [name for name in files.names_in(self._heads) if name != "lock"]


def _lock_file(store: str) -> str:
    return f"{store}/treeward.lock"


class Store:
    def __init__(self, path: str) -> None:
        """`path` is the `.jj/repo` directory of the main workspace."""
        if not os.path.lexists(f"{path}/store/type"):
            raise NoRepository(f"its repository {text.short_path(path)} is gone")
        self.git_dir = markers.read_path(f"{path}/store/git_target")
        if not self.git_dir:
            raise TreewardError(f"the jj repository {text.short_path(path)} is not backed by git")
        self.path = path
        self.main = os.path.dirname(os.path.dirname(path))
        self.own = f"{path}/treeward"
        self.git = Git(self.git_dir, self.git_dir)
        self.reader: Jj = _Reader(self.main, path)

    def jj(self, workspace_root: str) -> Jj:
        return Jj(workspace_root, self.main, _lock_file(self.path))

    @property
    def colocated(self) -> bool:
        return os.path.lexists(f"{self.main}/.git")

    def may_import(self) -> bool:
        """In a colocated repository, our import would hide a move of git's HEAD from the main workspace."""
        if not self.colocated:
            return True
        return [self.git.resolve("HEAD")] == [each.parent for each in changes.read(self.reader, "present(@)")]

    @cached_property
    def writer(self) -> Jj:
        """The jj for changes made outside a slot. `reader` must change nothing."""
        return self.jj(workspace.outsider(self.own, self.path))
