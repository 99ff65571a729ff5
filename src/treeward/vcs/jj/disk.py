"""Comparing a workspace's files with a commit, through a git directory that lasts for one look.

jj can answer only by taking a snapshot, which writes to the store and rewrites the holder's commit.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from treeward import files
from treeward.errors import VcsError
from treeward.vcs import trees
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git
from treeward.vcs.git.state import porcelain
from treeward.vcs.git.state.tree import GITLINK

# jj heeds no .gitattributes, so git must not either.
_ATTRIBUTES = "* !text !eol !crlf !filter !ident !working-tree-encoding\n"
_AUTOCRLF = {"input": "input", "input-output": "true"}
_SETTINGS = ("core.sparseCheckout", "core.splitIndex", "core.untrackedCache", "core.safecrlf", "index.sparse")
# What a commit with conflicts carries in its git tree, beside the files.
_CONFLICT_DATA = (".jjconflict-", "JJ-CONFLICT-README")


class Files(NamedTuple):
    edited: list[str]
    deleted: list[str]
    untracked: list[str]  # as few paths as cover them all and no ignored file
    ignored: list[str]


class View:
    def __init__(self, path: str, scratch: str, line_endings: str) -> None:
        self._path = path
        self._index = f"{scratch}/index"
        autocrlf = f"core.autocrlf={_AUTOCRLF.get(line_endings, 'false')}"
        settings = (autocrlf, *(f"{name}=false" for name in _SETTINGS))
        self.git = Git(path, scratch, work_tree=True, settings=settings)

    def _status(self, *flags: str) -> Files:
        report = porcelain.ask(self.git, "--ignore-submodules=dirty", *flags)
        edited, deleted = [], []
        for change in report.changes:
            if change.index_mode == GITLINK and change.file_mode in (GITLINK, porcelain.ABSENT):
                continue  # jj leaves submodules alone
            if change.unstaged != "D":
                edited.append(change.path)
            elif not change.path.startswith(_CONFLICT_DATA):
                deleted.append(change.path)
        untracked = [path for path in report.untracked if not path.startswith(".jj/")]
        ignored = [path for path in report.ignored if not path.startswith(".jj/")]
        return Files(edited, deleted, untracked, ignored)

    def compare(self) -> Files:
        found = self._status("--untracked-files=all", "--ignored=matching")
        untracked, ignored = found.untracked, found.ignored
        if any("/" in path for path in untracked):
            whole = [
                path for path in self._status("--untracked-files=normal").untracked if path.endswith("/")
            ]
            # git does not know a nested jj repository for one, and would take it apart.
            nested = {path.partition("/.jj/")[0] for path in (*untracked, *ignored) if "/.jj/" in path}
            untracked = [*untracked, *(path for path in nested if f"{path}/".startswith(tuple(whole)))]
            untracked = trees.cover(whole, untracked, ignored)
        untracked += [".git"] if os.path.lexists(f"{self._path}/.git") else []
        return found._replace(untracked=untracked)

    def remember(self) -> None:
        """Keep the files' stat data, so that the next look need not read them all."""
        with files.Draft(_cache(self._path)) as draft:
            shutil.copy2(self._index, draft)

    def refresh(self) -> None:
        """`remember`, if jj has written files since it was last done. Nobody's own git renews this index."""
        with suppress(OSError):  # the pool may be read-only, or the slot on its way out
            # git trusts no entry of the index's own second.
            trusted = os.stat(f"{self._path}/.jj/working_copy/tree_state").st_mtime // 1 + 1
            if os.stat(_cache(self._path)).st_mtime < trusted <= os.stat(self._index).st_mtime:
                self.remember()


@contextmanager
def view(path: str, git_dir: str, commit: str, line_endings: str = "") -> Iterator[View]:
    """The files at `path`, against `commit`. Takes no lock, and writes only to a temporary directory."""
    with trees.scratch_directory() as scratch:
        for name in ("refs", "info"):
            os.mkdir(f"{scratch}/{name}")
        for name in ("objects", "config", "shallow", "info/exclude"):
            os.symlink(f"{git_dir}/{name}", f"{scratch}/{name}")
        for name, content in (("HEAD", f"{commit}\n"), ("info/attributes", _ATTRIBUTES)):
            with open(f"{scratch}/{name}", "w", encoding="ascii") as file:
                file.write(content)
        with suppress(FileNotFoundError):
            # copy2 keeps the index's time, by which git knows which entries it must not trust.
            shutil.copy2(_cache(path), f"{scratch}/index")
        opened = View(path, scratch, line_endings)
        try:
            opened.git.run("read-tree", "--reset", commit)
        except VcsError:  # a crash may have cut the cache short
            files.remove_file(f"{scratch}/index")
            opened.git.run("read-tree", commit)
        yield opened


def _cache(path: str) -> str:
    return f"{path}/.jj/treeward-index"


def differences(git: Git, old: str, new: str) -> dict[str, str]:
    """git's letter for each path that differs between two commits. An empty `old` has no files."""
    if old == new:
        return {}
    letters = queries.differences(git, old or queries.empty_tree(git), new)
    return {path: letter for path, letter in letters.items() if not path.startswith(_CONFLICT_DATA)}


class Entries(NamedTuple):
    files: set[str]
    submodules: list[str]


def entries(git: Git, commit: str) -> Entries:
    listed = [line.partition("\t") for line in git.fields("ls-tree", "-r", "-z", commit)]
    submodules = [path for kind, _, path in listed if " commit " in kind]
    return Entries({path for _, _, path in listed}.difference(submodules), submodules)
