"""Finding which checkout of a repository a path lies in, with no program started."""

import os

from treeward import files
from treeward.vcs import layout, markers


class Relatives:
    def __init__(self, store: str, main: str) -> None:
        self._main = main
        # A colocated repository has git's worktrees and jj's workspaces.
        shared = (layout.store_of(main), f"{main}/.jj/repo") if main else ()
        self._stores = {store, *shared}

    def split(self, path: str) -> tuple[str, str] | None:
        """The checkout that holds the absolute `path`, and the path from there. It need not exist."""
        try:
            # A link may lead out of a checkout, or into one.
            return self._split(os.path.normpath(path)) or self._split(files.real_path(path))
        except OSError:
            return None

    def _split(self, path: str) -> tuple[str, str] | None:
        root = layout.root_of(path)
        while root:
            real = files.real_path(root)
            if real == self._main or not self._stores.isdisjoint(_stores_of(real)):
                return real, os.path.relpath(path, root)
            # A submodule is part of the checkout around it. Any other repository only lives there.
            if root == "/" or not any(files.within(markers.git_dir_of(real), each) for each in self._stores):
                break
            root = layout.root_of(os.path.dirname(root))
        return None


def _stores_of(root: str) -> tuple[str, str]:
    return layout.store_of(root), markers.read_path(f"{root}/.jj/repo")
