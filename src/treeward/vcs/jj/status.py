"""Reading the state of one workspace, with no snapshot taken."""

import os
from typing import NamedTuple

from treeward import files
from treeward.errors import VcsError
from treeward.vcs import litter, trees
from treeward.vcs.git import merged
from treeward.vcs.jj import changes, disk, workspace
from treeward.vcs.jj.changes import Change
from treeward.vcs.jj.command import Jj, commits, quoted, row, rows
from treeward.vcs.jj.disk import Files
from treeward.vcs.jj.store import Store
from treeward.vcs.protocol import Inspection
from treeward.vcs.runner import Call, outputs

_RECENT = 100
# What `jj config set --workspace` writes: the settings, or in newer versions the id that leads to them.
OWN_SETTINGS = ("workspace-config.toml", "workspace-config-id")


class Detail(NamedTuple):
    current: Change  # the working-copy commit
    on_disk: Change  # the commit that jj last matched the files to: an earlier one, if the slot is stale
    unfinished: bool  # `current` holds work of its own, above the head
    blanks: list[str]  # commits that hold nothing, between `current` and the head
    files: Files  # against `on_disk`
    recorded: list[str]  # files whose content on disk is a change that jj has seen
    in_step: bool  # a snapshot would succeed, and find no change to a tracked file


class _Head(NamedTuple):
    commit: str  # the newest finished one
    unfinished: bool  # this and `blanks` are as in Detail
    blanks: list[str]


def ask_on_disk(jj: Jj, path: str) -> Call:
    """Gives nothing if that operation has been collected as garbage."""
    return changes.ask(jj, "@", f"--at-operation={workspace.last_operation(path)}", ok=(0, 1, 255))


def inspect(store: Store, path: str, *, exclusive: bool) -> Inspection:
    jj = store.jj(path)
    then, now, sparse = outputs(ask_on_disk(jj, path), changes.ask(jj, "@ | @-"), jj.start("sparse", "list"))
    seen, (current, *parents) = changes.parse(then), changes.parse(now)
    on_disk = seen[0] if seen else current
    head, unfinished, blanks = _find_head(store, current, parents)

    with disk.view(path, store.git_dir, on_disk.commit, current.line_endings) as view:
        found = view.compare()
        if exclusive:
            view.remember()
        else:
            view.refresh()
    untracked, ignored = litter.count_as_ignored(path, found.untracked, found.ignored)
    found = found._replace(untracked=untracked, ignored=ignored)
    patterns = os.fsdecode(sparse).splitlines()
    whole = patterns == ["."]
    if not whole:
        found = found._replace(
            deleted=[name for name in found.deleted if any(files.within(name, each) for each in patterns)]
        )
    if on_disk.conflicts:
        found = _with_conflicts_compared(jj, path, on_disk, found)

    own = list(disk.differences(store.git, head, current.commit)) if unfinished else []
    behind = disk.differences(store.git, on_disk.commit, current.commit)
    stale = bool(behind) or not seen or (on_disk != current and bool(on_disk.conflicts or current.conflicts))
    recorded = [name for name in own if name not in behind]
    if behind and not on_disk.empty:
        # An undo or an abandon in another workspace can leave the only visible copy of a change here.
        once = disk.differences(store.git, on_disk.parent, on_disk.commit)
        recorded += (name for name in once if name in behind and name not in own)

    # git sees one side of a conflict, which may be the parent's.
    changed = sorted(
        {*own, *(current.conflicts if unfinished else ()), *recorded, *found.edited, *found.deleted}
    )
    operation = _operation(current, changed) if unfinished else ""
    branch = workspace.branch(path)
    in_step = whole and not (stale or recorded or found.edited or found.deleted)
    fresh = current.blank and not current.shared and not blanks
    leftovers = _holders_settings(path)
    pristine = fresh and in_step and not (found.untracked or branch)
    detail = Detail(current, on_disk, unfinished, blanks, found, recorded, in_step)
    return Inspection(
        head, branch, changed, found.untracked, operation, [], pristine, detail, ignored, leftovers
    )


def head_of(store: Store, path: str) -> str:
    current, *parents = changes.read(store.jj(path), "@ | @-")
    return _find_head(store, current, parents).commit


def remember_settings(path: str) -> None:
    """Record the workspace's settings, as hooks have left them, as the slot's own."""
    for name in OWN_SETTINGS:
        if (content := files.read_bytes(f"{path}/.jj/{name}")) is not None:
            files.replace_file(f"{path}/.jj/treeward-{name}", content)


def _holders_settings(path: str) -> list[str]:
    return [
        f"{path}/.jj/{name}"
        for name in OWN_SETTINGS
        if files.read_bytes(f"{path}/.jj/{name}")
        not in (None, files.read_bytes(f"{path}/.jj/treeward-{name}"))
    ]


def is_in_line(jj: Jj, path: str) -> bool:
    """Whether the log runs straight back to the slot's last operation. If not, jj may refuse to work."""
    template = row("self.id()", "self.parents().len()")
    recent = rows(jj.run("op", "log", "--no-graph", f"--limit={_RECENT}", "-T", template))
    last = workspace.last_operation(path)
    return next(
        (operation == last for operation, parents in recent if operation == last or parents > 1), False
    )


def inspect_without_files(store: Store, current: Change) -> Inspection:
    parents = changes.read(store.reader, commits(current.parents))
    head, unfinished, blanks = _find_head(store, current, parents)
    detail = Detail(current, current, unfinished, blanks, Files([], [], [], []), [], False)
    return Inspection(head, "", [], [], _operation(current, []) if unfinished else "", [], False, detail)


def _operation(current: Change, changed: list[str]) -> str:
    if len(current.parents) > 1:
        return "merge"
    if current.described:
        return "described change"
    return "" if changed else "change"


def _find_head(store: Store, current: Change, parents: list[Change]) -> _Head:
    if not current.blank and (current.shared or (current.described and _is_in_trunk(store, current))):
        return _Head(current.commit, False, [])
    head, blanks = current.parent, []
    while len(parents) == 1 and parents[0].blank and not parents[0].named and not parents[0].workspaces:
        blanks.append(head)
        head = parents[0].parent
        parents = changes.read(store.reader, commits([head]))
    return _Head(head, not current.blank, blanks)


def _is_in_trunk(store: Store, change: Change) -> bool:
    """After a squash merge the bookmark is deleted, and only the content shows that the change is done."""
    try:
        tips = store.reader.ids("trunk() ~ root()")
        return bool(tips) and merged.is_pushed_or_merged(store.git, store.git_dir, change.commit, tips)
    except VcsError:
        return False


def _with_conflicts_compared(jj: Jj, path: str, on_disk: Change, found: Files) -> Files:
    """git has one side of a conflict, where the file has jj's markers."""
    conflicts = set(on_disk.conflicts)
    edited = [name for name in found.edited if name not in conflicts]
    deleted = [name for name in found.deleted if name not in conflicts]
    for name in on_disk.conflicts:
        place = f"{path}/{name}"
        if not trees.exists(path, name):
            deleted.append(name)
        elif os.path.islink(place) or not os.path.isfile(place):
            edited.append(name)
        else:
            shown = jj.run("file", "show", "-r", commits([on_disk.commit]), f"root-file:{quoted(name)}")
            if shown != files.read_bytes(place):
                edited.append(name)
    untracked: list[str] = []
    for name in found.untracked:
        if any(files.within(conflict, name) for conflict in conflicts):
            untracked += (leaf for leaf in trees.leaves(path, name) if leaf not in conflicts)
        else:
            untracked.append(name)
    return found._replace(edited=edited, deleted=deleted, untracked=untracked)
