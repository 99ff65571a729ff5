"""Uncommitted work across a rebase. The stash is shared by every worktree, so it is not used.

A file that the rebase does not change comes back as the very same file. git merges the others.
"""

import filecmp
import os
from collections.abc import Callable, Collection

from treeward import files, text
from treeward.vcs import durable, overlaps, trees
from treeward.vcs.branches import Load, Refused, Work
from treeward.vcs.git import merging, queries
from treeward.vcs.git.command import Git, joined
from treeward.vcs.git.queries import EVERY_CHANGE
from treeward.vcs.git.state import status
from treeward.vcs.git.state.porcelain import ABSENT
from treeward.vcs.git.state.tree import GITLINK, Tree
from treeward.vcs.git.tasks import rewriting
from treeward.vcs.history import planning
from treeward.vcs.history.commits import Commits
from treeward.vcs.protocol import Inspection

Entries = dict[str, str]  # "mode object" for each path, or "" for one that is absent
_PATHS_IN_A_CALL = 200


def load(seen: Inspection, written: set[str], commits: Commits) -> Load | None:
    detail: status.Detail = seen.detail
    root, changes = detail.tree.path, [each for each in detail.changes if each.path not in detail.flagged]
    _require_portable(seen, written)
    loose = [each.rstrip("/") for each in seen.untracked]
    changed = [each.path for each in changes]
    blocking = trees.among(trees.in_the_way(root, written), loose) if loose else ()
    paths = sorted({*trees.in_the_way(root, changed), *blocking})
    if inner := sorted({path.partition("/.git/")[0] for path in paths if ".git" in path.split("/")}):
        raise Refused(f"another git repository is in the way, in {text.some(inner)}")
    if not (paths or changes):
        return None
    staged = {
        each.path: "".join(entry.removesuffix(" 0") for entry in each.entries)
        for each in changes
        if each.staged != "."
    }
    snapshots = []
    if overlaps.between([*paths, *changed], written):
        work = Work(seen.head, seen.branch, list({*paths, *changed}))
        snapshots = [commits.snapshot(root, work), _commit_of(commits.git, seen.head, staged)]
    deleted = sorted(set(changed).difference(paths))
    intended = [each.path for each in changes if each.unstaged == "A"]
    return Load(seen.head, paths, deleted, staged, intended, snapshots)


def _require_portable(seen: Inspection, written: set[str]) -> None:
    detail: status.Detail = seen.detail
    flagged = [each for each in detail.changes if each.path in detail.flagged]
    if hidden := [each.path for each in flagged if each.path in written or each.staged != "."]:
        raise Refused(f"it has edits that git was told to overlook, in {text.some(hidden, 10)}")
    if any(each.path == ".gitmodules" for each in detail.changes):
        raise Refused("it has uncommitted changes to .gitmodules, which git reads as it rebases")
    moved = (each.path for each in detail.changes if GITLINK in (each.index_mode, each.file_mode))
    edited = (path for path, inner in detail.submodules.items() if inner.changed or inner.untracked)
    if submodules := sorted({*moved, *written.intersection(edited)}):
        raise Refused(f"it has uncommitted work in its submodule {text.some(submodules, 10)}")


def _commit_of(git: Git, head: str, staged: Entries) -> str:
    orders = (
        b"M %b %b\n" % (entry.encode(), merging.quoted(path)) if entry else b"D %b\n" % merging.quoted(path)
        for path, entry in staged.items()
    )
    return merging.amended(git, head, sorted(orders))


def unload(tree: Tree, load: Load, head: str, saved: str, put_back: Callable[[], bool]) -> bool:
    git = tree.git
    wanted, staged, merged = dict.fromkeys(load.deleted, ""), load.staged, set[str]()
    if overlaps.between([*load.paths, *load.deleted], queries.differing(git, load.head, head)):
        if not load.snapshots:
            return False  # somebody has committed to these files since
        files_tree, index_tree = planning.carried_onto(git, load, head)
        merged = set(queries.differing(git, load.snapshots[0], files_tree)).intersection(load.paths)
        wanted = _differences(git, "diff-tree", head, files_tree)
        wanted = {path: wanted[path] for path in wanted.keys() - set(load.paths).difference(merged)}
        staged = _differences(git, "diff-tree", head, index_tree)
    coming = [path for path in load.paths if path not in merged and trees.exists(saved, path)]
    if is_whole := _write(tree, head, wanted, coming, saved):
        trees.remove_files(saved, sorted(merged))
    is_whole = put_back() and is_whole
    is_whole = _stage(tree, head, staged, load.intended) and is_whole
    rewriting.sync(tree)
    return is_whole


def _write(tree: Tree, head: str, wanted: Entries, coming: list[str], saved: str) -> bool:
    """Write `wanted`, and make way for `coming`. Only a file that is as `head` has it is replaced."""
    root, is_whole = tree.path, True
    present = [path for path in (*wanted, *coming) if trees.exists(root, path)]
    with trees.scratch_directory() as scratch:
        committed, new = f"{scratch}/committed", f"{scratch}/new"
        _check_out(tree.git, entries_of(tree.git, head, present), committed)
        _check_out(tree.git, wanted, new)
        # A power cut empties the files that were being written.
        stale = [
            path for path in present if _is_alike(root, committed, path) or files.is_empty(f"{root}/{path}")
        ]
        trees.remove_files(root, [path for path in stale if wanted.get(path) == ""])
        for path in stale:  # its folder stays, since somebody may be standing there
            if wanted.get(path) != "":
                os.unlink(f"{root}/{path}")
        trees.remove_files(saved, [path for path in coming if _is_alike(root, saved, path)])
        for path, entry in wanted.items():
            if not entry:
                is_whole &= not trees.exists(root, path) or trees.is_directory(root, path)
            elif trees.occupant(root, path):
                is_whole &= _is_alike(root, new, path)
            else:
                os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
                trees.copy(f"{new}/{path}", f"{root}/{path}")
    durable.sync_written(root, list(wanted))
    return is_whole


def _is_alike(one: str, other: str, path: str) -> bool:
    """By content alone, since a folder's own rules may give a new file other permissions."""
    places = [f"{root}/{path}" for root in (one, other) if trees.exists(root, path)]
    if len(places) < 2 or any(map(os.path.islink, places)):
        return len(places) == 2 and trees.is_same(*places)
    filecmp.clear_cache()
    return filecmp.cmp(places[0], places[1], shallow=False)


def _check_out(git: Git, entries: Entries, directory: str) -> None:
    if orders := [f"{entry}\t{path}" for path, entry in entries.items() if entry]:
        with status.scratch_index() as options:
            options["settings"] += ("core.sparseCheckout=false", "core.fsync=none")
            git.run("update-index", "-z", "--index-info", stdin=joined(orders), **options)
            git.run("checkout-index", "--all", f"--prefix={directory}/", **options)


def _stage(tree: Tree, head: str, staged: Entries, intended: list[str]) -> bool:
    """What somebody has staged since stays."""
    git, now = tree.git, _differences(tree.git, "diff-index", "--cached", head) if staged else {}
    absent = f"0 {'0' * len(head)}"
    orders = sorted(f"{entry or absent}\t{path}" for path, entry in staged.items() if path not in now)
    if orders:
        git.run("update-index", "-z", "--index-info", stdin=joined(orders))
    if present := [path for path in intended if trees.exists(tree.path, path)]:
        add = (
            "add",
            "--intent-to-add",
            "--force",
            "--sparse",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        )
        git.run("--literal-pathspecs", *add, stdin=joined(present))
    return all(now.get(path, entry) == entry for path, entry in staged.items())


def _differences(git: Git, command: str, *sides: str) -> Entries:
    """The second side's entries, where they are not the first's."""
    fields = git.fields(command, "--raw", *EVERY_CHANGE, *sides, "--")
    rows = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
    return {path: "" if mode == ABSENT else f"{mode} {name}" for (_, mode, _, name, _), path in rows}


def entries_of(git: Git, commit: str, paths: Collection[str]) -> Entries:
    wanted = set(paths)
    if not wanted:
        return {}
    few = wanted if len(wanted) <= _PATHS_IN_A_CALL else ()
    rows = (
        row.partition("\t") for row in git.fields("--literal-pathspecs", "ls-tree", "-rz", commit, "--", *few)
    )
    return {path: " ".join(entry.split()[::2]) for entry, _, path in rows if path in wanted}
