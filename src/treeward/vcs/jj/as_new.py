"""Leaving a clean workspace with the modes and folders of a new one. jj has no attributes to convert by."""

import stat

from treeward.vcs import tidying, trees
from treeward.vcs.git.command import Git
from treeward.vcs.jj import disk
from treeward.vcs.protocol import Inspection
from treeward.vcs.tidying import Findings, Note


def accept(git: Git, root: str, inspection: Inspection | None) -> None:
    """Call when the files have first been written, and with an inspection when hooks or steps have run."""
    note = tidying.read(root, f"{root}/.jj")
    found = _survey(git, root, note, inspection, inspection.head) if inspection else Findings({}, [])
    tidying.accept(root, f"{root}/.jj", note, found)


def restore(git: Git, root: str, before: Inspection, target: str) -> None:
    note = tidying.read(root, f"{root}/.jj")
    if tidying.has_had_holder(f"{root}/.jj") or not note.since:
        tidying.mend(root, _survey(git, root, note, before, target))
    tidying.finish(f"{root}/.jj", note)


def _survey(git: Git, root: str, note: Note, seen: Inspection, commit: str) -> Findings:
    tracked, submodules = disk.entries(git, commit) if commit.strip("0") else (set(), [])
    innermost = {path.rpartition("/")[0] + "/" for path in (*tracked, *submodules) if "/" in path}
    folders = {parent for path in innermost for parent in trees.parents(path)}
    found = tidying.in_folders(root, note, folders, submodules, seen.ignored)
    recent = tidying.changed(root, note, tracked)
    programs = {path for path, status in recent.items() if status.st_mode & stat.S_IXUSR}
    found.modes.update(tidying.file_modes(note, recent, programs))
    return found
