"""Leaving a clean working tree as a new checkout would be, where git sees no difference between the two."""

import os
from collections.abc import Collection
from typing import Any

from treeward.errors import VcsError
from treeward.vcs import tidying, trees
from treeward.vcs.git.command import joined
from treeward.vcs.git.state import entries, status
from treeward.vcs.git.state.entries import Entry
from treeward.vcs.git.state.tree import Tree
from treeward.vcs.protocol import Inspection
from treeward.vcs.tidying import Findings, Note

_ATTRIBUTES = ".gitattributes"


def begin(tree: Tree, commit: str) -> None:
    """Call when git has just written every file."""
    tidying.finish(tree.git_dir, tidying.read(tree.path, tree.git_dir)._replace(commit=commit))


def accept(inspection: Inspection) -> None:
    """Call when hooks or steps have run, with a look that has refreshed the index."""
    tree: Tree = inspection.detail.tree
    if inspection.head:
        note = tidying.read(tree.path, tree.git_dir)
        found = _survey(inspection, note, inspection.head, _recent(tree, note, inspection.head))
        tidying.accept(tree.path, tree.git_dir, note._replace(commit=note.commit or inspection.head), found)


def restore(before: Inspection, target: str, written: Collection[str], *, held: bool) -> None:
    """Call after a reset to `target` that has `written` those paths. `held` says that it has had a holder."""
    tree: Tree = before.detail.tree
    note = tidying.read(tree.path, tree.git_dir)
    suspects = _with_other_attributes(tree, note.commit, target, before.head)
    if held or not note.since:
        if before.detail.blind_spots is None:  # the look before the reset may have left the index as it was
            refresh = ("update-index", "-q", "--unmerged", "--ignore-missing", "--refresh")
            tree.git.run(*refresh, ok=(0, 1, 128))  # a spared editor's git may have its lock just now
        recent = _recent(tree, note, target)
        # While git writes, it can still read the attributes that it is about to delete.
        if not any(map(_is_attributes, written)):
            for path in written:
                recent.pop(path, None)
        tidying.mend(tree.path, _survey(before, note, target, recent))
        suspects |= recent
    if not tree.heeds_case:  # two names may share a file
        suspects = {path: each for path, each in suspects.items() if path not in before.detail.misreported}
    _write_again(tree, suspects)
    tidying.finish(tree.git_dir, note._replace(commit=target))


def _recent(tree: Tree, note: Note, commit: str) -> dict[str, Entry]:
    """The files whose inodes have changed since the note."""
    # git may compare whole seconds, and so miss a change in the second that it has noted.
    noted = entries.changed_since(tree, note.since // 10**9, len(commit))
    return {path: noted[path] for path in tidying.changed(tree.path, note, noted)}


def _survey(seen: Inspection, note: Note, commit: str, recent: dict[str, Entry]) -> Findings:
    tree: Tree = seen.detail.tree
    folders, submodules = tree.last_layout or tree.layout(commit)
    found = tidying.in_folders(tree.path, note, folders, submodules, seen.ignored)
    if found.empty:  # a submodule that is not checked out is an empty folder
        needed = {each for path in tree.gitlinks() for each in (*trees.parents(path), path)}
        found = found._replace(empty=[path for path in found.empty if path not in needed])
    programs = {path for path, entry in recent.items() if entry.executable}
    found.modes.update(tidying.file_modes(note, tidying.changed(tree.path, note, recent), programs))
    return found


def _is_attributes(path: str) -> bool:
    return path.rpartition("/")[2] == _ATTRIBUTES


def _with_other_attributes(tree: Tree, old: str, new: str, head: str) -> dict[str, Entry]:
    """The files that one commit's attributes convert in another way than the other's."""
    if old in ("", new):
        return {}
    try:
        changed = tree.differences(new, old) if old == head else _rules(tree, old, new)
        if not any(map(_is_attributes, changed)):
            return {}
        every = entries.listed(tree)
        with status.scratch_index() as options:
            tree.git.run("read-tree", old, **options)
            earlier = _converting(tree, every, **options)
    except VcsError:  # git has pruned the old commit
        return entries.listed(tree)
    return {path: every[path] for path, _, _ in earlier ^ _converting(tree, every)}


def _rules(tree: Tree, old: str, new: str) -> list[str]:
    return tree.git.fields("diff-tree", "-r", "-z", "--name-only", old, new, "--", f"*{_ATTRIBUTES}")


def _converting(tree: Tree, paths: Collection[str], **options: Any) -> set[tuple[str, str, str]]:
    said = tree.git.fields("check-attr", "-z", "--stdin", "--cached", "--all", stdin=joined(paths), **options)
    return {
        each for each in zip(said[::3], said[1::3], said[2::3], strict=True) if each[1] in status.CONVERTING
    }


def _write_again(tree: Tree, suspects: dict[str, Entry]) -> None:
    """Only the files that would come out differently, since a new time makes a build start over."""
    if not suspects:
        return
    # A filter may hide some of a file from git, such as a notebook's outputs, and that has not been saved.
    filtered = {
        path for path, name, value in _converting(tree, suspects) if name == "filter" and value != "unset"
    }
    stale = status.unlike_a_checkout(tree.git, tree.path, [path for path in suspects if path not in filtered])
    seen = tidying.changed(tree.path, Note(0, "", 0, {}), tidying.within_reach(tree.path, stale))
    # Any other has been edited since the slot was judged.
    if stale := [path for path, found in seen.items() if suspects[path].vouches_for(found)]:
        trees.open_way(tree.path, stale)
        for path in stale:
            os.utime(f"{tree.path}/{path}", (1, 1), follow_symlinks=False)  # or git takes it for up to date
        tree.git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=joined(stale))
