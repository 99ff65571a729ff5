"""One working tree, and what can be asked about it without a look at every file."""

import os
from typing import NamedTuple

from treeward import files
from treeward.vcs.git import queries
from treeward.vcs.git.command import Git, joined

GITLINK = "160000"
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_START": "bisect",
}
PSEUDO_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "MERGE_AUTOSTASH", "BISECT_HEAD")
SPARSE_PENDING = "treeward-sparse-pending"  # the patterns have changed, and the files have yet to follow
# What operations leave in the git directory. Some of it would shape the next holder's first commit.
_RESIDUE = (*OPERATIONS, *PSEUDO_REFS, "MERGE_", "BISECT_", "SQUASH_MSG", SPARSE_PENDING)
PRIVATE_REFS = "refs/worktree"
# What finished commands leave. It is not work, and the next holder must not inherit it.
_TRACES = ("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "NOTES_MERGE_", "RENAMED-REF", "gitk.cache", "gc.log")


class Layout(NamedTuple):
    folders: list[str]
    gitlinks: list[str]


class BlindSpots(NamedTuple):
    """The tracked folders in which git passes something over."""

    with_git: list[str]  # they hold something called `.git`
    gitlinks: list[str]


class Tree:
    """A working tree and its git directory: a slot's, or a submodule's."""

    def __init__(self, path: str, git_dir: str) -> None:
        self.path = path
        self.git_dir = git_dir
        # A clone copied from macOS still says to ignore case, which would hide `readme` behind `README`.
        self.heeds_case = exact = os.path.lexists(f"{path}/.git") and not os.path.lexists(f"{path}/.GIT")
        # The untracked cache can miss a new file. With this, git ignores one and drops it from the index.
        settings = ["core.untrackedCache=false", *(["core.ignoreCase=false"] if exact else [])]
        self.git = Git(path, git_dir, work_tree=True, settings=settings)
        self._differences: dict[tuple[str, str], dict[str, str]] = {}
        self.last_layout: Layout | None = None

    def differences(self, old: str, new: str, git: Git | None = None) -> dict[str, str]:
        """git's letter for each path that differs between two commits."""
        if (old, new) not in self._differences:
            self._differences[old, new] = queries.differences(git or self.git, old, new)
        return self._differences[old, new]

    def layout(self, commit: str) -> Layout:
        rows = [row.partition("\t") for row in self.git.fields("ls-tree", "-r", "-d", "-z", commit)]
        folders = [path for mode, _, path in rows if mode.startswith("04")]
        self.last_layout = Layout(folders, [path for mode, _, path in rows if mode.startswith(GITLINK)])
        return self.last_layout

    def blind_spots(self, commit: str) -> BlindSpots:
        folders, gitlinks = self.layout(commit)
        with_git = [path for path in folders if os.access(f"{self.path}/{path}/.git", os.F_OK)]
        return BlindSpots(with_git, gitlinks)

    def has_submodules(self) -> bool:
        return any(map(os.path.lexists, (f"{self.path}/.gitmodules", f"{self.git_dir}/modules")))

    def gitlinks(self) -> list[str]:
        return gitlinks_in(self.git.run("ls-files", "-z", "-v", "--sparse", "--stage"))

    def residue(self) -> list[str]:
        names = files.names_in(self.git_dir)
        found = [name for name in names if name.startswith(_RESIDUE) and not name.endswith(".lock")]
        if "reftable" in names:
            answers = self.git.lines("cat-file", "--batch-check", stdin=joined(PSEUDO_REFS, "\n"))
            found += (ref for ref, line in zip(PSEUDO_REFS, answers, strict=True) if " commit " in line)
        if "reftable" in names or files.names_in(f"{self.git_dir}/{PRIVATE_REFS}"):
            found += [PRIVATE_REFS] if self.git.run("for-each-ref", "--count=1", PRIVATE_REFS) else []
        return found

    def traces(self) -> list[str]:
        names = files.names_in(self.git_dir)
        return [name for name in names if name.startswith(_TRACES) or name.endswith("_EDITMSG")]


def gitlinks_in(index: bytes) -> list[str]:
    paths, mark = [], f" {GITLINK} ".encode()
    at = index.find(mark)
    while at >= 0:
        end = index.index(b"\0", at)
        if at == 1 or index[at - 2] == 0:
            paths.append(os.fsdecode(index[at:end].partition(b"\t")[2]))
        at = index.find(mark, end)
    return paths
